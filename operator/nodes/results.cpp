// What runs tell the history, and runs that a restore has forgotten.
#include <nlohmann/json.hpp>

#include "api/json.hpp"
#include "log/log.hpp"
#include "operator/nodes/runs.hpp"
#include "operator/scheduler/explain/attempts.hpp"

namespace giveway::controller {
namespace {

api::PartUse useOf(const std::string& node, const api::ReportedRun& report) {
  return {report.key.restores,    node, report.resources.cpus, report.state.ranFor, report.state.cpuSeconds,
          report.state.peakMemory};
}

}  // namespace

api::Attempt Runs::attemptOf(const api::Job& job, const api::TaskRecord& record,
                             std::optional<int> index) const {
  api::Attempt attempt = scheduler::attemptOf(job, record, index);
  if (!record.parts.empty()) attempt.pool = poolOf(record.parts.front().node);
  if (const auto tier = context_.tiers.find(job.status.tier); tier != context_.tiers.end())
    attempt.usageFactor = tier->second.usageFactor;
  return attempt;
}

// A node that has reported, and never of this run, has most likely not started it.
api::PartUse Runs::guessedUseOf(const api::RunKey& key, const api::Part& part, Duration ranFor) {
  const Node& node = nodes_[part.node];
  const bool mayHaveRun = node.seen.contains(key) || node.identity.nodeUid.empty();
  return {.restores = key.restores,
          .node = part.node,
          .cpus = part.resources.cpus,
          .ranFor = mayHaveRun && key.restores == 0 ? ranFor : Duration{},
          .isGuess = true};
}

void Runs::noteAbandonment(const api::RunKey& key, const Run& run) {
  api::Attempt attempt = attemptOf(*run.job, run.record, indexOf(run));
  const Duration ranFor =
      run.record.ranFor +
      (run.record.phase == api::Phase::Running ? context_.core.now() - *run.record.since : Duration{});
  for (const api::Part& part : run.record.parts) attempt.uses.push_back(guessedUseOf(key, part, ranFor));
  context_.chronicle.add(std::move(attempt));
}

void Runs::noteEnd(const api::RunKey& key, Run& run, const Judgement& judgement) {
  const api::TaskRecord& last = *judgement.last;
  api::Attempt attempt = attemptOf(*run.job, run.record, indexOf(run));
  Time end{};
  for (const api::Part& part : last.parts) {
    const Seen* seen = nodes_[part.node].find(key);
    const bool hasEnded = seen != nullptr && seen->report.state.outcome;
    end = std::max(end, hasEnded ? seen->endedAt : context_.core.now());
    attempt.uses.push_back(hasEnded ? useOf(part.node, seen->report) : guessedUseOf(key, part, last.ranFor));
  }
  if (!last.goesOnFromDump()) {
    std::tie(attempt.phase, attempt.reason, attempt.message, attempt.exitCode) =
        std::tie(last.next, last.reason, last.message, last.exitCode);
    attempt.end = end;
    attempt.certainty = api::Certainty::Judged;
  }
  // After a restore, the history may yet tell of an earlier verdict.
  const bool mayNotStand = judgement.gaveUp || context_.leadership.isRecovering();
  mayNotStand ? void(run.ending = std::move(attempt)) : context_.chronicle.add(std::move(attempt));
}

// Every result passes here once its run is off the record. Usually the history has heard of it already.
void Runs::hearOfStray(const std::string& node, Seen& seen) {
  const api::ReportedRun& report = seen.report;
  const api::RunKey& key = report.key;
  // Its record comes once it is no longer listed.
  if (seen.forgotten && report.state.outcome && report.record.empty()) changedNodes_.insert(node);
  if (report.record.empty() || seen.isTakenIn || leftAlone_.contains(key.jobUid)) return;
  const auto release = [this, node, key] {
    storedResults_.push_back({context_.leadership.nextMark(), node, key});
  };
  api::Attempt attempt;
  try {
    // The operator that saw its dump may have died before the history heard of that.
    const bool isDumped = report.fate && !report.fate->record.empty();
    attempt = api::read<api::Attempt>(api::parseJson(isDumped ? report.fate->record : report.record));
  } catch (const InputError& error) {
    log::warning("a node has a record that cannot be read", {{"node", node}, {"error", error.what()}});
  }
  const bool isOurs = report.installation == context_.installation.id() && attempt.task &&
                      std::tie(attempt.jobUid, attempt.ordinal, attempt.attempt) ==
                          std::tie(key.jobUid, key.ordinal, key.attempt);
  const bool isKnown = isKnown_(key);
  const bool isDeleted =
      !isKnown && (deletedJobs_.contains(key.jobUid) || !context_.leadership.hasForgotten(report.mark));
  const bool isForgotten = isOurs && !isKnown && !isDeleted && !report.fate;
  if (isForgotten && !std::exchange(seen.forgotten, attempt)) changedNodes_.insert(node);
  if (!report.state.outcome) return;
  seen.isTakenIn = true;
  if (!isOurs) return release();

  const api::TaskRecord task = *attempt.task;
  const bool isMain = !attempt.isScript || task.parts.empty() || task.parts.front().node == node;
  const bool endsTheRest = (isMain && attempt.isScript) || report.state.outcome->exitCode != 0;
  if (endsTheRest && !isKnown && !isDeleted) {
    forgottenAndOver_.insert(key);
    for (const api::Part& part : task.parts) changedNodes_.insert(part.node);
  }
  attempt.uses = {useOf(node, report)};
  closeByResult(attempt, report, seen.endedAt);
  // Its other parts are stopped, so a restore that brings the job back must not start it again.
  if (attempt.end && isDeleted) attempt.certainty = api::Certainty::Reported;
  if (!attempt.end && !isKnown) {
    std::tie(attempt.phase, attempt.reason, attempt.message) =
        std::tuple(api::Phase::Cancelled, "Cancelled", "Cancelled because it was deleted.");
    std::tie(attempt.end, attempt.exitCode, attempt.certainty) =
        std::tuple(seen.endedAt, isMain ? report.state.outcome->exitCode : std::nullopt,
                   isMain ? api::Certainty::Reported : api::Certainty::Guessed);
  }
  context_.chronicle.add(std::move(attempt), release);
}

// So after any restore, a node either has a result still, or has a mark that shows what has happened.
void Runs::releaseResults() {
  for (; !storedResults_.empty() && storedResults_.front().mark < context_.leadership.mark();
       storedResults_.pop_front()) {
    nodes_[storedResults_.front().node].stored.push_back(storedResults_.front().key);
    changedNodes_.insert(storedResults_.front().node);
  }
}

// A restore may put a run on record again whose result a node has handed in and dropped. It must not start
// there a second time, even if the history cannot say how the whole has ended.
void Runs::recallResults(const api::Attempt& inHistory) {
  if (inHistory.certainty >= api::Certainty::Reported) return;
  const api::Outcome outcome =
      inHistory.phase == api::Phase::Succeeded
          ? api::Outcome{api::Ending::Exited, 0}
          : api::Outcome{api::Ending::Stopped, {}, "a restore of etcd has forgotten why"};
  for (const api::PartUse& use : inHistory.uses) {
    if (use.isGuess || use.node.empty()) continue;
    const api::RunKey key{inHistory.jobUid, inHistory.ordinal, inHistory.attempt, use.restores};
    nodes_[use.node].released[key] = {.report = {.key = key,
                                                 .state = {.phase = api::RunPhase::Ended,
                                                           .ranFor = use.ranFor,
                                                           .outcome = outcome,
                                                           .cpuSeconds = use.cpuSeconds,
                                                           .peakMemory = use.peakMemory,
                                                           .restoring = !inHistory.end && use.restores > 0},
                                                 .resources = {use.cpus}},
                                      .endedAt = inHistory.end.value_or(context_.core.now())};
    if (runs_.contains(key)) evaluate(key);
  }
}

// It may have the number of an attempt that a restore has forgotten, but those results are not its own.
void Runs::placedAnew(const std::string& jobUid, const api::TaskRecord& record) {
  for (const api::Part& part : record.parts)
    nodes_[part.node].released.erase({jobUid, record.ordinal, record.attempt, record.restores});
}

// Once the node has reported, since its own word is better.
const Runs::Seen* Runs::Node::find(const api::RunKey& key) const {
  if (const auto own = seen.find(key); own != seen.end()) return &own->second;
  const auto recalled = released.find(key);
  return recalled != released.end() && contact == Contact::Connected ? &recalled->second : nullptr;
}

// Nothing is left to say why one is frozen, so it goes on once its node has room.
api::Order Runs::orderForForgotten(const api::RunKey& key, const api::Attempt& attempt) const {
  const bool isReplaced = std::ranges::any_of(nodes_, [&](const auto& node) {
    const auto later = node.second.seen.upper_bound(key);
    return later != node.second.seen.end() && later->first.jobUid == key.jobUid &&
           later->first.ordinal == key.ordinal;
  });
  if (isReplaced) return {.want = api::Want::Stopped, .fate = api::Fate{api::Phase::Pending, "NodeLost"}};
  return {.want = forgottenAndOver_.contains(key) ? api::Want::Stopped : api::Want::Running,
          .timeLimit = attempt.timeLimit};
}

std::set<api::RunKey> Runs::attemptsOnNodes() const {
  std::set<api::RunKey> keys;
  for (const auto& [name, node] : nodes_) {
    for (const auto& [key, seen] : node.seen) {
      if (!seen.isTakenIn) keys.insert({key.jobUid, key.ordinal, key.attempt});
    }
  }
  return keys;
}

}  // namespace giveway::controller
