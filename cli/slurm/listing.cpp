#include "cli/slurm/listing.hpp"


#include <set>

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

bool isAmong(const std::vector<api::Job>& jobs, const Words& wanted) {
  std::set<std::string> ids;
  for (const api::Job& job : jobs) ids.insert(entryOf(job).id());
  return std::ranges::all_of(wanted, [&](const std::string& id) { return ids.contains(id.substr(0, id.find('_'))); });
}

std::vector<api::Job> fetch(Cluster& cluster, const Selection& selection) {
  // Workflow tools poll their own jobs, so try to fetch only those.
  if (!selection.jobs.empty()) {
    const auto only = selection.jobs.size() == 1 ? wholeNumber(split(selection.jobs.front() + "_x", "_").front()) : std::nullopt;
    const std::optional<JobId> id = only ? std::optional(JobId{*only}) : std::nullopt;
    if (auto own = cluster.jobs({.space = cluster.space(), .id = id}).jobs; isAmong(own, selection.jobs)) return own;
    if (auto any = id ? cluster.jobs({.id = id}).jobs : std::vector<api::Job>(); !any.empty()) return any;
  }
  const auto isUnfinished = [](const std::string& state) {
    return contains({"PD", "PENDING", "R", "RUNNING", "S", "SUSPENDED", "CG", "COMPLETING"}, state);
  };
  const bool onlyOurs = !selection.users.empty() && selection.users == Words{cluster.space()};
  return cluster
      .jobs({.space = onlyOurs ? cluster.space() : "",
             .unfinished = selection.jobs.empty() && !selection.states.empty() && std::ranges::all_of(selection.states, isUnfinished)})
      .jobs;
}

bool anyIn(const Words& wanted, const Words& offered) {
  return std::ranges::any_of(offered, [&](const std::string& word) { return contains(wanted, word); });
}

bool matches(const JobRow& row, const Selection& selection) {
  const auto allows = [](const Words& wanted, const Words& offered) {
    return wanted.empty() || anyIn(wanted, offered);
  };
  const State state = row.state();
  return allows(selection.users, {row.user(), row.job->metadata.space}) && allows(selection.names, {displayName(*row.job)}) &&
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
    const bool isOurs = !selection.jobs.empty() && job.metadata.space == cluster.space();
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

Words namespacesOf(Words users, Cluster& cluster) {
  if (users.empty()) return users;
  const Words ownNames = cluster.gateway().ownNames();
  for (std::string& user : users) {
    if (contains(ownNames, user)) user = cluster.space();
  }
  return users;
}

}  // namespace giveway::cli::slurm
