#include "operator/scheduler/policy/quotas.hpp"

#include "operator/scheduler/policy/ways.hpp"

namespace giveway::scheduler {
namespace {

// A running task goes on when a limit is lowered, and so does a frozen one: it thaws under the limit that it
// started with. But not while it has given way to a job under that same limit, which would only freeze it
// again.
std::optional<Quota> limitFor(const Scene& scene, const Task& task, const Holder& holder) {
  if (!holder.limit || !task.frozen()) return holder.limit;
  for (const JobId id : task.displacedBy) {
    const Job* job = scene.model.jobs().withTask(id);
    if (job == nullptr || !holder.covers(*job)) continue;
    const auto other = job->tasks.find(static_cast<int>(number(id) - number(job->id)));
    if (other != job->tasks.end() && !other->second.record.parkedSince) return holder.limit;
  }
  for (const auto& [then, limit] : task.limitsAtStart) {
    if (then == &holder)
      return Quota{holder.limit->most.raisedTo(limit.most), holder.limit->measures & limit.measures};
  }
  return std::nullopt;
}

Amounts askedBy(const Task& task, const Holder& holder, const Resources& total) {
  const Amounts amount = holder.amountOf(*task.job, total);
  return task.frozen() ? amount - holder.keptOf(amount) : amount;
}

// One limit, as one task sees it.
class LimitView {
 public:
  LimitView(const Scene& scene, const Task& task, const Holder& holder, const Quota& limit)
      : scene_(scene), task_(task), holder_(holder), limit_(limit) {}

  // How far the limit would be exceeded, if `held` were held when the task started.
  Amounts excessWith(Amounts held, Time start, const Resources& wanted) const {
    const Duration length = task_.fullLength(scene_.now());
    forEachPlanAhead([&](const Task& other, const Plan& plan) {
      if (plan.claim ? start == scene_.now() || start < plan.end
                     : plan.start < start + length && start < plan.end)
        held += askedBy(other, holder_, totalUnder(other, plan));
    });
    const Amounts asked = askedBy(task_, holder_, wanted);
    return limit_.excessOf(held + asked, asked);
  }

  // What is held, and would not give way to the task.
  Amounts heldAgainst(bool displaces) const {
    Amounts held;
    for (const Holding& holding : holder_.holdings)
      held += stayingOf(holding.held + holding.kept, *holding.tier, displaces);
    return held;
  }

  Time allowsAt(bool displaces) const {
    const Time now = scene_.now();
    Amounts held = heldAgainst(displaces);
    if (excessWith(held, now, task_.total) == Amounts{}) return now;
    std::map<Time, Amounts> freed;
    forEachPlanAhead([&](const Task& /*other*/, const Plan& plan) {
      freed.try_emplace(std::max(plan.end, now + Duration{1}));
    });
    for (const Task* other : holder_.active) {
      const Amounts amount = stayingOf(heldBy(*other), other->tier(), displaces);
      const Time keptUntil =
          other->frozen() ? scene_.calendar.keptUntil(*other) : now + other->remainingAt(now);
      if (amount == Amounts{}) continue;
      freed[now + other->remainingAt(now)] += amount - holder_.keptOf(amount);
      if (keptUntil < kNever) freed[std::max(keptUntil, now + Duration{1})] += holder_.keptOf(amount);
    }
    for (const auto& [time, amount] : freed) {
      held -= amount;
      if (excessWith(held, time, task_.total) == Amounts{}) return time;
    }
    return kNever;
  }

  Amounts shortfallAt(Time at) const {
    if (excessWith(holder_.held(), at, task_.total) == Amounts{}) return {};
    Amounts held;
    for (const Task* other : holder_.active) {
      if (other->running() && scene_.now() + other->remainingAt(scene_.now()) > at) held += heldBy(*other);
      if (other->frozen() && !other->record.dumping && scene_.calendar.keptUntil(*other) > at)
        held += holder_.keptOf(heldBy(*other));
    }
    return excessWith(held, at, task_.total);
  }

 private:
  Amounts heldBy(const Task& other) const {
    const Amounts amount = holder_.amountOf(*other.job, other.total);
    return other.holdsCpus ? amount : holder_.keptOf(amount);
  }

  Amounts stayingOf(const Amounts& amount, const Tier& tier, bool displaces) const {
    if (!displaces || !task_.tier().preempts(tier)) return amount;
    const bool onlyFreezes = wayOf(tier).keepsProcesses() && tier.spec.fallback == api::Fallback::Wait;
    return onlyFreezes ? holder_.keptOf(amount) : Amounts{};
  }

  // The holder's plans that the task must leave room for: those of higher tiers, and in its own tier those
  // that are older or that end before its own plan begins.
  template <class Visit>
  void forEachPlanAhead(Visit visit) const {
    const Plan* own = scene_.calendar.planOf(task_);
    for (const Task* other : scene_.calendar.plannedIn(holder_)) {
      const Plan& plan = *scene_.calendar.planOf(*other);
      const bool isFirst =
          own == nullptr || OlderFirst{}(other, &task_) || (!own->claim && plan.end <= own->start);
      const bool isAhead =
          other->priority() > task_.priority() || (other->priority() == task_.priority() && isFirst);
      // A plan that waits for this frozen task to end cannot also hold it up.
      const bool awaitsIt = task_.frozen() && !plan.claim && plan.start >= scene_.calendar.keptUntil(task_);
      if (other != &task_ && isAhead && !awaitsIt) visit(*other, plan);
    }
  }

  const Scene& scene_;
  const Task& task_;
  const Holder& holder_;
  Quota limit_;
};

template <class Visit>
void forEachLimit(const Scene& scene, const Task& task, const Visit& visit) {
  forEachHolder(*task.job, [&](const Holder& holder) {
    if (const auto limit = limitFor(scene, task, holder))
      visit(holder, LimitView(scene, task, holder, *limit));
  });
}

bool canAfford(const Scene& scene, const Task& task, const Account& account) {
  const Duration stretch = firstStretchOf(task, scene.now());
  const auto firstCostOf = [&](const Task& each) {
    return costOf(each.tier(), each.total.cpus, each.total.gpus) *
           seconds(std::min(stretch, firstStretchOf(each, scene.now())));
  };
  const auto isEnough = [&](const api::Spent& left) {
    return left.cpuSeconds >= 0 && (task.total.gpus == 0 || left.gpuSeconds >= 0);
  };
  api::Spent left = account.leftAt(scene.now()) - firstCostOf(task);
  for (const Task* other : scene.calendar.plannedIn(account)) {
    if (other != &task && (other->victimsToldAt || scene.calendar.planOf(*other)->claim))
      left = left - firstCostOf(*other);
  }
  if (isEnough(left - account.spending * seconds(stretch))) return true;
  for (const Task* other : account.active) {
    if (other->running()) left = left - firstCostOf(*other);
  }
  return isEnough(left);
}

}  // namespace

Amounts aboveFloor(const Holder& account, int priority) {
  Amounts staying;
  for (const Holding& holding : account.holdings) {
    if (holding.tier->spec.priority >= priority) staying += holding.held - holding.leaving;
  }
  const Quota floor = account.floor.value_or(Quota{});
  return (staying - floor.most).only(floor.measures);
}

const Holder& protectorOf(const Task& task, const Task& against) {
  const Holder* holder = floorHolderOf(*task.job);
  // A floor that they share loses nothing by the exchange.
  return holder != nullptr && !holder->covers(*against.job) ? *holder : *task.job->member;
}

Amounts countedByFloor(const Holder& protector, const Task& task) {
  return protector.amountOf(*task.job, task.total).only(protector.floor.value_or(Quota{}).measures);
}

bool staysWithinFloor(const Scene& scene, const Task& task) {
  const Holder* account = floorHolderOf(*task.job);
  if (account == nullptr) return false;
  Amounts coming = countedByFloor(*account, task);
  // A floor of GPUs does nothing for a job that has none.
  const Measures asked = coming.positive();
  for (const Task* other : scene.calendar.plannedIn(*account)) {
    // A frozen task counts, or the account would have this right only between a freeze and its thaw.
    const bool counts = other->frozen() || scene.calendar.planOf(*other)->footing.withinFloor;
    if (other != &task && counts && other->priority() >= task.priority())
      coming += account->amountOf(*other->job, other->total);
  }
  return asked.any() && (aboveFloor(*account, task.priority()) + coming).only(asked).fitsIn({});
}

Resources totalUnder(const Task& task, const Plan& plan) {
  if (task.frozen() || plan.shares.empty()) return task.total;
  Resources total = totalOf(plan.shares);
  total.extra = task.total.extra;  // no limit counts those
  return total;
}

bool limitHasRoom(const Scene& scene, const Task& task, const Resources& wanted) {
  bool hasRoom = true;
  forEachLimit(scene, task, [&](const Holder& holder, const LimitView& limit) {
    hasRoom = hasRoom && limit.excessWith(holder.held(), scene.now(), wanted) == Amounts{};
  });
  return hasRoom;
}

Measures lackingUnder(const Scene& scene, const Task& task, const Holder& holder) {
  const std::optional<Quota> quota = limitFor(scene, task, holder);
  if (!quota) return {};
  const LimitView limit(scene, task, holder, *quota);
  return limit.excessWith(limit.heldAgainst(mayDisplace(scene, task)), scene.now(), task.total).positive();
}

const Holder* limitInTheWay(const Scene& scene, const Task& task) {
  const Holder* found = nullptr;
  forEachHolder(*task.job, [&](const Holder& holder) {
    if (found == nullptr && holder.limit && lackingUnder(scene, task, holder).any()) found = &holder;
  });
  return found;
}

Time limitAllowsAt(const Scene& scene, const Task& task) {
  Time time = scene.now();
  forEachLimit(scene, task, [&](const Holder& /*holder*/, const LimitView& limit) {
    time = std::max(time, limit.allowsAt(mayDisplace(scene, task)));
  });
  return time;
}

Shortfalls shortfallsUnderLimits(const Scene& scene, const Task& task, Time at) {
  Shortfalls shortfalls;
  forEachLimit(scene, task, [&](const Holder& holder, const LimitView& limit) {
    if (const Amounts lacking = limit.shortfallAt(at); lacking != Amounts{})
      shortfalls.emplace_back(&holder, lacking);
  });
  return shortfalls;
}

std::optional<Cause> checkLimits(const Job& job, const Resources& total) {
  std::optional<Cause> cause;
  forEachHolder(job, [&](const Holder& holder) {
    if (cause || !holder.limit) return;
    const Amounts asked = holder.amountOf(job, total);
    const Measures lacking = holder.limit->excessOf(asked, asked).positive();
    if (lacking.any()) cause = causeFromLimit(Because::AboveAccountLimit, holder, lacking, job, total);
  });
  return cause;
}

Cause causeFromLimit(Because kind, const Holder& holder, Measures lacking, const Job& job,
                     const Resources& total) {
  std::size_t measure = 0;
  while (measure + 1 < kMeasures && !lacking[measure]) ++measure;
  Cause cause{.kind = kind,
              .count = holder.limit->most[measure],
              .account = holder.name,
              .needed = holder.amountOf(job, total)[measure],
              .measure = static_cast<Measure>(measure)};
  const bool isForEver = kind == Because::AboveAccountLimit;
  if (holder.kind == Holder::Kind::Member) {
    cause.kind = isForEver ? Because::AboveUserLimit : Because::AtUserLimit;
    for (const Account* each = job.account; each != nullptr; each = each->above()) {
      const auto set = Quota::of(each->spec.userLimit);
      if (set && set->measures[measure] && set->most[measure] <= holder.limit->most[measure])
        cause.account = each->name;
    }
  }
  if (holder.kind == Holder::Kind::License)
    cause.kind = !holder.exists ? Because::NoSuchLicense
                 : isForEver    ? Because::TooFewLicenses
                                : Because::LicensesInUse;
  return cause;
}

const Account* accountOutOfBudget(const Job& job) {
  for (const Account* account = job.account; account != nullptr && !job.tier->isFree();
       account = account->above()) {
    if (account->lacksBudgetFor(job)) return account;
  }
  return nullptr;
}

std::optional<Cause> budgetUsed(const Job& job) {
  const Account* account = accountOutOfBudget(job);
  if (account == nullptr) return std::nullopt;
  const api::Budget& budget = *account->spec.budget;
  return Cause{.kind = Because::BudgetUsed,
               .detail = account->lacksCpuTime ? "CPU" : "GPU",
               .limit = *(account->lacksCpuTime ? budget.cpuTime : budget.gpuTime),
               .account = account->name};
}

Duration firstStretchOf(const Task& task, Time now) {
  return std::min<Duration>(std::chrono::hours{1}, task.waiting() ? task.limitLeft() : task.remainingAt(now));
}

const Account* accountTooPoorToDisplace(const Scene& scene, const Task& task) {
  // To give up now would waste the victims that it has told.
  if (task.tier().isFree() || task.victimsToldAt) return nullptr;
  const Account* account = &task.account();
  while (account != nullptr && (!account->spec.budget || canAfford(scene, task, *account)))
    account = account->above();
  return account;
}

}  // namespace giveway::scheduler
