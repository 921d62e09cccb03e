#include "operator/nodes/verdicts.hpp"

#include <fmt/format.h>

namespace giveway::controller {
namespace {

using api::Ending;
using api::Phase;
using api::RunPhase;
using scheduler::Reason;
using scheduler::Verdict;

const api::Outcome* outcomeOf(const PartView& part) {
  const bool ended = part.state != nullptr && part.state->phase == RunPhase::Ended && part.state->outcome;
  return ended ? &*part.state->outcome : nullptr;
}

bool succeeded(const PartView& part) {
  const api::Outcome* outcome = outcomeOf(part);
  return outcome != nullptr && outcome->ending == Ending::Exited && outcome->exitCode == 0;
}

bool isCutOff(const PartView& part) {
  return outcomeOf(part) == nullptr &&
         (part.contact != Contact::Connected || (part.state != nullptr && part.state->unleased));
}

Reason reasonFor(Ending ending) {
  switch (ending) {
    case Ending::Signaled:
      return Reason::Signaled;
    case Ending::OutOfMemory:
      return Reason::OutOfMemory;
    case Ending::TimeLimit:
      return Reason::TimeLimit;
    case Ending::LaunchFailed:
      return Reason::LaunchFailed;
    case Ending::Lost:
      return Reason::NodeLost;
    case Ending::Abandoned:
      return Reason::Abandoned;
    default:
      return Reason::NonZeroExit;
  }
}

class Judge {
 public:
  Judge(scheduler::Scheduler& core, scheduler::TaskKey task, const api::RunKey& run, bool isScript,
        const std::vector<PartView>& parts)
      : core_(core),
        task_(task),
        run_(run),
        record_(*core.record(task)),
        isScript_(isScript),
        parts_(parts) {}

  Judgement run() {
    followDump(parts_.front());
    for (std::size_t rank = 0; rank < parts_.size(); ++rank) {
      const PartView& part = parts_[rank];
      if (outcomeOf(part) != nullptr) core_.measure(task_, rank, {});
      if (isCurrent(part) && part.state->memory) core_.measure(task_, rank, *part.state->memory);
      // A silent node counts as frozen, and what its part keeps, or could swap out, is then not known.
      const Bytes whole{record_.parts[rank].resources.memory};
      if (record_.phase == Phase::Suspended && part.contact == Contact::PastLease &&
          outcomeOf(part) == nullptr && !isCurrent(part) && !record_.parts[rank].kept)
        core_.measure(task_, rank, {.used = whole, .kept = whole, .pinned = whole});
    }
    for (const PartView& part : parts_) hear(part);
    const bool success = isScript_ ? succeeded(parts_.front()) : std::ranges::all_of(parts_, succeeded);
    if (success) core_.finishedFirst(task_, {Phase::Succeeded, Reason::Completed, "", 0});
    const bool gaveUp = std::ranges::any_of(parts_, [&](const PartView& part) { return isGivenUp(part); });
    if (std::ranges::all_of(
            parts_, [&](const PartView& part) { return outcomeOf(part) != nullptr || isGivenUp(part); })) {
      return {gaveUp, close()};
    }
    if (std::ranges::all_of(parts_, [&](const PartView& part) { return isStill(part); }))
      core_.confirmFrozen(task_);
    return {gaveUp};
  }

 private:
  // Whether what it says of its memory belongs to the task as it is now. A report of a freeze may be older
  // than a thaw and another freeze.
  bool isCurrent(const PartView& part) const {
    if (part.state == nullptr) return false;
    if (record_.phase == Phase::Running) return part.state->phase == RunPhase::Running;
    return part.state->phase == RunPhase::Frozen &&
           (part.state->answers == record_.serial || !part.state->memory);
  }

  // A job that can be dumped has one part.
  void followDump(const PartView& part) {
    if (part.state == nullptr) return;
    if (isRestoring() && !part.state->restoring) core_.forgetDump(task_);
    if (isRestoring() && outcomeOf(part) != nullptr && outcomeOf(part)->ending == Ending::DumpLost)
      core_.failRestore(task_);
    if (!record_.dumping || part.state->answers != record_.serial) return;
    if (part.state->dumped) return core_.confirmDump(task_, *part.state->dumped);
    if (!part.state->dumpFailure.empty()) core_.failDump(task_, part.state->dumpFailure);
  }

  // The dump on record is the one that this run began from, not one that it has made.
  bool isRestoring() const { return record_.dump && record_.dump->name != run_.text(); }

  bool isStill(const PartView& part) const {
    const bool frozen = isCurrent(part) && part.state->phase == RunPhase::Frozen;
    return frozen || outcomeOf(part) != nullptr || part.contact == Contact::PastLease;
  }

  // Past its lease, a part that may be requeued has frozen itself. Any other may still be running, so it is
  // given up only when its task will never run again.
  bool isGivenUp(const PartView& part) const {
    if (outcomeOf(part) != nullptr) return false;
    const bool neverAgain = record_.phase == Phase::Stopping && record_.next != Phase::Pending;
    if (part.deleted && neverAgain) return true;
    return part.contact == Contact::PastLease && (record_.requeueable || neverAgain);
  }

  Verdict nodeLost(const std::string& what) const {
    if (record_.requeueable) return {Phase::Pending, Reason::NodeLost, what + "; it runs again."};
    return {Phase::Failed, Reason::NodeLost, what + "."};
  }

  // An earlier operator may have stopped it because the script had succeeded, which only the first node can
  // tell.
  bool mayBeWoundUp(const api::Outcome& outcome) const {
    return isScript_ && outcome.ending == Ending::Stopped && parts_.front().state == nullptr &&
           isCutOff(parts_.front());
  }

  void hear(const PartView& part) {
    const api::Outcome* outcome = outcomeOf(part);
    if (part.state != nullptr && part.state->limitReached > Duration{}) {
      // A frozen part's limit may have been raised since.
      if (part.state->phase != RunPhase::Frozen || part.state->limitReached >= record_.granted)
        core_.reachedTimeLimit(task_);
    }
    if (outcome != nullptr && !succeeded(part) && !mayBeWoundUp(*outcome))
      core_.conclude(task_, failure(part, *outcome));
    // A thaw needs all of a task's nodes, also one whose part has ended.
    const bool blocksThaw = part.deleted && record_.phase == Phase::Suspended;
    if (outcome != nullptr && !blocksThaw) return;
    if (part.deleted) {
      const Verdict verdict = nodeLost(fmt::format("Its node {} was deleted", part.node));
      const bool mustNotRunAgain = !record_.requeueable && record_.next == Phase::Pending;
      mustNotRunAgain ? core_.finishedFirst(task_, verdict) : core_.conclude(task_, verdict);
    } else if (part.contact == Contact::PastLease && record_.requeueable) {
      core_.conclude(task_,
                     nodeLost(fmt::format("Its node {} was silent for longer than the lease", part.node)));
    }
  }

  Verdict failure(const PartView& part, const api::Outcome& outcome) const {
    if (outcome.ending == Ending::DumpLost && record_.dump)
      return {
          Phase::Pending, Reason::LaunchFailed,
          fmt::format("Its restore failed on {}, and will be tried again: {}.", part.node, outcome.message)};
    if (outcome.ending == Ending::DumpLost)
      return {Phase::Pending, Reason::DumpLost,
              fmt::format("Its dump is lost: on {}, {}.", part.node, outcome.message)};
    if ((outcome.ending == Ending::Stopped || outcome.ending == Ending::Lost) && isRestoring())
      return {Phase::Pending, scheduler::reasonNamed(record_.reason), record_.message};
    if (outcome.ending == Ending::Lost || outcome.ending == Ending::Stopped) {
      return nodeLost(fmt::format("It was lost on {}: {}", part.node, outcome.message));
    }
    // With several nodes the other parts may have begun, so the task starts again only if it may be requeued.
    if (part.blamed && (parts_.size() == 1 || record_.requeueable || outcome.nothingRan)) {
      return {Phase::Pending, Reason::LaunchFailed,
              fmt::format("On {}, {}; it will try another node.", part.node, outcome.message)};
    }
    const auto peer = std::ranges::find_if(parts_, isCutOff);
    if (peer != parts_.end() && (outcome.ending == Ending::Exited || outcome.ending == Ending::Signaled)) {
      return nodeLost(fmt::format("It failed on {} while {} was out of reach", part.node, peer->node));
    }
    return {Phase::Failed, reasonFor(outcome.ending), fmt::format("On {}, {}.", part.node, outcome.message),
            outcome.exitCode};
  }

  api::TaskRecord close() {
    if (isRestoring() && outcomeOf(parts_.front()) == nullptr)
      core_.forgetDump(task_);  // it may have gone on
    double cpuSeconds = 0;
    Bytes peakMemory;
    for (const PartView& part : parts_) {
      if (part.state == nullptr) continue;
      cpuSeconds += part.state->cpuSeconds;
      peakMemory = std::max(peakMemory, part.state->peakMemory);
    }
    core_.addMeasuredUse(task_.job, cpuSeconds, peakMemory);
    const api::Outcome* first = outcomeOf(parts_.front());
    if (!record_.exitCode && record_.next != Phase::Pending && first != nullptr) {
      core_.finishedFirst(
          task_, {record_.next, scheduler::reasonNamed(record_.reason), record_.message, first->exitCode});
    }
    api::TaskRecord last = record_;
    core_.confirmGone(task_);
    return last;
  }

  scheduler::Scheduler& core_;
  scheduler::TaskKey task_;
  const api::RunKey& run_;
  const api::TaskRecord& record_;  // the core's record: calls on the core change it; valid until confirmGone
  bool isScript_;
  const std::vector<PartView>& parts_;
};

}  // namespace

void closeByResult(api::Attempt& attempt, const api::ReportedRun& result, Time end) {
  const api::Outcome& outcome = *result.state.outcome;
  const bool wasStopped = outcome.ending == Ending::Stopped;
  if (result.state.restoring || outcome.ending == Ending::DumpLost ||
      (wasStopped && (!result.fate || !result.fate->record.empty())))
    return;  // it may go on
  const bool hasSucceeded = outcome.ending == Ending::Exited && outcome.exitCode == 0;
  const bool runsAgain = outcome.nodeAtFault || (outcome.ending == Ending::Lost && attempt.task->requeueable);
  const api::Fate fate = wasStopped     ? *result.fate
                         : hasSucceeded ? api::Fate{Phase::Succeeded, textOf(Reason::Completed)}
                                        : api::Fate{runsAgain ? Phase::Pending : Phase::Failed,
                                                    textOf(reasonFor(outcome.ending)),
                                                    fmt::format("On its node, {}.", outcome.message)};
  std::tie(attempt.phase, attempt.reason, attempt.message, attempt.exitCode) =
      std::tie(fate.next, fate.reason, fate.message, outcome.exitCode);
  attempt.end = end;
  // A command succeeds only if it does on every node.
  const bool isOneOfMany = hasSucceeded && !attempt.isScript && attempt.nodeCount > 1;
  attempt.certainty = isOneOfMany ? api::Certainty::Guessed : api::Certainty::Reported;
}

Judgement judge(scheduler::Scheduler& core, scheduler::TaskKey task, const api::RunKey& run, bool isScript,
                const std::vector<PartView>& parts) {
  return Judge(core, task, run, isScript, parts).run();
}

}  // namespace giveway::controller
