// Usage for fair share. At a steady rate it tends to rate * meanLife, and its distance from that fades. So a
// holder needs no update as time passes, and an event costs the same however many there are.
#include <cmath>
#include <numbers>

#include "operator/scheduler/model/accounts.hpp"

namespace giveway::scheduler {
namespace {

// A running job counts as if it had already run this long, so that users alternate on an empty cluster.
constexpr Duration kLookAhead = std::chrono::hours{1};
constexpr double kMostFaded = 1e-9;

}  // namespace

Accounts::Accounts(Duration halfLife)
    : meanLife_(seconds(halfLife) / std::numbers::ln2), lookAhead_(seconds(std::min(kLookAhead, halfLife))) {}

double Accounts::usageOf(const Holder& holder) const {
  return std::max(holder.rate * meanLife_ + holder.offset * faded_, 0.0);
}

// It is rounded, so that equals stay equal whatever sums led there.
double Accounts::countedUsage(const Holder& holder) const {
  return static_cast<double>(static_cast<std::int64_t>((usageOf(holder) + holder.rate * lookAhead_) * 64)) /
         64;
}

Turn Accounts::turnOf(const Holder& holder, bool isFree) const {
  if (isFree) return {holder.freeCpus * lookAhead_ / holder.shares, holder.lastFreeStart};
  return {countedUsage(holder) / holder.shares, {}};
}

TreePath Accounts::pathOf(const Holder& holder, bool isFree) const {
  TreePath path;
  for (const Holder* each = &holder; each != &root_; each = each->parent) {
    const Turn turn = turnOf(*each, isFree);
    turn == Turn{} ? path.clear() : path.push_back(turn);
  }
  std::ranges::reverse(path);
  return path;
}

double Accounts::fairShare(const Account& account, double moreCpuSeconds) const {
  const double usage = countedUsage(account) + moreCpuSeconds;
  if (usage <= 0) return 1;
  const double ofUsage = usage / std::max(countedUsage(*account.parent) + moreCpuSeconds, usage);
  return std::exp2(-ofUsage * std::max(account.parent->sharesBelow / account.shares, 1.0));
}

void Accounts::advanceTo(Time now) {
  now_ = now;
  faded_ = std::exp(-seconds(now - epoch_) / meanLife_);
  if (faded_ > kMostFaded) return;
  root_.offset *= faded_;
  for (auto& [name, account] : accounts_) {
    account.offset *= faded_;
    for (auto& [space, member] : account.members) member.offset *= faded_;
  }
  epoch_ = now;
  faded_ = 1;
}

void Accounts::count(const Task& task, int sign) {
  for (const Holder* each = task.job->member; each != nullptr; each = each->parent) {
    Holder& holder = edit(*each);
    const double usage = usageOf(holder);
    holder.count(task, sign);
    if (sign > 0 && task.running() && task.tier().isFree())
      holder.lastFreeStart = std::max(holder.lastFreeStart, *task.record.since);
    holder.rate = holder.freeCpus = 0;
    api::Spent spending;
    for (const Holding& holding : holder.holdings) {
      const double cpus = static_cast<double>(holding.weight) / 1000;
      holder.rate += cpus * holding.tier->spec.usageFactor;
      holder.freeCpus += holding.tier->isFree() ? cpus : 0;
      spending += costOf(*holding.tier, holding.held[kCpus], holding.held[kGpus]);
    }
    holder.offset = (usage - holder.rate * meanLife_) / faded_;
    if (holder.kind != Holder::Kind::Account) continue;
    auto& account = static_cast<Account&>(holder);
    settle(account);
    account.spending = spending;
  }
}

void Accounts::chargeGap(const Task& restored) {
  if (!restored.running()) return;
  const auto [from, readAt] = restored.account().uncharged;
  const Time until = hasHadRound_ ? readAt : now_;  // a new operator takes jobs up a while after accounts
  const Duration gap = std::min(until, restored.expectedEnd()) - std::max(from, *restored.record.since);
  const double rate = static_cast<double>(restored.weight) / 1000 * restored.tier().spec.usageFactor;
  if (gap > Duration{}) addUsage(*restored.job->member, rate * seconds(gap));
}

void Accounts::addUsage(const Holder& member, double cpuSeconds) {
  for (const Holder* each = &member; each != nullptr; each = each->parent)
    edit(*each).offset += cpuSeconds / faded_;
}

void Accounts::loadUsage(Account& account, const api::AccountStatus& status) {
  for (const auto& [space, member] : account.members) addUsage(member, -usageOf(member));
  // If no usage was ever stored, none since the account's creation has been charged.
  account.uncharged = {std::min(status.usageTime.value_or(account.seniority.first), now_), now_};
  const Time storedAt = std::min(status.usageTime.value_or(now_), now_);
  const double left = std::exp(-seconds(now_ - storedAt) / meanLife_);
  double rest = status.decayedCpuSeconds;
  for (const auto& [space, usage] : status.decayedByMember) {
    addUsage(memberOf(account, space), usage * left);
    rest -= usage;
  }
  if (rest > 0) addUsage(memberOf(account, ""), rest * left);
}

void Accounts::sumUpUsage() {
  root_.offset = 0;
  for (auto& [name, account] : accounts_) account.offset = 0;
  for (const auto& [name, account] : accounts_) {
    for (const auto& [space, member] : account.members) addUsage(account, usageOf(member));
  }
}

}  // namespace giveway::scheduler
