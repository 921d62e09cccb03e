#include "operator/scheduler/policy/quotas.hpp"

namespace giveway::scheduler {
namespace {

// A running task goes on when its account's limit is lowered, and so does a frozen one: it thaws under the
// limit that it started with. But not while it has given way to its own account, which would only freeze it
// again.
std::optional<Quota> limitFor(const Scene& scene, const Task& task) {
  const Account& account = task.account();
  if (!account.limit || !task.frozen()) return account.limit;
  for (const JobId id : task.displacedBy) {
    const Job* job = scene.model.jobs().withTask(id);
    const bool isOwn = job != nullptr && job->account == &account;
    if (isOwn && job->tasks.contains(static_cast<int>(number(id) - number(job->id)))) return account.limit;
  }
  if (!task.limitAtStart) return std::nullopt;
  Quota higher = *account.limit;
  higher.amount.raiseTo(higher.countedOf(*task.limitAtStart));
  return higher;
}

// The account's plans that the task must leave room for: those of higher tiers, and in its own tier those
// that are older or that end before its own plan begins.
template <class Visit>
void forEachPlanAhead(const Scene& scene, const Task& task, Visit visit) {
  const Plan* own = scene.calendar.planOf(task);
  for (const Task* other : scene.calendar.plannedIn(task.account())) {
    const Plan& plan = *scene.calendar.planOf(*other);
    const bool isFirst =
        own == nullptr || OlderFirst{}(other, &task) || (!own->claim && plan.end <= own->start);
    const bool isAhead =
        other->priority() > task.priority() || (other->priority() == task.priority() && isFirst);
    // A plan that waits for this frozen task to end cannot also hold it up.
    const bool awaitsIt = task.frozen() && !plan.claim && plan.start >= scene.calendar.keptUntil(task);
    if (other != &task && isAhead && !awaitsIt) visit(*other, plan);
  }
}

// What the task and the plans that its run from `start` would overlap need of the limit.
Resources wantedFrom(const Scene& scene, const Task& task, Resources wanted, Time start) {
  const Duration length = task.fullLength(scene.now());
  forEachPlanAhead(scene, task, [&](const Task& other, const Plan& plan) {
    if (plan.claim ? start == scene.now() || start < plan.end
                   : plan.start < start + length && start < plan.end)
      wanted += other.total;
  });
  return wanted;
}

bool yieldsTo(const Tier& tier, const Task& task, bool displaces) {
  return displaces && task.tier().preempts(tier);
}

Resources heldAgainst(const Task& task, bool displaces) {
  Resources held;
  for (const Holding& holding : task.account().holdings) {
    if (!yieldsTo(*holding.tier, task, displaces)) held += holding.held;
  }
  return held;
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
  const std::optional<Quota> limit = limitFor(scene, task);
  return !limit || limit->covers(task.account().held() + wantedFrom(scene, task, wanted, scene.now()));
}

bool limitCanHaveRoom(const Scene& scene, const Task& task) {
  const std::optional<Quota> limit = limitFor(scene, task);
  return !limit || limit->covers(heldAgainst(task, mayDisplace(scene, task)) +
                                 wantedFrom(scene, task, task.total, scene.now()));
}

Time limitAllowsAt(const Scene& scene, const Task& task) {
  if (limitCanHaveRoom(scene, task)) return scene.now();
  const bool displaces = mayDisplace(scene, task);
  std::map<Time, Resources> freed;
  forEachPlanAhead(scene, task, [&](const Task& /*other*/, const Plan& plan) {
    freed.try_emplace(std::max(plan.end, scene.now() + Duration{1}));
  });
  for (const Task* other : task.account().active) {
    if (other->holdsCpus && !yieldsTo(other->tier(), task, displaces))
      freed[scene.now() + other->remainingAt(scene.now())] += other->total;
  }
  const Quota limit = *limitFor(scene, task);
  Resources held = heldAgainst(task, displaces);
  for (const auto& [time, amount] : freed) {
    held -= amount;
    if (limit.covers(held + wantedFrom(scene, task, task.total, time))) return time;
  }
  return kNever;
}

Resources shortfallUnderLimit(const Scene& scene, const Task& task, Time at) {
  const std::optional<Quota> limit = limitFor(scene, task);
  if (!limit) return {};
  Resources total = wantedFrom(scene, task, task.total, at);
  if (limit->covers(task.account().held() + total)) return {};
  for (const Task* other : task.account().active) {
    if (other->running() && scene.now() + other->remainingAt(scene.now()) > at) total += other->total;
  }
  return limit->excessOf(total).raiseTo({});
}

Duration firstStretchOf(const Task& task, Time now) {
  return std::min<Duration>(std::chrono::hours{1}, task.waiting() ? task.limitLeft() : task.remainingAt(now));
}

bool mayDisplace(const Scene& scene, const Task& task) {
  const Account& account = task.account();
  if (!account.spec.budget || task.tier().spec.usageFactor == 0) return true;
  if (task.victimsToldAt) return true;  // to give up now would waste the victims that it has told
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
