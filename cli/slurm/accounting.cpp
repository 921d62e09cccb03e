#include "cli/slurm/accounting.hpp"

#include <fmt/format.h>

#include <numeric>
#include <set>

#include "api/hostlist.hpp"
#include "api/indices.hpp"
#include "cli/client/jobs.hpp"
#include "operator/scheduler/explain/attempts.hpp"

namespace giveway::cli::slurm {
namespace {

using api::Attempt;

constexpr std::size_t kMostTasksAskedSingly = 20;

// By id, the indices that are wanted; nothing for all.
using Wanted = std::map<JobId, std::optional<std::set<int>>>;

Wanted wantedBy(Cluster& cluster, const Words& jobs) {
  Wanted wanted;
  for (const std::string& text : jobs) {
    const std::size_t mark = text.find('_');
    std::optional<JobId> id;
    if (const auto given = wholeNumber(text.substr(0, mark))) id = JobId{*given};
    if (id && mark != std::string::npos) {
      auto& indices = wanted.try_emplace(*id, std::set<int>()).first->second;
      for (const int index : api::parseIndices(join(split(text.substr(mark + 1), "[]"), "")))
        indices ? void(indices->insert(index)) : void();
      continue;
    }
    if (!id) id = findJob(cluster, text, Purpose::Read).job.status.jobId;
    if (id) wanted[*id].reset();
  }
  return wanted;
}

std::vector<Attempt> storedRecords(Cluster& cluster, const RecordChoice& choice, const Wanted& wanted) {
  const Selection& selection = choice.selection;
  std::vector<Attempt> found;
  api::ListRecords query{.from = choice.from, .until = choice.until, .steps = choice.steps};
  const auto fetch = [&] {
    const std::size_t before = found.size();
    std::ranges::move(cluster.records(query), std::back_inserter(found));
    return found.size() > before;
  };
  // Most are the caller's own, and for those a kubeconfig has less to prove.
  const auto fetchAnyones = [&] {
    query.space = cluster.space();
    if (fetch()) return;
    query.space.clear();
    fetch();
  };
  for (const auto& [id, indices] : wanted) {
    query.id = id;
    query.index.reset();
    if (!indices || indices->size() > kMostTasksAskedSingly) {
      fetchAnyones();
      continue;
    }
    for (const int index : *indices) {
      query.index = index;
      fetchAnyones();
    }
  }
  if (!selection.jobs.empty()) return found;
  // A login that is in no account any more is known only to its records.
  const bool areKnown =
      !selection.users.empty() && std::ranges::all_of(selection.users, [&](const std::string& user) {
        return user == cluster.space() || std::ranges::count(cluster.users(), user, &api::User::space) > 0;
      });
  for (const std::string& space : areKnown ? selection.users : Words{""}) {
    query.space = space;
    fetch();
  }
  return found;
}

Attempt recordOf(const JobRow& row) {
  const api::Job& job = *row.job;
  const auto index = row.indices.size() == 1 ? std::optional(row.indices.front()) : std::nullopt;
  const bool isUnderWay = row.record != nullptr && (row.phase != api::Phase::Pending || row.record->dump);
  Attempt attempt = isUnderWay ? scheduler::attemptOf(job, *row.record, index)
                               : scheduler::attemptOf(job, row.ordinal, index);
  attempt.pool = row.partition();
  if (const auto member = row.member())
    std::tie(attempt.owner.uid, attempt.owner.gid) = std::tie(member->uid, member->gid);
  if (isUnderWay) return attempt;
  if (row.record != nullptr) attempt.attempt = row.record->attempt + 1;
  if (job.status.revivals > 0 && !api::isFinal(row.phase)) attempt.certainty = api::Certainty::Judged;
  if (row.indices.size() > 1) attempt.group = api::formatIndices(row.indices, std::string::npos);
  std::tie(attempt.phase, attempt.reason, attempt.timeLimit) =
      std::tuple(row.phase, row.reason, row.timeLimit());
  if (!api::isFinal(row.phase)) return attempt;
  attempt.end = job.status.completionTime.value_or(now());
  if (row.isTask()) return attempt;
  std::tie(attempt.start, attempt.exitCode, attempt.nodes) =
      std::tuple(row.start(), job.status.exitCode, row.nodeList());
  attempt.uses = {{0, "", row.resources().cpus, row.elapsed(), job.status.cpuSeconds.value_or(0),
                   job.status.peakMemory.value_or(Bytes{})}};
  return attempt;
}

// Until their array ends, the history has no record of most tasks that were cancelled before they ran.
Attempt cancelledTasksOf(const JobRow& row) {
  const api::ArraySpec& array = *row.job->spec.array;
  std::vector<int> indices;
  try {
    std::ranges::set_intersection(api::parseIndices(array.indices), api::parseIndices(array.cancelled),
                                  std::back_inserter(indices));
  } catch (const InputError&) {
    indices.clear();  // the job's own reason says so
  }
  Attempt group = scheduler::attemptOf(*row.job, 0, std::nullopt);
  std::tie(group.attempt, group.group, group.pool, group.phase, group.end) = std::tuple(
      0, api::formatIndices(indices, std::string::npos), row.partition(), api::Phase::Cancelled, now());
  return group;
}

// Takes out the tasks that were not asked for, and out of a group those that have records of their own.
void narrow(std::vector<Attempt>& attempts, const Wanted& wanted) {
  std::map<JobId, std::map<int, int>> latest;
  for (const Attempt& attempt : attempts) {
    if (attempt.index)
      latest[attempt.jobId][*attempt.index] =
          std::max(latest[attempt.jobId][*attempt.index], attempt.attempt);
  }
  std::erase_if(attempts, [&](Attempt& attempt) {
    const auto asked = wanted.find(attempt.jobId);
    const auto isWanted = [&](int index) {
      return asked == wanted.end() || !asked->second || asked->second->contains(index);
    };
    if (attempt.group.empty() && attempt.attempt == 0) return true;
    if (attempt.group.empty())
      return attempt.index && !isWanted(*attempt.index) &&
             (attempt.ordinal == 0 || !wanted.contains(attempt.taskId()));
    const std::map<int, int>& own = latest[attempt.jobId];
    std::vector<int> indices = api::parseIndices(attempt.group);
    std::erase_if(indices, [&](int index) {
      return !isWanted(index) || (own.contains(index) && own.at(index) >= attempt.attempt);
    });
    attempt.group = api::formatIndices(indices, std::string::npos);
    return indices.empty();
  });
}

// One that was asked for by its index has come out of a group, with the ordinal of that group's first.
void singleOut(Attempt& attempt, Cluster& cluster) {
  const api::Job job = findJob(cluster, std::to_string(number(attempt.jobId)), Purpose::Read).job;
  const std::vector<int> indices = api::parseIndices(job.spec.array->indices);
  attempt.index = std::stoi(std::exchange(attempt.group, ""));
  attempt.ordinal = static_cast<int>(std::ranges::lower_bound(indices, *attempt.index) - indices.begin());
}

bool isChosen(const Attempt& attempt, const RecordChoice& choice) {
  const Selection& selection = choice.selection;
  const auto allows = [](const Words& wanted, const Words& offered) {
    return wanted.empty() || std::ranges::find_first_of(wanted, offered) != wanted.end();
  };
  const State state = stateOf(attempt);
  return attempt.end.value_or(kNever) >= choice.from && attempt.submitted <= choice.until.value_or(kNever) &&
         allows(selection.users, {attempt.user, attempt.space}) && allows(selection.names, {attempt.name}) &&
         allows(selection.states, {"ALL", state.name, state.code}) &&
         allows(selection.tiers, {attempt.tier}) && allows(selection.accounts, {attempt.owner.account}) &&
         allows(selection.partitions, split(attempt.pool + "," + attempt.tier, ",")) &&
         (selection.nodes.empty() || allows(selection.nodes, api::expandHostlist(attempt.nodes)));
}

}  // namespace

// The queue is read first: what leaves it meanwhile is then in the history.
Records recordsFor(Cluster& cluster, RecordChoice choice) {
  Selection& selection = choice.selection;
  for (std::string& state : selection.states) state = uppercase(state);
  requireKnownStates(selection.states);
  selection.users = namespacesOf(selection.users, cluster);
  const Wanted wanted = wantedBy(cluster, selection.jobs);
  Words ids;
  for (const auto& [id, indices] : wanted) ids.push_back(std::to_string(number(id)));
  if (ids.empty() && !selection.jobs.empty()) return {};
  const auto inQueue = [&](const Words& states) {
    const Listing listing(cluster, {.jobs = ids, .users = selection.users, .states = states},
                          Waiting::Together);
    std::vector<Attempt> attempts;
    std::set<const api::Job*> arrays;
    for (const JobRow& row : listing.rows()) {
      attempts.push_back(recordOf(row));
      if (!states.empty() && row.job->spec.array && !row.job->spec.array->cancelled.empty() &&
          arrays.insert(row.job).second)
        attempts.push_back(cancelledTasksOf(row));
    }
    return attempts;
  };

  Records records;
  std::vector<Attempt>& attempts = records.attempts;
  std::vector<Attempt> live = inQueue({"PD", "R", "S", "CG"});
  try {
    attempts = storedRecords(cluster, choice, wanted);
  } catch (const NoHistory& error) {
    records.lack = error.what();
    live = inQueue({});
  }
  std::ranges::move(live, std::back_inserter(attempts));
  narrow(attempts, wanted);
  for (Attempt& attempt : attempts) {
    if (wanted.contains(attempt.jobId) && wholeNumber(attempt.group)) singleOut(attempt, cluster);
  }

  const auto task = [](const Attempt& attempt) {
    return std::tuple(attempt.jobId, attempt.jobUid, !attempt.group.empty(), attempt.ordinal, attempt.group);
  };
  std::vector<std::size_t> order(attempts.size());
  std::iota(order.begin(), order.end(), 0);
  // Of two for one attempt, the history's is taken, and of two of those, the one that has ended. But one that
  // was cancelled before it started may have been brought back since.
  std::ranges::sort(order, {}, [&](std::size_t at) {
    const Attempt& each = attempts[at];
    const bool isBack = !each.end && each.certainty == api::Certainty::Judged;
    return std::tuple(task(each), each.attempt, each.start.has_value(), isBack, each.end.has_value(), ~at);
  });
  std::vector<Attempt> chosen;
  for (std::size_t at = 0; at < order.size(); ++at) {
    Attempt& attempt = attempts[order[at]];
    const Attempt* next = at + 1 < order.size() ? &attempts[order[at + 1]] : nullptr;
    const bool isReplaced = next != nullptr && task(*next) == task(attempt) &&
                            (!choice.earlierAttempts || next->attempt == attempt.attempt);
    if (!isReplaced && isChosen(attempt, choice)) chosen.push_back(std::move(attempt));
  }
  attempts = std::move(chosen);
  return records;
}

std::string idOf(const Attempt& attempt) {
  if (attempt.jobId == JobId{}) return attempt.name;  // the operator has yet to see it
  const std::string id = std::to_string(number(attempt.jobId));
  if (attempt.group.empty()) return attempt.index ? fmt::format("{}_{}", id, *attempt.index) : id;
  return wholeNumber(attempt.group) ? id + "_" + attempt.group : id + "_[" + attempt.group + "]";
}

State stateOf(const Attempt& attempt) {
  if (attempt.wasRequeued())
    return attempt.reason == "NodeLost" ? State{"NODE_FAIL", "NF"} : State{"REQUEUED", "RQ"};
  return slurmStateOf(attempt.phase == api::Phase::Stopping ? api::Phase::Running : attempt.phase,
                      attempt.reason);
}

}  // namespace giveway::cli::slurm
