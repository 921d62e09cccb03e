#include "operator/scheduler/cycle/dispatcher.hpp"

#include "operator/scheduler/cycle/giving_way.hpp"
#include "operator/scheduler/cycle/lifecycle.hpp"
#include "operator/scheduler/cycle/queueing.hpp"
#include "operator/scheduler/policy/order.hpp"
#include "operator/scheduler/policy/quotas.hpp"
#include "operator/scheduler/policy/set_asides.hpp"

namespace giveway::scheduler {
namespace {

// The operator has to record and announce it too.
constexpr std::int64_t kEffortForDecision = 300;
// A plan that its account's limit puts off by more than this is given up, so that it blocks no other account.
constexpr Duration kLongestSlip = std::chrono::minutes{1};

// An owner would only take its node back from the guest, who would then slip again.
bool movesWith(const Scene& scene, const Task& planned, const Bid& slipping) {
  const Plan& plan = *scene.calendar.planOf(planned);
  return holdsPromise(scene.calendar, planned, slipping.task.priority(), slipping.footing.withinFloor) &&
         std::ranges::none_of(plan.shares, [&](const Share& share) {
           return isAtHome(scene, planned, share.node, plan.start) &&
                  !isAtHome(scene, slipping.task, share.node, plan.start);
         });
}

}  // namespace

bool holdsPromise(const Calendar& calendar, const Task& planned, int priority, bool withinFloor) {
  const Plan& plan = *calendar.planOf(planned);
  return planned.priority() == priority && !plan.claim && plan.footing.withinFloor == withinFloor;
}

Dispatcher::Dispatcher(Model& model, Planner& planner, PassProgress& progress)
    : model_(model),
      planner_(planner),
      scene_(planner.scene()),
      reruns_(progress.reruns),
      isResumed_(!progress.turnedAway.empty()) {}

bool Dispatcher::mayGo(const Task& task) const {
  if (task.restsUntil > scene_.now()) return false;
  if (!limitCanHaveRoom(scene_, task)) {
    // Other jobs may use the limit until its plan begins.
    const Plan* plan = scene_.calendar.planOf(task);
    return plan != nullptr &&
           limitAllowsAt(scene_, task) <= std::max({plan->start, plan->wasFor, scene_.now()}) + kLongestSlip;
  }
  return guards_.allow(task);
}

bool Dispatcher::isAllowed(const Task& task, const std::optional<Plan>& plan) const {
  if (!plan || !isLimited(*task.job)) return plan.has_value();
  const Resources total = totalUnder(task, *plan);
  return total == task.total || limitHasRoom(scene_, task, total);
}

bool Dispatcher::startAtHome(const Bid& bid) {
  const auto plan = planner_.startAtHome(bid);
  if (!isAllowed(bid.task, plan)) return false;
  start(bid.task, *plan);
  return true;
}

bool Dispatcher::goNow(const Bid& bid) {
  if (auto plan = planner_.startNow(bid); isAllowed(bid.task, plan))
    return follow(bid.task, std::move(*plan));
  auto claim = planner_.claim(bid);
  return isAllowed(bid.task, claim) && follow(bid.task, std::move(*claim));
}

bool Dispatcher::promise(Bid bid) {
  const Task& task = bid.task;
  bid.footing.promised = bid.footing.inTurn || task.frozen();
  const Time allowed = limitAllowsAt(scene_, task);
  if (allowed == kNever) return false;
  auto plan = planner_.earliest(bid, allowed);
  const Plan* old = scene_.calendar.planOf(task);
  const bool slips =
      task.waiting() && old != nullptr && plan && plan->start > std::max(old->start, scene_.now());
  if (slips && shiftPromisesFrom(bid)) return follow(task, *scene_.calendar.planOf(task));
  if (slips && resetPromisesBehind(bid)) plan = planner_.earliest(bid, allowed);
  if (!isAllowed(task, plan)) return false;
  const bool isAhead = nextStepOf(*plan) > scene_.now();
  follow(task, std::move(*plan));
  if (isAhead) model_.confirmPlan(task);
  return true;
}

bool Dispatcher::overtakePromises(const Bid& bid) {
  std::vector<const Task*> behind = model_.queue().planned();
  std::erase_if(behind, [&](const Task* other) { return !promiseYieldsTo(scene_, *other, bid.task); });
  const Time allowed = behind.empty() ? kNever : limitAllowsAt(scene_, bid.task);
  if (allowed == kNever || !isAllowed(bid.task, planner_.earliest(bid, allowed))) return false;
  for (const Task* other : behind) sendBackToLine(model_, *other);
  noteThatPlanMoved(bid.task);
  return true;
}

// When a node confirms a moment late, the promises from this one on keep their nodes and their order in time.
// Returns false, and changes nothing, if one would be put off by more than a moment.
bool Dispatcher::shiftPromisesFrom(const Bid& bid) {
  std::vector<std::pair<const Task*, Plan>> promises{{&bid.task, *scene_.calendar.planOf(bid.task)}};
  const Time from = promises.front().second.start;
  if (promises.front().second.claim || promises.front().second.shares.empty()) return false;
  for (const Task* other : model_.queue().planned()) {
    const Plan& plan = *scene_.calendar.planOf(*other);
    if (other != &bid.task && !plan.shares.empty() && plan.start >= from && movesWith(scene_, *other, bid))
      promises.emplace_back(other, plan);
  }
  std::ranges::stable_sort(promises, {}, [](const auto& entry) { return entry.second.start; });
  for (const auto& [task, old] : promises) unplace(*task);
  for (const auto& [task, old] : promises) {
    const Time due = std::max(old.start, scene_.now());
    const Time allowed = std::max(due, limitAllowsAt(scene_, *task));
    auto plan = allowed <= due + kLongestSlip ? planner_.earliestOn({*task, old.footing}, old.shares, allowed)
                                              : std::nullopt;
    if (!plan || plan->start > due + kLongestSlip) {
      for (const auto& [each, before] : promises) model_.book(*each, before);
      return false;
    }
    model_.book(*task, std::move(*plan));
  }
  noteThatPlanMoved(bid.task);
  return true;
}

// It keeps its promise and its place in the order, but no room.
void Dispatcher::unplace(const Task& task) {
  const Plan& old = *scene_.calendar.planOf(task);
  model_.book(task, {.start = scene_.now(),
                     .end = scene_.now(),
                     .wasFor = std::max(old.start, old.wasFor),
                     .footing = old.footing});
}

// A task that has lost its room comes before those who were promised after it.
bool Dispatcher::resetPromisesBehind(const Bid& bid) {
  const std::vector<const Task*>& planned = model_.queue().planned();
  bool any = false;
  for (auto other = std::ranges::find(planned, &bid.task) + 1; other != planned.end(); ++other) {
    if (!movesWith(scene_, **other, bid)) continue;
    unplace(**other);
    any = true;
  }
  if (any) reruns_.insert(Rerun::PromisesReset);
  return any;
}

// In this order: keep its claim, start in free room, claim anew, or renew its promise.
// The old plan's room is kept from everyone who does not outrank the task, so the new plan is later only if
// one of those has taken it.
bool Dispatcher::improve(const Bid& bid) {
  const Task& task = bid.task;
  if (task.holdsCpus) return promise(bid);  // it is not yet frozen, so it cannot be thawed
  const Plan* old = scene_.calendar.planOf(task);
  if (planner_.isSettled(bid)) {
    if (!old->victims.empty()) wake_ = std::min(wake_, nextStepOf(*old));
    model_.confirmPlan(task);
    return true;
  }
  const bool hasClaim = old != nullptr && old->claim;
  auto claim = hasClaim ? planner_.confirmClaim(bid) : std::nullopt;
  // Room that its own victims have just opened elsewhere is no reason to move, and so to waste the others.
  const bool isFresh = task.victimsToldAt == scene_.now();
  if (claim && (isFresh || (claim->victims.empty() && isFreeNow(scene_, task, claim->shares))))
    return follow(task, std::move(*claim));
  if (auto plan = planner_.startNow(bid); isAllowed(task, plan)) return follow(task, std::move(*plan));
  if (!claim) claim = planner_.claim(bid);
  // Victims who are told only now may take longer than the wait that was promised.
  const bool isPromised = bid.footing.promised || task.frozen();
  const bool isTooSlow = isPromised && claim && old != nullptr && !hasClaim && old->start > scene_.now() &&
                         claim->start > old->start;
  if (isAllowed(task, claim) && !isTooSlow) return follow(task, std::move(*claim));
  return isPromised && promise(bid);
}

// Starts the task if its room is free. Otherwise books the plan, and tells the victims whose time has come.
bool Dispatcher::follow(const Task& task, Plan plan) {
  const bool isDue = plan.claim || plan.start <= scene_.now();
  if (isDue && plan.victims.empty() && !task.holdsCpus && isFreeNow(scene_, task, plan.shares) &&
      (!isLimited(*task.job) || limitHasRoom(scene_, task, totalUnder(task, plan)))) {
    start(task, plan);
    return true;
  }
  const Plan* old = scene_.calendar.planOf(task);
  // An owner's first plan may take room from guests of higher tiers, who have had their turn.
  const bool comesBeforeOthers = task.frozen() || !task.account().ownNodes.empty();
  const bool moves = old != nullptr ? old->end != plan.end || old->shares != plan.shares : comesBeforeOthers;
  if (moves && !plan.claim) noteThatPlanMoved(task);

  std::vector<Victim> toTell;
  std::erase_if(plan.victims, [&](const Victim& victim) {
    const Time tellAt = plan.start - victim.way.notice;
    const bool isTime = !task.holdsCpus && (isDue || tellAt <= scene_.now()) && canBeTold(scene_, victim);
    if (isTime) toTell.push_back(victim);
    if (!isTime && !isDue && tellAt > scene_.now()) {
      wake_ = std::min(wake_, tellAt);
      warnOfFallback(model_, victim, task, tellAt);
    }
    return isTime;
  });

  const bool leavesLine = old == nullptr && task.waiting();
  model_.book(task, std::move(plan));
  if (leavesLine) queueNextTask(model_, *task.job);
  for (const Victim& victim : toTell) {
    if (!canBeTold(scene_, victim)) {  // an earlier one has taken the last room for dumps
      reruns_.insert(Rerun::PlanMoved);
      continue;
    }
    preempt(model_, victim, task);
    effort_ += kEffortForDecision;
    if (victim.way.keepsProcesses()) reruns_.insert(Rerun::ThawToPlan);
  }
  return true;
}

void Dispatcher::start(const Task& task, const Plan& plan) {
  const Plan* old = scene_.calendar.planOf(task);
  const bool hadPlan = old != nullptr;
  if (hadPlan && !old->claim) noteThatPlanMoved(task);
  launch(model_, task, plan);
  effort_ += kEffortForDecision + 10 * std::ssize(plan.shares);
  const Time end = scene_.now() + task.remainingAt(scene_.now());
  // If the guarded task must now wait longer, more may run meanwhile.
  if (guards_.areDelayedBy(task, end)) reruns_.insert(Rerun::PlanMoved);
  // The plans that it runs into were made without it, and may have to tell it to go before any other event.
  for (const Share& share : task.shares) {
    // The node's owner had to respect the plan, and need not respect the run.
    if (hadPlan && !scene_.node(share.node).setAsides.empty()) reruns_.insert(Rerun::NewVictim);
    for (const Span& span : scene_.spans(share.node)) {
      if (span.tag.use != Use::Planned || span.begin >= end || span.begin <= scene_.now()) continue;
      if (task.tier().preemptible()) reruns_.insert(Rerun::NewVictim);
      const Time tellAt = span.begin - wayOf(task).notice;
      if (task.record.overstays && tellAt > scene_.now()) wake_ = std::min(wake_, tellAt);
    }
  }
}

// That matters only to those who have had their turn: others that have plans, or that were turned away.
void Dispatcher::noteThatPlanMoved(const Task& task) {
  const auto isOtherPromise = [&](const Task* other) {
    return other != &task && !scene_.calendar.planOf(*other)->claim;
  };
  if (isResumed_ || !model_.frozen().empty() || std::ranges::any_of(model_.queue().planned(), isOtherPromise))
    reruns_.insert(Rerun::PlanMoved);
}

}  // namespace giveway::scheduler
