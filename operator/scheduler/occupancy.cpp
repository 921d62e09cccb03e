#include "operator/scheduler/occupancy.hpp"

#include "operator/scheduler/accounts.hpp"
#include "operator/scheduler/rights.hpp"

namespace giveway::scheduler {
namespace {

void count(State& state, const Task& task, int sign) {
  if (!task.holdsCpus) return;
  const std::int64_t cpus = sign * task.cpus;
  state.heldCpus += cpus;
  (task.running() ? task.job->tier->runningCpus : state.leavingCpus) += cpus;
  task.account().heldCpus[&task.tier()] += cpus;
  if (!task.running()) task.account().leavingCpus[&task.tier()] += cpus;
  refreshRate(state, task.account());
}

// Some rights begin when a run reaches a certain age, with no event to say so.
void setAlarms(State& state, const Task& task) {
  const Duration ran = task.ranAt(state.now());
  const Duration minRuntime = task.tier().spec.minRuntime;
  if (ran < minRuntime) state.alarms.insert(state.now() + minRuntime - ran);
  if (task.record.outOfTurn && ran < kFirstTry) state.alarms.insert(state.now() + kFirstTry - ran);
}

}  // namespace

void occupy(State& state, Task& task) {
  const api::TaskRecord& record = task.record;
  const Time since = record.since.value_or(state.now());
  const Duration left = record.granted + task.tier().spec.overtime - record.ranFor;
  for (const Share& share : task.shares) {
    const auto add = [&](Use use, const Resources& amount, Time end) {
      state.timeline.add(share.node, {kUnderWay, end, amount, {use, &task}});
    };
    if (task.running()) {
      add(Use::Running, share.amount, since + left);
    } else if (task.frozen()) {
      add(Use::Kept, share.amount.keptWhileFrozen(), task.keptUntil);
      if (task.holdsCpus) add(Use::Leaving, share.amount.onlyCpus(), since);
    } else if (task.holdsCpus) {
      add(Use::Leaving, share.amount, left > Duration{} ? since + task.tier().spec.gracePeriod : since);
    } else {
      add(Use::Leaving, share.amount.keptWhileFrozen(), since + task.tier().spec.gracePeriod);
    }
  }
  count(state, task, 1);
  task.account().active.insert(&task);
  if (task.frozen()) state.frozen.insert(&task);
  if (record.outOfTurn && (task.running() || task.frozen())) state.outOfTurn.insert(&task);
  if (task.running()) setAlarms(state, task);
}

void vacate(State& state, Task& task) {
  for (const Share& share : task.shares) {
    state.timeline.remove(
        share.node, [&](const Holding& held) { return held.task == &task && held.use != Use::Planned; });
  }
  count(state, task, -1);
  task.account().active.erase(&task);
  state.frozen.erase(&task);
  state.outOfTurn.erase(&task);
}

}  // namespace giveway::scheduler
