#include "operator/scheduler/cycle/giving_way.hpp"

#include "api/protocol.hpp"
#include "operator/scheduler/cycle/lifecycle.hpp"
#include "operator/scheduler/explain/words.hpp"
#include "operator/scheduler/policy/eligibility.hpp"
#include "operator/scheduler/policy/ladder.hpp"

namespace giveway::scheduler {
namespace {

// What kept a job from being dumped, such as a connection or a full disk, may have gone by then.
constexpr Duration kRestAfterFailedDump = std::chrono::hours{1};
constexpr Duration kRestAfterFailedRestore = std::chrono::minutes{10};
constexpr std::size_t kMostRestores = 3;  // of one dump

void giveOrder(Model& model, const Task& frozen, api::TaskRecord record) {
  ++record.serial;
  model.rewrite(frozen, std::move(record), frozen.reason);
  model.journal().noteChange(frozen.job->id);
}

void swapOut(Model& model, const Task& frozen, const std::map<NodeIndex, std::int64_t>& toSwap) {
  api::TaskRecord record = frozen.record;
  for (std::size_t part = 0; part < frozen.shares.size(); ++part) {
    const Share& share = frozen.shares[part];
    if (toSwap.contains(share.node))
      record.parts[part].keep = Bytes{share.memory.staying() - toSwap.at(share.node)};
  }
  giveOrder(model, frozen, std::move(record));
}

void stopSwapping(Model& model, const Task& frozen, std::size_t part) {
  api::TaskRecord record = frozen.record;
  record.parts[part].keep = Bytes{frozen.shares[part].memory.kept};
  giveOrder(model, frozen, std::move(record));
}

Verdict verdictOn(const Job& job, Action action, const std::string& by) {
  if (action == Action::Cancel) {
    const Because kind = job.mayRunAgain() ? Because::CancelledByTier : Because::CancelledWithoutRequeue;
    return verdictOf(api::Phase::Cancelled, {.kind = kind, .job = by}, job);
  }
  const bool fallsBack = wayOf(job).keepsProcesses() && wayToLeave(job).isOffered();
  const Because kind = fallsBack ? Because::RequeuedByFallback : Because::RequeuedFor;
  return verdictOf(api::Phase::Pending, {.kind = kind, .job = by}, job);
}

void giveWay(Model& model, const Task& task, const Victim& victim, const std::string& by,
             Preempted decision) {
  const Job& job = *task.job;
  // A swap may be needed or not, which only the freeze will show.
  const Action action = task.running() && victim.way.keepsProcesses() ? Action::Freeze : victim.way.action;
  if (task.running() || (victim.way.losesWork() && task.reason != Reason::Preempted)) {
    ++model.editStatus(job).preemptions;
    model.editStatus(job).preemptedBy = by;
  }
  decision.action = action;
  if (task.running() && !victim.way.losesWork())
    decision.savedCpuSeconds =
        static_cast<double>(task.total.cpus) * seconds(task.ranAt(model.now()) - task.record.ranFor);
  if (action == Action::Freeze) {
    freeze(model, task, {.kind = Because::FrozenFor, .job = by});
  } else if (action == Action::SwapOut) {
    swapOut(model, task, victim.toSwap);
  } else if (action == Action::Dump) {
    beginDump(model, task, {.kind = Because::DumpedFor, .job = by});
  } else {
    tellToStop(model, task, verdictOn(job, action, by), Warning::BySignal);
  }
  announce(model, task, decision);
}

}  // namespace

bool canBeTold(const Scene& scene, const Victim& victim) {
  const Task& task = *scene.model.jobs().find(victim.task);
  if (victim.way.action == Action::Dump && !wayToDump(scene.model, task).isOffered()) return false;
  if (!task.frozen()) return true;
  return !task.holdsCpus && std::ranges::all_of(victim.toSwap, [&](const auto& entry) {
    return entry.second <= scene.idleOn(entry.first).swap;
  });
}

void preempt(Model& model, const Victim& victim, const Task& preemptor) {
  const Task& task = *model.jobs().find(victim.task);
  const Plan& plan = *model.calendar().planOf(preemptor);
  const bool wasRunning = task.running();
  // Plans shift with each start, so a victim could be started and stopped for one preemptor for ever. After
  // the second time it stays out until that one is due.
  const bool isSecondTime = wasRunning && task.displacedBy.contains(preemptor.id);
  model.noteDisplacement(task, preemptor,
                         isSecondTime ? std::max(plan.start, model.now()) + std::chrono::seconds{1} : Time{});
  giveWay(model, task, victim, preemptor.job->name(), {.by = preemptor.job->id});
  // Until its thaw is planned, others must have some idea of when its memory will be free.
  if (wasRunning && task.frozen()) model.expectKeptUntil(task, plan.end + task.remainingAt(model.now()));
}

void clearNode(Model& model, const Task& victim, const Way& way, const std::string& cause) {
  giveWay(model, victim, {victim.key(), way}, cause, {});
}

// A pod's name is not told: its namespace may be none that the job's user can see.
void giveWayToPods(Model& model, const Victim& victim, NodeIndex node) {
  giveWay(model, *model.jobs().find(victim.task), victim, "pods on " + model.nodes()[node].name,
          {.isForPods = true});
}

void warnOfFallback(Model& model, const Victim& victim, const Task& preemptor, Time at) {
  const Task& task = *model.jobs().find(victim.task);
  if (!victim.way.losesWork() || !wayOf(task).keepsProcesses() || task.warnedOfFallback) return;
  model.noteFallbackWarning(task);
  const Cause cause{.kind = Because::FallbackAhead, .job = preemptor.name(), .time = at};
  announce(model, task, Warned{Reason::Preempted, wordsFor(cause, *task.job)});
}

void beginDump(Model& model, const Task& task, const Cause& cause) {
  if (!task.record.parkedSince) freeze(model, task, cause);
  model.withdraw(task);
  const Share& share = task.shares.front();
  const Node& node = model.nodes()[share.node];
  api::TaskRecord record = task.record;
  record.dumping = {
      .name = api::RunKey{task.job->metadata.uid, record.ordinal, record.attempt, record.restores}.text(),
      .store = node.checkpoints->id,
      .processor = node.checkpoints->processor,
      .node = node.name,
      .size = {task.memoryInUse()},
      .memory = {share.amount.memory}};
  // It reads back what is in swap.
  const std::int64_t needed =
      task.holdsCpus ? share.amount.memory : share.heldFrozen().memory + share.memory.swapped;
  record.parts.front().keep = Bytes{std::min(needed, share.amount.memory)};
  giveOrder(model, task, std::move(record));
}

void measure(Model& model, const Task& task, std::size_t part, const api::MemoryUse& use) {
  model.measure(task, part, use);
  if (task.frozen() && use.stalled && task.shares[part].memory.goingToSwap() > 0)
    stopSwapping(model, task, part);
}

void callOffNeedlessSwaps(Model& model, const std::vector<const Task*>& frozen) {
  for (const Task* task : frozen) {
    for (std::size_t part = 0; part < task->shares.size() && !task->record.dumping; ++part) {
      const Share& share = task->shares[part];
      // A new operator takes each part to keep all until its node has told, although the swap may be over.
      if (share.memory.goingToSwap() == 0 || !share.memory.isMeasured || !model.nodes()[share.node].ready)
        continue;
      const bool isNeeded = std::ranges::any_of(
          model.calendar().timeline().spans(share.node),
          [&](const Span& span) { return span.tag.use == Use::Planned && span.tag.task != task; });
      if (!isNeeded && Scene(model).idleOn(share.node).memory >= 0) stopSwapping(model, *task, part);
    }
  }
}

void failRestore(Model& model, const Task& task) {
  api::TaskRecord record = task.record;
  record.dump->failedOn.push_back(record.parts.front().node);
  if (record.dump->failedOn.size() >= kMostRestores) return forgetDump(model, task);
  if (!mustGoHome(model, *record.dump)) model.restUntil(task, model.now() + kRestAfterFailedRestore);
  model.rewrite(task, std::move(record), task.reason);
}

void confirmDump(Model& model, const Task& task, Bytes size) {
  api::Dump dump = *task.record.dumping;
  dump.size = size;
  dump.ranFor = task.record.ranFor;
  tellToStop(model, task, {api::Phase::Pending, task.reason, task.record.message}, Warning::None);
  api::TaskRecord record = task.record;
  record.dump = std::move(dump);
  model.rewrite(task, std::move(record), task.reason);
  announce(model, task, Dumped{});
}

void failDump(Model& model, const Task& task, const std::string& why) {
  model.noteFailedDump(task, model.now() + kRestAfterFailedDump);
  // After a second failure, nobody is woken only to try again.
  if (task.record.dumpFailure.empty()) model.agenda().setAlarm(task.dumpRestsUntil);
  api::TaskRecord record = task.record;
  record.dumping.reset();
  record.dumpFailure = why;
  record.parts.front().keep.reset();
  giveOrder(model, task, std::move(record));
  announce(model, task,
           Warned{Reason::DumpFailed, wordsFor({.kind = Because::DumpFailed, .detail = why}, *task.job)});
}

}  // namespace giveway::scheduler
