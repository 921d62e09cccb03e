#include "operator/scheduler/accounts.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <numbers>

namespace giveway::scheduler {
namespace {

// A running job counts as if it had already run this long, so that accounts alternate on an empty cluster.
constexpr Duration kLookAhead = std::chrono::hours{1};

double countedUsage(const State& state, const Account& account) {
  return account.decayed + account.rate * seconds(std::min(kLookAhead, state.settings.halfLife));
}

}  // namespace

void accrue(State& state, Duration elapsed) {
  const double meanLife = seconds(state.settings.halfLife) / std::numbers::ln2;
  const double faded = -std::expm1(-seconds(elapsed) / meanLife);
  for (auto& [name, account] : state.accounts) {
    account.used += account.rate * seconds(elapsed);
    account.decayed += (account.rate * meanLife - account.decayed) * faded;
  }
  refreshTotals(state);
}

void refreshRate(State& state, Account& account) {
  const double before = countedUsage(state, account);
  account.rate = 0;
  for (const auto& [name, tier] : state.tiers) {
    const auto held = account.heldCpus.find(&tier);
    if (held != account.heldCpus.end())
      account.rate += static_cast<double>(held->second) * tier.spec.usageFactor;
  }
  if (account.exists) state.totalUsage += countedUsage(state, account) - before;
}

void refreshTotals(State& state) {
  state.totalUsage = state.totalShares = 0;
  for (const auto& [name, account] : state.accounts) {
    if (!account.exists) continue;
    state.totalUsage += countedUsage(state, account);
    state.totalShares += account.spec.shares;
  }
}

double fairShare(const State& state, const Account& account, double moreCpuSeconds) {
  const double usage = countedUsage(state, account) + moreCpuSeconds;
  if (account.spec.shares <= 0) return 0;
  if (usage <= 0) return 1;
  const double usageShare = usage / std::max(state.totalUsage + moreCpuSeconds, usage);
  return std::exp2(-usageShare * state.totalShares / account.spec.shares);
}

QueueRank queueRank(const State& state, const Task& task) {
  // A half-life of waiting outweighs any difference in fair share, so that nobody waits for ever.
  const double age = seconds(state.now() - task.submitted) / seconds(state.settings.halfLife);
  return {-(fairShare(state, task.account()) + age), task.submitted, task.id};
}

std::int64_t cpusAboveFloor(const Account& account, int priority) {
  std::int64_t cpus = -account.spec.floor.value_or(api::CpuCount{}).cpus;
  for (const auto& [tier, held] : account.heldCpus) {
    if (tier->spec.priority >= priority) cpus += held;
  }
  for (const auto& [tier, leaving] : account.leavingCpus) {
    if (tier->spec.priority >= priority) cpus -= leaving;
  }
  return cpus;
}

bool staysWithinFloor(const Task& task) {
  const Account& account = task.account();
  if (!account.spec.floor) return false;
  std::int64_t above = cpusAboveFloor(account, task.priority()) + task.cpus;
  for (const Task* other : account.planned) {
    // A frozen task will be back, and a right that came and went with it could displace others for ever.
    const bool counts = other->withinFloor || other->frozen();
    if (other != &task && counts && other->priority() >= task.priority()) above += other->cpus;
  }
  return above <= 0;
}

Time limitAllowsAt(const State& state, const Task& task, std::int64_t cpus) {
  const Account& account = task.account();
  if (!account.spec.limit) return state.now();
  std::int64_t excess = cpus - account.spec.limit->cpus;
  std::vector<std::pair<Time, std::int64_t>> endings;
  for (const Task* other : account.planned) {
    const bool ahead = other->priority() > task.priority() ||
                       (other->priority() == task.priority() && (!task.plan || OlderFirst{}(other, &task)));
    if (other == &task || !ahead) continue;
    excess += other->cpus;
    endings.emplace_back(other->plan->end, other->cpus);
  }
  for (const auto& [tier, held] : account.heldCpus) excess += held;
  if (excess <= 0) return state.now();

  for (const Task* other : account.active) {
    if (other->holdsCpus) endings.emplace_back(state.now() + other->remainingAt(state.now()), other->cpus);
  }
  std::ranges::sort(endings);
  for (const auto& [end, freed] : endings) {
    excess -= freed;
    if (excess <= 0) return std::max(end, state.now() + Duration{1});
  }
  return kNever;
}

std::string limitMessage(const Account& account) {
  return fmt::format("Account {} may run at most {} at once.", account.name,
                     countOf(account.spec.limit->cpus, "CPU"));
}

double budgetOf(const Account& account) {
  return account.spec.budget ? seconds(account.spec.budget->cpuTime)
                             : std::numeric_limits<double>::infinity();
}

bool outOfBudget(const Job& job) { return job.account->exhausted && job.tier->spec.usageFactor > 0; }

std::string budgetMessage(const Account& account) {
  return fmt::format("Account {} has used its budget of {} of CPU time; raising it lets this job go on.",
                     account.name, formatDuration(account.spec.budget.value_or(api::Budget{}).cpuTime));
}

}  // namespace giveway::scheduler
