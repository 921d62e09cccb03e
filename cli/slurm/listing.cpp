#include "cli/slurm/listing.hpp"

#include <set>
#include "cli/client/jobs.hpp"

namespace giveway::cli::slurm {
namespace {

// Workflow tools poll a few ids. Nothing if there are many, or names among them.
std::optional<std::vector<api::Job>> fetchByIds(Cluster& cluster, const Words& wanted) {
  constexpr std::size_t kMostAsked = 16;
  std::set<JobId> ids;
  for (const std::string& text : wanted) {
    const auto id = wholeNumber(text.substr(0, text.find('_')));
    if (!id) return std::nullopt;
    ids.insert(JobId{*id});
  }
  std::map<JobId, api::Job> found;
  const auto take = [&](JobList list) {
    for (api::Job& job : list.jobs) {
      if (job.status.jobId) found[*job.status.jobId] = std::move(job);
    }
  };
  if (ids.size() > kMostAsked) take(cluster.jobs({.space = cluster.space()}));
  std::erase_if(ids, [&](JobId id) { return found.contains(id); });
  if (ids.size() > kMostAsked) return std::nullopt;
  for (const JobId id : ids) {
    JobList own = cluster.jobs({.space = cluster.space(), .id = id});
    take(own.jobs.empty() ? cluster.jobs({.id = id}) : std::move(own));
  }
  std::vector<api::Job> jobs;
  jobs.reserve(found.size());
  for (auto& [id, job] : found) jobs.push_back(std::move(job));
  return jobs;
}

void fetch(Cluster& cluster, const Selection& selection, bool outlined, const Gateway::OnPage& onPage) {
  if (auto jobs = selection.jobs.empty() ? std::nullopt : fetchByIds(cluster, selection.jobs)) {
    cluster.gateway().freshenOutlooks(*jobs);
    return onPage(std::move(*jobs));
  }
  const auto isUnfinished = [](const std::string& state) {
    return contains({"PD", "PENDING", "R", "RUNNING", "S", "SUSPENDED", "CG", "COMPLETING"}, state);
  };
  const bool isOneUsers =
      selection.users.size() == 1 &&
      (selection.users.front() == cluster.space() ||
       std::ranges::count(cluster.users(), selection.users.front(), &api::User::space) > 0);
  cluster.gateway().jobsInPages({.space = isOneUsers ? selection.users.front() : "",
                                 .unfinished = selection.jobs.empty() && !selection.states.empty() &&
                                               std::ranges::all_of(selection.states, isUnfinished),
                                 .outlined = outlined},
                                onPage);
}

bool anyIn(const Words& wanted, const Words& offered) {
  return std::ranges::any_of(offered, [&](const std::string& word) { return contains(wanted, word); });
}

bool matches(const JobRow& row, const Selection& selection) {
  const auto allows = [](const Words& wanted, const auto& offered) {
    return wanted.empty() || anyIn(wanted, offered());
  };
  const State state = row.state();
  const auto isOfState = [&](const std::string& wanted) {
    return wanted == state.code || wanted == state.name || wanted == "ALL";
  };
  return (selection.states.empty() || std::ranges::any_of(selection.states, isOfState)) &&
         allows(selection.users, [&] { return Words{row.user(), row.job->metadata.space}; }) &&
         allows(selection.names, [&] { return Words{displayName(*row.job)}; }) &&
         allows(selection.tiers, [&] { return Words{row.tier()}; }) &&
         allows(selection.nodes, [&] { return row.nodes(); }) &&
         allows(selection.accounts, [&] { return Words{row.account()}; }) &&
         (allows(selection.partitions, [&] { return Words{row.tier()}; }) ||
          anyIn(selection.partitions, row.pools()));
}

using OnChosen = std::function<void(std::vector<api::Job> page, std::vector<JobRow> rows)>;

bool choose(Cluster& cluster, Selection selection, Waiting waiting, bool outlined, const OnChosen& onChosen) {
  for (std::string& state : selection.states) state = uppercase(state);
  requireKnownStates(selection.states);
  for (std::string& job : selection.jobs) job = withoutComponent(job);
  selection.users = namespacesOf(selection.users, cluster);
  bool foundAnyJob = false;
  fetch(cluster, selection, outlined, [&](std::vector<api::Job> page) {
    std::vector<JobRow> rows;
    rows.reserve(page.size());
    for (const api::Job& job : page) {
      const bool isOurs = !selection.jobs.empty() && job.metadata.space == cluster.space();
      const bool whole = selection.jobs.empty() || contains(selection.jobs, entryOf(job).id()) ||
                         (isOurs && contains(selection.jobs, job.metadata.name));
      if (!whole && !job.spec.array) continue;
      for (const Entry& entry : taskEntriesOf(job, whole ? waiting : Waiting::OneByOne)) {
        if (!whole && !anyIn(selection.jobs, {entry.id(), entry.rawId()})) continue;
        foundAnyJob = true;
        if (const JobRow row{entry, &cluster}; matches(row, selection)) rows.push_back(row);
      }
    }
    onChosen(std::move(page), std::move(rows));
  });
  return foundAnyJob;
}

}  // namespace

void requireKnownStates(const Words& states) {
  const Words known = split(
      "ALL PENDING PD RUNNING R SUSPENDED S COMPLETING CG COMPLETED CD CANCELLED CA FAILED F TIMEOUT TO "
      "OUT_OF_MEMORY OOM NODE_FAIL NF PREEMPTED PR BOOT_FAIL BF CONFIGURING CF DEADLINE DL REQUEUED RQ "
      "RESIZING RS REVOKED RV SPECIAL_EXIT SE STOPPED ST SIGNALING SI STAGE_OUT SO REQUEUE_FED RF "
      "REQUEUE_HOLD RH RESV_DEL_HOLD RD",
      " ");
  for (const std::string& state : states) {
    if (!contains(known, state)) throw InputError("invalid job state specified: " + state);
  }
}

bool listInPages(Cluster& cluster, const Selection& selection, Waiting waiting, bool outlined,
                 const std::function<void(std::vector<JobRow>)>& onRows) {
  return choose(
      cluster, selection, waiting, outlined,
      [&](const std::vector<api::Job>& /*page*/, std::vector<JobRow> rows) { onRows(std::move(rows)); });
}

Listing::Listing(Cluster& cluster, const Selection& selection, Waiting waiting) {
  foundAnyJob_ = choose(cluster, selection, waiting, false,
                        [this](std::vector<api::Job> page, std::vector<JobRow> rows) {
                          pages_.push_back(std::move(page));
                          std::ranges::move(rows, std::back_inserter(rows_));
                        });
}

Words namespacesOf(Words users, Cluster& cluster) {
  if (users.empty()) return users;
  const Words ownNames = cluster.gateway().ownNames();
  for (std::string& user : users) {
    if (user != cluster.space()) user = contains(ownNames, user) ? cluster.space() : cluster.spaceOf(user);
  }
  return users;
}

}  // namespace giveway::cli::slurm
