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

Resources excessOverLimit(const Scene& scene, const Task& task, const Resources& wanted) {
  Resources total = task.account().held() + wanted;
  forEachPlanAhead(scene, task, [&](const Task& other) { total += other.total; });
  return task.account().limit->excessOf(total);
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

Time limitAllowsAt(const Scene& scene, const Task& task, const Resources& wanted) {
  if (limitHasRoom(scene, task, wanted)) return scene.now();
  std::multimap<Time, const Task*> endings;
  forEachPlanAhead(scene, task,
                   [&](const Task& other) { endings.emplace(scene.calendar.planOf(other)->end, &other); });
  for (const Task* other : task.account().active) {
    if (other->holdsCpus) endings.emplace(scene.now() + other->remainingAt(scene.now()), other);
  }
  Resources excess = excessOverLimit(scene, task, wanted);
  for (const auto& [end, other] : endings) {
    excess -= other->total;
    if (excess.fitsIn({})) return std::max(end, scene.now() + Duration{1});
  }
  return kNever;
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
