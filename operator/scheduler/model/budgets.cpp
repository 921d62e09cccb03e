// What accounts have spent of their budgets.
#include <cmath>
#include <limits>

#include "operator/scheduler/model/accounts.hpp"

namespace giveway::scheduler {
namespace {

// Sums of doubles must not leave a budget unspent by a rounding error.
constexpr double kNegligibleSeconds = 1e-4;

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

api::Spent Account::leftAt(Time now) const {
  const auto amountOf = [](const std::optional<Duration>& time) {
    return time ? seconds(*time) : std::numeric_limits<double>::infinity();
  };
  const api::Budget budget = spec.budget.value_or(api::Budget{});
  return api::Spent{amountOf(budget.cpuTime), amountOf(budget.gpuTime)} + beforePeriod - spentAt(now);
}

void Accounts::settle(Account& account) const {
  account.spent = account.spentAt(now_);
  account.settledAt = now_;
}

void Accounts::setBudget(Account& account, const api::Account& object, bool isNew) {
  const auto reopen = [](Account& each) { each.lacksCpuTime = each.lacksGpuTime = false; };
  settle(account);
  if (isNew) {
    account.spent = object.status.total();
    account.periodStart = object.status.periodStart;
    account.beforePeriod = object.status.beforePeriod();
  }
  for (const api::Correction& correction : object.spec.corrections) {
    if (std::ranges::count(object.status.corrections, correction.name, &api::AppliedCorrection::name) > 0 ||
        (!isNew && std::ranges::count(account.spec.corrections, correction.name, &api::Correction::name) > 0))
      continue;
    const double change = correction.appliedTo(account.spent.cpuSeconds) - account.spent.cpuSeconds;
    for (const Account* each = &account; each != nullptr; each = each->above()) {
      accounts_.at(each->name).spent.cpuSeconds += change;
      reopen(accounts_.at(each->name));
    }
  }
  if (!periodOf(object.spec))
    std::tie(account.periodStart, account.beforePeriod) = std::pair(std::nullopt, api::Spent{});
  // Only an administrator or a new period ends exhaustion: a node's report must not thaw jobs for a moment.
  if (isNew || account.spec.budget != object.spec.budget) reopen(account);
  std::erase(budgeted_, &account);
  if (object.spec.budget) budgeted_.push_back(&account);
}

Time Accounts::nextExhaustion() const {
  Time next = kNever;
  const auto expect = [&](bool isOver, double amount, double rate) {
    const double left = (amount - kNegligibleSeconds) / rate;
    if (isOver || rate <= 0 || left >= seconds(kNever - now_)) return;
    next = std::min(next, now_ + Duration{std::max<std::int64_t>(std::llround(std::ceil(left * 1000)), 1)});
  };
  for (const Account* account : budgeted_) {
    // With nothing to renew, there is no need to wake.
    const bool isInUse = account->spent != account->beforePeriod || account->spending != api::Spent{};
    if (const auto period = periodOf(account->spec); period && isInUse)
      next = std::min(next, startOfPeriod(*period, now_, 1));
    const api::Spent left = account->leftAt(now_);
    expect(account->lacksCpuTime, left.cpuSeconds, account->spending.cpuSeconds);
    expect(account->lacksGpuTime, left.gpuSeconds, account->spending.gpuSeconds);
  }
  return next;
}

void Accounts::correctUsage(const std::string& name, const api::Spent& spent) {
  Account& account = accounts_.at(named(name).name);
  std::tie(account.spent, account.settledAt) = std::tie(spent, now_);
}

bool Accounts::exhaustBudgets() {
  bool any = false;
  for (Account* account : budgeted_) {
    const api::Spent left = account->leftAt(now_);
    if (left.cpuSeconds <= kNegligibleSeconds) any |= !std::exchange(account->lacksCpuTime, true);
    if (left.gpuSeconds <= kNegligibleSeconds) any |= !std::exchange(account->lacksGpuTime, true);
  }
  return any;
}

// A first period counts from now, since what the account used before has no dates here.
bool Accounts::renewBudgets() {
  bool any = false;
  for (Account* account : budgeted_) {
    const std::optional<api::Period> period = periodOf(account->spec);
    if (!period || (account->periodStart && now_ < startOfPeriod(*period, *account->periodStart, 1)))
      continue;
    settle(*account);
    account->periodStart = startOfPeriod(*period, now_);
    account->beforePeriod = account->spent;
    account->lacksCpuTime = account->lacksGpuTime = false;
    any = true;
  }
  return any;
}

}  // namespace giveway::scheduler
