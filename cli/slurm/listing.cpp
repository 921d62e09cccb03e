#include "cli/slurm/listing.hpp"

#include <pwd.h>
#include <unistd.h>

namespace giveway::cli::slurm {
namespace {

void requireKnownStates(const Words& states) {
  const Words known = split(
      "ALL PENDING PD RUNNING R SUSPENDED S COMPLETING CG COMPLETED CD CANCELLED CA FAILED F TIMEOUT TO "
      "OUT_OF_MEMORY OOM NODE_FAIL NF PREEMPTED PR BOOT_FAIL BF CONFIGURING CF DEADLINE DL REQUEUED RQ "
      "RESIZING RS REVOKED RV SPECIAL_EXIT SE STOPPED ST",
      " ");
  for (const std::string& state : states) {
    if (!contains(known, state)) throw InputError("invalid job state specified: " + state);
  }
}

std::vector<api::Job> fetch(Cluster& cluster, const Selection& selection) {
  // Workflow tools poll a single job, so try to fetch only that one.
  if (const auto id = selection.jobs.size() == 1 ? wholeNumber(selection.jobs.front()) : std::nullopt) {
    if (auto jobs = cluster.jobsIn(cluster.space(), JobId{*id}).jobs; !jobs.empty()) return jobs;
  }
  const bool onlyOurs = selection.users == Words{cluster.space()};
  return (onlyOurs ? cluster.jobsIn(cluster.space()) : cluster.visibleJobs()).jobs;
}

bool anyIn(const Words& wanted, const Words& offered) {
  return std::ranges::any_of(offered, [&](const std::string& word) { return contains(wanted, word); });
}

bool matches(const JobRow& row, const Selection& selection) {
  const auto allows = [](const Words& wanted, const Words& offered) {
    return wanted.empty() || anyIn(wanted, offered);
  };
  const State state = row.state();
  return allows(selection.users, {row.user()}) && allows(selection.names, {displayName(*row.job)}) &&
         allows(selection.states, {"ALL", state.name, state.code}) && allows(selection.tiers, {row.tier()}) &&
         allows(selection.nodes, row.nodes()) &&
         (selection.accounts.empty() || contains(selection.accounts, row.account())) &&
         (allows(selection.partitions, {row.tier()}) || anyIn(selection.partitions, row.pools()));
}

}  // namespace

Listing::Listing(Cluster& cluster, Selection selection, Waiting waiting) {
  for (std::string& state : selection.states) state = uppercase(state);
  requireKnownStates(selection.states);
  selection.users = namespacesOf(selection.users, cluster);
  jobs_ = fetch(cluster, selection);
  for (const api::Job& job : jobs_) {
    const bool isOurs = job.metadata.space == cluster.space();
    const bool whole = selection.jobs.empty() || contains(selection.jobs, entryOf(job).id()) ||
                       (isOurs && contains(selection.jobs, job.metadata.name));
    if (!whole && !job.spec.array) continue;
    for (const Entry& entry : taskEntriesOf(job, whole ? waiting : Waiting::OneByOne)) {
      if (!whole && !anyIn(selection.jobs, {entry.id(), entry.rawId()})) continue;
      foundAnyJob_ = true;
      if (const JobRow row{entry, &cluster}; matches(row, selection)) rows_.push_back(row);
    }
  }
}

Words namespacesOf(Words users, const Cluster& cluster) {
  if (users.empty()) return users;
  const passwd* caller = getpwuid(getuid());
  const Words ownNames{caller != nullptr ? caller->pw_name : "", environmentVariable("USER"),
                       std::to_string(getuid())};
  for (std::string& user : users) {
    if (contains(ownNames, user)) user = cluster.space();
  }
  return users;
}

}  // namespace giveway::cli::slurm
