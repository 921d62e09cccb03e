#include "operator/scheduler/policy/quotas.hpp"

namespace giveway::scheduler {
namespace {

// The account's tasks whose plans come before this task's wish.
template <class Visit>
void forEachPlanAhead(const Scene& scene, const Task& task, Visit visit) {
  const bool hasPlan = scene.calendar.planOf(task) != nullptr;
  for (const Task* other : scene.calendar.plannedIn(task.account())) {
    const bool isAhead = other->priority() > task.priority() ||
                         (other->priority() == task.priority() && (!hasPlan || OlderFirst{}(other, &task)));
    if (other != &task && isAhead) visit(*other);
  }
}

// A running task goes on when its account's limit is lowered, and so does a frozen one: it thaws under the
// limit that it started with. Not beside work of its account that preempts it, which would only freeze it
// again.
std::optional<Quota> limitFor(const Scene& scene, const Task& task) {
  const Account& account = task.account();
  if (!account.limit || !task.frozen()) return account.limit;
  const auto isAbove = [&](const Holding& holding) {
    return holding.held.cpus > 0 && holding.tier->preempts(task.tier());
  };
  const auto plansAbove = [&](const Task* other) { return other->tier().preempts(task.tier()); };
  if (std::ranges::any_of(account.holdings, isAbove) ||
      std::ranges::any_of(scene.calendar.plannedIn(account), plansAbove))
    return account.limit;
  if (!task.limitAtStart) return std::nullopt;
  Quota higher = *account.limit;
  higher.amount.raiseTo(higher.countedOf(*task.limitAtStart));
  return higher;
}

// No amount is above zero if the limit has room.
Resources excessOverLimit(const Scene& scene, const Task& task, const Resources& wanted) {
  const std::optional<Quota> limit = limitFor(scene, task);
  if (!limit) return {};
  Resources total = task.account().held() + wanted;
  forEachPlanAhead(scene, task, [&](const Task& other) { total += other.total; });
  return limit->excessOf(total);
}

// What is left of the excess once the work that the task may displace is gone.
Resources lastingExcess(const Scene& scene, const Task& task) {
  Resources excess = excessOverLimit(scene, task, task.total);
  if (excess.fitsIn({}) || !mayDisplace(scene, task)) return excess;
  for (const Holding& holding : task.account().holdings) {
    if (task.tier().preempts(*holding.tier)) excess -= holding.held;
  }
  return excess;
}

}  // namespace

Resources aboveFloor(const Account& account, int priority) {
  Resources staying;
  for (const Holding& holding : account.holdings) {
    if (holding.tier->spec.priority >= priority) staying += holding.held - holding.leaving;
  }
  return account.floor.value_or(Quota{}).excessOf(staying);
}

bool staysWithinFloor(const Scene& scene, const Task& task) {
  const Account& account = task.account();
  if (!account.floor) return false;
  Resources coming = task.total;
  for (const Task* other : scene.calendar.plannedIn(account)) {
    // A frozen task counts, or the account would have this right only between a freeze and its thaw.
    const bool counts = other->frozen() || scene.calendar.planOf(*other)->footing.withinFloor;
    if (other != &task && counts && other->priority() >= task.priority()) coming += other->total;
  }
  return (aboveFloor(account, task.priority()) + account.floor->countedOf(coming)).fitsIn({});
}

bool limitHasRoom(const Scene& scene, const Task& task, const Resources& wanted) {
  return !task.account().limit || excessOverLimit(scene, task, wanted).fitsIn({});
}

bool limitCanHaveRoom(const Scene& scene, const Task& task) {
  return !task.account().limit || lastingExcess(scene, task).fitsIn({});
}

Time limitAllowsAt(const Scene& scene, const Task& task) {
  Resources excess = lastingExcess(scene, task);
  if (excess.fitsIn({})) return scene.now();
  const bool displaces = mayDisplace(scene, task);
  std::multimap<Time, const Task*> endings;
  forEachPlanAhead(scene, task,
                   [&](const Task& other) { endings.emplace(scene.calendar.planOf(other)->end, &other); });
  for (const Task* other : task.account().active) {
    if (other->holdsCpus && !(displaces && task.tier().preempts(other->tier())))
      endings.emplace(scene.now() + other->remainingAt(scene.now()), other);
  }
  for (const auto& [end, other] : endings) {
    excess -= other->total;
    if (excess.fitsIn({})) return std::max(end, scene.now() + Duration{1});
  }
  return kNever;
}

Resources shortfallUnderLimit(const Scene& scene, const Task& task, Time at) {
  Resources excess = excessOverLimit(scene, task, task.total);
  if (excess.fitsIn({})) return {};
  forEachPlanAhead(scene, task, [&](const Task& other) {
    if (scene.calendar.planOf(other)->end <= at) excess -= other.total;
  });
  for (const Task* other : task.account().active) {
    const bool isGoneByThen = !other->running() || scene.now() + other->remainingAt(scene.now()) <= at;
    if (other->holdsCpus && isGoneByThen) excess -= other->total;
  }
  return excess.raiseTo({});
}

Duration firstStretchOf(const Task& task, Time now) {
  return std::min<Duration>(std::chrono::hours{1}, task.waiting() ? task.job->limit : task.remainingAt(now));
}

bool mayDisplace(const Scene& scene, const Task& task) {
  const Account& account = task.account();
  if (!account.spec.budget || task.tier().spec.usageFactor == 0 || task.victimsToldAt) return true;
  const Duration stretch = firstStretchOf(task, scene.now());
  const auto costOf = [&](const Task& each) {
    return chargeFor(each.tier(), each.total) * seconds(std::min(stretch, firstStretchOf(each, scene.now())));
  };
  double left = account.budget() - account.used - costOf(task);
  for (const Task* other : scene.calendar.plannedIn(account)) {
    if (other != &task && (other->victimsToldAt || scene.calendar.planOf(*other)->claim))
      left -= costOf(*other);
  }
  if (left >= account.rate * seconds(stretch)) return true;
  for (const Task* other : account.active) left -= other->running() ? costOf(*other) : 0;
  return left >= 0;
}

}  // namespace giveway::scheduler
