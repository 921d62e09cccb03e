#include "operator/scheduler/model/accounts.hpp"

#include <cmath>
#include <numbers>

namespace giveway::scheduler {
namespace {

// A running job counts as if it had already run this long, so that accounts alternate on an empty cluster.
constexpr Duration kLookAhead = std::chrono::hours{1};
// Sums of doubles must not leave a budget unspent by a rounding error.
constexpr double kNegligibleCpuSeconds = 1e-4;

std::optional<Quota> quotaOf(const std::optional<api::CpuCount>& count) {
  return count ? std::optional(Quota{{.cpus = count->cpus}}) : std::nullopt;
}

// In UTC: the period that holds `time`, or one that many after it.
Time startOfPeriod(api::Period period, Time time, int later = 0) {
  using namespace std::chrono;
  const int length = period == api::Period::Month ? 1 : period == api::Period::Quarter ? 3 : 12;
  const year_month_day date{floor<days>(time)};
  const int first = static_cast<int>(static_cast<unsigned>(date.month()) - 1) / length * length;
  return sys_days{(date.year() / January + months{first + later * length}) / 1};
}

std::optional<api::Period> periodOf(const api::AccountSpec& spec) {
  return spec.budget ? spec.budget->period : std::nullopt;
}

}  // namespace

Resources Account::held() const {
  Resources total;
  for (const Holding& holding : holdings) total += holding.held;
  return total;
}

double Accounts::fairShare(const Account& account, double moreCpuSeconds) const {
  const double usage = countedUsage(account) + moreCpuSeconds;
  if (account.spec.shares <= 0) return 0;
  if (usage <= 0) return 1;
  const double usageShare = usage / std::max(totalUsage_ + moreCpuSeconds, usage);
  return std::exp2(-usageShare * totalShares_ / account.spec.shares);
}

Time Accounts::nextExhaustion(Time now) const {
  Time next = kNever;
  for (const auto& [name, account] : accounts_) {
    // With nothing to renew, there is no need to wake.
    if (const auto period = periodOf(account.spec);
        period && (account.used != account.usedBeforePeriod || account.rate > 0))
      next = std::min(next, startOfPeriod(*period, now, 1));
    if (account.exhausted || !account.spec.budget || account.rate <= 0) continue;
    const double left = (account.budget() - account.used - kNegligibleCpuSeconds) / account.rate;
    if (left >= seconds(kNever - now)) continue;
    next = std::min(next, now + Duration{std::max<std::int64_t>(std::llround(std::ceil(left * 1000)), 1)});
  }
  return next;
}

const Account& Accounts::named(const std::string& name) {
  return accounts_.try_emplace(name, Account{.name = name}).first->second;
}

bool Accounts::set(const api::Account& object, Time now) {
  Account& account = accounts_.at(named(object.metadata.name).name);
  const bool isNew = !account.exists || account.uid != object.metadata.uid;
  if (!isNew && account.spec == object.spec) return false;
  if (isNew) {
    const Duration age = std::max(now - object.status.usageTime.value_or(now), Duration{});
    account.uid = object.metadata.uid;
    account.seniority = object.metadata.seniority();
    account.used = object.status.usedCpuSeconds;
    account.periodStart = object.status.periodStart;
    account.usedBeforePeriod = object.status.cpuSecondsBeforePeriod;
    account.decayed = object.status.decayedCpuSeconds * std::exp2(-seconds(age) / seconds(halfLife_));
  }
  for (const api::Correction& correction : object.spec.corrections) {
    if (std::ranges::count(object.status.corrections, correction.name, &api::AppliedCorrection::name) == 0 &&
        (isNew || std::ranges::count(account.spec.corrections, correction.name, &api::Correction::name) == 0))
      correctUsage(account.name, correction.appliedTo(account.used));
  }
  if (!periodOf(object.spec))
    std::tie(account.periodStart, account.usedBeforePeriod) = std::pair(std::nullopt, 0);
  // Only an administrator or a new period ends exhaustion: a node's report must not thaw jobs for a moment.
  if (isNew || account.spec.budget != object.spec.budget ||
      account.spec.corrections != object.spec.corrections)
    account.exhausted = false;
  account.spec = object.spec;
  account.limit = quotaOf(object.spec.limit);
  account.floor = quotaOf(object.spec.floor);
  account.exists = true;
  roster_.reset();
  users_.reset();
  addUp();
  return true;
}

void Accounts::remove(const std::string& name) {
  Account& account = accounts_.at(named(name).name);
  account.exists = account.exhausted = false;
  account.spec = {};
  account.limit = account.floor = std::nullopt;
  roster_.reset();
  users_.reset();
  addUp();
}

void Accounts::setOwnNodes(const std::map<std::string, std::vector<NodeIndex>>& nodesByAccount) {
  for (auto& [name, account] : accounts_) account.ownNodes.clear();
  for (const auto& [name, nodes] : nodesByAccount) accounts_.at(named(name).name).ownNodes = nodes;
}

void Accounts::count(const Task& task, int sign) {
  Account& account = accounts_.at(task.account().name);
  sign > 0 ? void(account.active.insert(&task)) : void(account.active.erase(&task));
  if (!task.holdsCpus) return;
  auto holding = std::ranges::find(account.holdings, &task.tier(), &Holding::tier);
  if (holding == account.holdings.end()) holding = account.holdings.insert(holding, {&task.tier()});
  holding->held += task.total * sign;
  if (!task.running()) holding->leaving += task.total * sign;

  const double before = countedUsage(account);
  account.rate = 0;
  for (const Holding& each : account.holdings) account.rate += chargeFor(*each.tier, each.held);
  if (account.exists) totalUsage_ += countedUsage(account) - before;
}

void Accounts::accrue(Duration elapsed) {
  const double meanLife = seconds(halfLife_) / std::numbers::ln2;
  const double faded = -std::expm1(-seconds(elapsed) / meanLife);
  for (auto& [name, account] : accounts_) {
    account.used += account.rate * seconds(elapsed);
    account.decayed += (account.rate * meanLife - account.decayed) * faded;
  }
  addUp();
}

void Accounts::correctUsage(const std::string& name, double usedCpuSeconds) {
  Account& account = accounts_.at(named(name).name);
  account.decayed = std::max(account.decayed + usedCpuSeconds - account.used, 0.0);
  account.used = usedCpuSeconds;
  addUp();
}

bool Accounts::exhaustBudgets() {
  bool any = false;
  for (auto& [name, account] : accounts_) {
    if (account.exhausted || account.used + kNegligibleCpuSeconds < account.budget()) continue;
    account.exhausted = any = true;
  }
  return any;
}

// A first period counts from now, since what the account used before has no dates here.
bool Accounts::renewBudgets(Time now) {
  bool any = false;
  for (auto& [name, account] : accounts_) {
    const std::optional<api::Period> period = periodOf(account.spec);
    if (!period || (account.periodStart && now < startOfPeriod(*period, *account.periodStart, 1))) continue;
    account.periodStart = startOfPeriod(*period, now);
    account.usedBeforePeriod = account.used;
    account.exhausted = false;
    any = true;
  }
  return any;
}

double Accounts::countedUsage(const Account& account) const {
  return account.decayed + account.rate * seconds(std::min(kLookAhead, halfLife_));
}

void Accounts::addUp() {
  totalUsage_ = totalShares_ = 0;
  for (const auto& [name, account] : accounts_) {
    if (!account.exists) continue;
    totalUsage_ += countedUsage(account);
    totalShares_ += account.spec.shares;
  }
}

}  // namespace giveway::scheduler
