#include "operator/scheduler/admission.hpp"

#include <fmt/format.h>

#include "operator/scheduler/accounts.hpp"
#include "operator/scheduler/dependencies.hpp"
#include "operator/scheduler/groups.hpp"
#include "operator/scheduler/lifecycle.hpp"
#include "operator/scheduler/queue.hpp"

namespace giveway::scheduler {
namespace {

using Finding = std::optional<Obstacle>;

template <class... Arguments>
Finding because(const char* why, fmt::format_string<Arguments...> sentence, Arguments&&... arguments) {
  return Obstacle{why, fmt::format(sentence, std::forward<Arguments>(arguments)...)};
}

bool isFor(const Finding& finding, const char* why) { return finding && finding->reason == why; }

Time latestStartOf(const State& state, const Job& job) {
  const auto found = state.reservations.find(job.spec.reservation);
  if (found == state.reservations.end() || !found->second.end) return kNever;
  return *found->second.end - job.spec.timeMin.value_or(job.limit) - job.tier->spec.overtime;
}

Tier* tierFor(State& state, const Job& job) {
  if (!job.spec.tier.empty())
    return state.tiers.contains(job.spec.tier) ? &state.tiers[job.spec.tier] : nullptr;
  if (job.status.startTime) return &state.tierNamed(job.status.tier);
  Tier* lowest = nullptr;
  for (auto& [name, tier] : state.tiers) {
    if (tier.exists && tier.spec.isDefault &&
        (lowest == nullptr || tier.spec.priority < lowest->spec.priority))
      lowest = &tier;
  }
  return lowest;
}

// A job whose tasks have processes stays with the tier and the account that they are counted in.
void bind(State& state, Job& job) {
  job.group = &groupFor(state, job.spec);

  if (std::ranges::any_of(job.tasks, [](const auto& entry) { return !entry.second.waiting(); })) return;
  Tier* tier = tierFor(state, job);
  const auto member = state.accountOfNamespace.find(job.metadata.space);
  Account* account = member == state.accountOfNamespace.end() ? nullptr : member->second;
  if (tier != job.tier || account != job.account) {
    for (auto& [ordinal, task] : job.tasks) dequeue(state, task);
  }
  job.tier = tier;
  job.account = account;
  job.status.tier = tier != nullptr ? tier->name : job.spec.tier;
}

Finding checkStanding(const State& state, const Job& job) {
  if (job.tier == nullptr || !job.tier->exists) {
    if (job.status.tier.empty())
      return because(reason::kUnknownTier, "It names no tier, and no JobTier is the default.");
    return because(reason::kUnknownTier, "There is no JobTier named {}.", job.status.tier);
  }
  const auto member = state.accountOfNamespace.find(job.metadata.space);
  if (member == state.accountOfNamespace.end() || member->second != job.account) {
    return because(reason::kNoAccount, "No Account has the namespace {} among its members.",
                   job.metadata.space);
  }
  if (!job.spec.account.empty() && job.spec.account != job.account->name) {
    return because(reason::kNoAccount, "It names the account {}, but its namespace belongs to {}.",
                   job.spec.account, job.account->name);
  }
  const auto& tiers = job.account->spec.tiers;
  if (tiers && std::ranges::find(*tiers, job.tier->name) == tiers->end()) {
    return because(reason::kTierNotAllowed, "Account {} may not use the tier {}; it may use: {}.",
                   job.account->name, job.tier->name, fmt::join(*tiers, ", "));
  }
  return std::nullopt;
}

Finding checkTimeLimit(Job& job) {
  const auto limit = limitOf(job);
  if (!limit) {
    return because(reason::kTimeLimitTooLong, "It asks for {}, but the tier {} allows at most {}.",
                   formatDuration(job.spec.timeMin.value_or(job.spec.timeLimit.value_or(Duration{}))),
                   job.tier->name, formatDuration(*job.tier->spec.maxTimeLimit));
  }
  job.limit = *limit;
  if (job.spec.timeMin > job.limit) {
    return because(reason::kInvalidSpec, "spec.timeMin is {}, more than its time limit of {}.",
                   formatDuration(*job.spec.timeMin), formatDuration(job.limit));
  }
  return std::nullopt;
}

Finding checkAccountLimit(const Job& job) {
  const auto& most = job.account->spec.limit;
  if (most && job.leastCpus > most->cpus) {
    return because(reason::kAccountLimit, "It needs {}, but account {} may run at most {} at once.",
                   countOf(job.leastCpus, "CPU"), job.account->name, most->cpus);
  }
  return std::nullopt;
}

// A reservation that has yet to begin only defers the job.
Finding checkReservation(const State& state, const Job& job) {
  const std::string& name = job.spec.reservation;
  if (name.empty()) return std::nullopt;
  const auto found = state.reservations.find(name);
  if (found == state.reservations.end())
    return because(reason::kReservation, "There is no Reservation named {}.", name);
  const api::ReservationSpec& spec = found->second;
  if (std::ranges::find(spec.accounts, job.account->name) == spec.accounts.end())
    return because(reason::kReservation, "Account {} may not use reservation {}.", job.account->name, name);
  if (spec.end.value_or(kNever) <= state.now())
    return because(reason::kReservation, "Reservation {} has ended.", name);
  const Time latestStart = latestStartOf(state, job);
  if (earliestStartOf(state, job) > latestStart) {
    return because(reason::kReservation,
                   "It cannot have its {} before reservation {} ends at {}; lower spec.timeLimit.",
                   formatDuration(job.spec.timeMin.value_or(job.limit)), name, formatTime(*spec.end));
  }
  return std::nullopt;
}

Finding checkStartTime(const State& state, const Job& job) {
  const Time start = earliestStartOf(state, job);
  if (start <= state.now()) return std::nullopt;
  if (start == job.spec.notBefore)
    return because(reason::kBeginTime, "It does not start before {}.", formatTime(start));
  return because(reason::kBeginTime, "It does not start before reservation {} begins at {}.",
                 job.spec.reservation, formatTime(start));
}

// A held job comes last, so that it has a forecast exactly when nothing else is in its way.
Finding findObstacle(State& state, Job& job) {
  Finding dependency = checkDependencies(state, job);
  if (isFor(dependency, reason::kDependencyNeverSatisfied)) return dependency;
  if (auto found = checkStanding(state, job)) return found;
  if (auto found = checkTimeLimit(job)) return found;
  if (auto found = checkReservation(state, job)) return found;
  // Or a node that comes and goes would change the status of every job in a chain, again and again.
  if (auto found = checkSize(state, job))
    return dependency && isFor(found, reason::kNodesUnavailable) ? dependency : found;
  steerClear(state, job);
  const Resources least = leastOf(state, job);
  job.leastCpus = least.cpus;
  if (job.shape.exclusive && !job.status.startTime && std::exchange(job.status.resources, least) != least)
    state.changed.insert(job.id);
  if (auto found = checkAccountLimit(job)) return found;
  if (dependency) return dependency;
  if (job.spec.hold) return because(reason::kHeld, "Held; set spec.hold to false to release it.");
  if (outOfBudget(job)) return Obstacle{reason::kBudgetExhausted, budgetMessage(*job.account)};
  if (job.spec.suspend)
    return because(reason::kSuspendedByUser, "It does not start while spec.suspend is true.");
  return checkStartTime(state, job);
}

void requeueTasks(State& state, Job& job) {
  for (auto entry = job.tasks.begin(); entry != job.tasks.end();) {
    Task& task = entry->second;
    const bool keepsPlan = task.plan && !job.obstacle;
    if (task.waiting()) task.cpus = job.leastCpus;
    if (!task.waiting() || keepsPlan) {
      ++entry;
      continue;
    }
    dequeue(state, task);
    if (task.record.attempt == 0) {
      job.nextOrdinal = std::min(job.nextOrdinal, entry->first);
      entry = job.tasks.erase(entry);
      continue;
    }
    if (!job.obstacle) enqueue(state, task);
    ++entry;
  }
  feed(state, job);
}

}  // namespace

void admit(State& state, Job& job) {
  if (job.finished()) return;
  if (job.spec.cancel) return cancelJob(state, job);
  bind(state, job);
  Finding obstacle = findObstacle(state, job);
  try {
    cancelTasks(state, job);
  } catch (const InputError& error) {
    obstacle = {reason::kInvalidSpec, fmt::format("spec.array.cancelled: {}.", error.what())};
  }
  if (job.finished()) return;
  if (isFor(obstacle, reason::kDependencyNeverSatisfied)) {
    return finishJob(state, job, {api::Phase::Failed, obstacle->reason, obstacle->message});
  }
  if (obstacle != job.obstacle) state.changed.insert(job.id);
  job.obstacle = std::move(obstacle);
  if (isFor(job.obstacle, reason::kBeginTime)) state.deferred.emplace(earliestStartOf(state, job), job.id);
  if (!job.obstacle && latestStartOf(state, job) < kNever)
    state.deferred.emplace(latestStartOf(state, job) + Duration{1}, job.id);
  if (isFor(job.obstacle, reason::kHeld)) {
    state.held.insert(job.id);
  } else {
    state.held.erase(job.id);
  }
  requeueTasks(state, job);
}

Time earliestStartOf(const State& state, const Job& job) {
  const auto found = state.reservations.find(job.spec.reservation);
  const Time opens = found == state.reservations.end() ? Time{} : found->second.start.value_or(Time{});
  return std::max({state.now(), job.spec.notBefore.value_or(Time{}), opens});
}

Time admitDeferred(State& state) {
  while (!state.deferred.empty() && state.deferred.begin()->first <= state.now())
    state.toAdmit.insert(state.deferred.extract(state.deferred.begin()).value().second);
  return state.deferred.empty() ? kNever : state.deferred.begin()->first;
}

std::optional<Duration> limitOf(const Job& job) {
  const api::TierSpec& tier = job.tier->spec;
  const Duration wanted =
      job.spec.timeLimit.value_or(std::max(tier.defaultTimeLimit, job.spec.timeMin.value_or(Duration{})));
  if (!tier.maxTimeLimit || wanted <= *tier.maxTimeLimit) return wanted;
  const Duration least = job.spec.timeMin.value_or(job.spec.timeLimit.value_or(Duration{}));
  return least <= *tier.maxTimeLimit ? tier.maxTimeLimit : std::nullopt;
}

api::Owner ownerOf(const Job& job) {
  const Account& account = *job.account;
  const api::Member& member =
      *std::ranges::find(account.spec.members, job.metadata.space, &api::Member::space);
  return {account.name, account.uid, member.uid, member.gid, member.groups, member.home};
}

}  // namespace giveway::scheduler
