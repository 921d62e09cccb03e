#include "operator/scheduler/rights.hpp"

#include "operator/scheduler/accounts.hpp"
#include "operator/scheduler/rooms.hpp"

namespace giveway::scheduler {
namespace {

using api::OnPreemption;

// Not worth starting for less.
constexpr Duration kShortestUsefulRun = std::chrono::seconds{1};

// Positive if only the first has first call on the node, negative if only the second.
int standing(const State& state, const Task& task, const Task& other, NodeIndex node, Time at) {
  if (state.nodes[node].rooms.empty()) return 0;
  return static_cast<int>(hasFirstCall(state, task, node, at)) -
         static_cast<int>(hasFirstCall(state, other, node, at));
}

bool preempts(const Task& task, const Task& other) {
  return std::ranges::find(task.tier().preempts, &other.tier()) != task.tier().preempts.end();
}

bool floorAllows(const Task& task, const Task& other) {
  return task.withinFloor && &task.tier() == &other.tier() && other.tier().preemptible() &&
         &task.account() != &other.account() &&
         cpusAboveFloor(other.account(), other.priority()) >= (other.running() ? other.cpus : 0);
}

bool wantsFirstTry(const Task& task) { return task.job->isOpportunistic() && task.record.attempt == 0; }

bool turnAllows(const State& state, const Task& task, const Task& other, Time at) {
  if (!other.record.outOfTurn || task.priority() < other.priority()) return false;
  if (task.inTurn && other.record.overstays) return true;
  const Duration ran = other.ranAt(at);
  const Duration young = other.record.overstays ? kYoungInShortGap : kYoung;
  return wantsFirstTry(task) && other.running() && at == state.now() && ran >= kFirstTry && ran < young;
}

}  // namespace

Right rightToDisplace(const State& state, const Task& task, const Task& other, NodeIndex node, Time at) {
  if (!other.tier().preemptible() && !other.record.outOfTurn) return Right::None;
  const int ahead = standing(state, task, other, node, at);
  if (ahead < 0) return Right::None;
  if (ahead > 0 && other.tier().preemptible()) return Right::Owner;
  if (preempts(task, other)) return Right::Tier;
  if (floorAllows(task, other)) return Right::Floor;
  return turnAllows(state, task, other, at) ? Right::Turn : Right::None;
}

OnPreemption displacementOf(const Task& task, Right right) {
  const OnPreemption action = task.job->onPreemption();
  return right == Right::Turn && action != OnPreemption::Suspend ? OnPreemption::Requeue : action;
}

Time protectedUntil(const State& state, const Task& victim, Right right) {
  if (right == Right::Owner || victim.frozen()) return state.now();
  return state.now() + std::max(victim.tier().spec.minRuntime - victim.ranAt(state.now()), Duration{});
}

Duration noticeFor(const Task& victim) {
  const api::TierSpec& tier = victim.tier().spec;
  return tier.onPreemption == OnPreemption::Suspend ? Duration{} : tier.gracePeriod;
}

bool mayYieldTo(const State& state, const Task& task, const Span& planned, NodeIndex node, Time start) {
  const Task& holder = *planned.tag.task;
  const api::TierSpec& tier = task.tier().spec;
  const Duration gap = planned.begin - start - noticeFor(task);
  const int ahead = standing(state, holder, task, node, planned.begin);
  if (ahead < 0 || gap < std::max(tier.minRuntime - task.record.ranFor, kShortestUsefulRun)) return false;
  if (holder.victimsToldAt) return false;  // or its victims could come back, only to be told again
  // A job that a preemption would cancel is not started only to be cancelled.
  const OnPreemption action = task.job->onPreemption();
  const bool survives = action == OnPreemption::Requeue || action == OnPreemption::Suspend;
  if (survives && (ahead > 0 || preempts(holder, task))) return true;

  if (!holder.inTurn || holder.priority() < task.priority()) return false;
  if (task.frozen()) return task.record.outOfTurn && task.record.overstays;
  // A job that has been displaced once is probably no short one, so it does not gamble again.
  return wantsFirstTry(task) && !task.reserved && gap > kFirstTry;
}

bool outranks(const State& state, const Task& task, const Task& holder, NodeIndex node, Time at) {
  // A victim that ranks higher on another node could push its preemptor back, return, and be told again.
  const bool isVictim = task.waiting() && task.record.reason == reason::kPreempted;
  if (isVictim && holder.victimsToldAt) return false;
  if (const int ahead = standing(state, task, holder, node, at); ahead != 0) return ahead > 0;
  // Room that was freed for a job stays its own, except against one that would only displace it there.
  if (holder.plan->claim && !holder.frozen())
    return preempts(task, holder) || (!holder.victimsToldAt && floorAllows(task, holder));
  if (task.priority() != holder.priority()) return task.priority() > holder.priority();
  if (holder.plan->claim) return false;
  if (holder.frozen()) return task.frozen() && OlderFirst{}(&task, &holder);
  if (task.frozen()) return !(task.record.outOfTurn && task.record.overstays);
  return task.withinFloor && !holder.withinFloor;
}

std::int64_t mostDisplaceableCpus(const State& state, const Task& task) {
  if (task.account().hasRoom) return state.heldCpus;
  std::int64_t cpus = task.withinFloor && task.tier().preemptible() ? task.tier().runningCpus : 0;
  for (const Tier* tier : task.tier().preempts) cpus += tier->runningCpus;
  for (const Task* other : state.frozen) {
    if (other->tier().spec.onPreemption != OnPreemption::Suspend && other->tier().preemptible())
      cpus += other->cpus;
  }
  if (!task.inTurn && !wantsFirstTry(task)) return cpus;
  for (const Task* other : state.outOfTurn) {
    if (other->running() && turnAllows(state, task, *other, state.now())) cpus += other->cpus;
  }
  return cpus;
}

}  // namespace giveway::scheduler
