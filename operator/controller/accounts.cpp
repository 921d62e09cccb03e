#include "operator/controller/accounts.hpp"

#include <fmt/format.h>

#include <cmath>
#include "operator/controller/summaries.hpp"

namespace giveway::controller {
namespace {

constexpr Duration kWritePace = std::chrono::seconds{4};
constexpr int kExhausted = 100;
constexpr std::size_t kMostAccountsInMetrics = 200;
constexpr std::size_t kMostMembersStored = 5000;
constexpr std::array kWarningLevels{80, 95, kExhausted};

api::Account ledgerOf(const api::Metadata& metadata, const api::AccountStatus& status) {
  api::Account ledger{{.name = metadata.name, .uid = metadata.uid}, {}, status};
  ledger.status.summary = {};
  return ledger;
}

// Of the fuller of its budgets.
struct Level {
  int percent = 0;
  std::string budget;
};

Level levelReached(const api::AccountSpec& spec, const scheduler::AccountFigures& figures) {
  const api::Budget budget = spec.budget.value_or(api::Budget{});
  const api::Spent used = figures.spent - figures.beforePeriod;
  Level reached;
  for (const auto& [most, spent, isOver, kind] :
       {std::tuple(budget.cpuTime, used.cpuSeconds, figures.lacksCpuTime, "CPU"),
        {budget.gpuTime, used.gpuSeconds, figures.lacksGpuTime, "GPU"}}) {
    for (const int level : kWarningLevels) {
      if (most && level > reached.percent &&
          (isOver || (level < kExhausted && spent * 100 >= seconds(*most) * level)))
        reached = {level, fmt::format("{} of {} time", formatDuration(*most), kind)};
    }
  }
  return reached;
}

// Adds what is new of a total that only grows, and returns whether anything was.
bool countTotal(double total, const std::string& node, std::map<std::string, double>& watermarks,
                double& sum) {
  const auto watermark = watermarks.find(node);
  const double fresh = total - (watermark == watermarks.end() ? 0 : watermark->second);
  if (fresh <= 0) return false;
  sum += fresh;
  watermarks[node] = total;
  return true;
}

// So that its status stays small, it names only the members that have used most.
void noteUsage(const std::map<std::string, double>& byMember, api::AccountStatus& status) {
  std::vector<std::pair<double, std::string>> members;
  status.decayedCpuSeconds = 0;
  for (const auto& [space, usage] : byMember) {
    const double rounded = std::round(usage * 10) / 10;
    status.decayedCpuSeconds += rounded;
    if (rounded > 0 && !space.empty()) members.emplace_back(rounded, space);
  }
  std::ranges::sort(members, std::greater{});
  members.resize(std::min(members.size(), kMostMembersStored));
  status.decayedByMember.clear();
  for (const auto& [usage, space] : members) status.decayedByMember[space] = usage;
}

}  // namespace

void Accounts::changed(const api::Account& account) {
  // The last operator may have died before the history had it.
  if (!entries_.contains(account.metadata.uid))
    context_.chronicle.add(ledgerOf(account.metadata, account.status));
  const auto [found, isNew] = entries_.try_emplace(account.metadata.uid, Entry{account});
  Entry& entry = found->second;
  context_.recorder.track(kAccounts, account, [this, &entry] { return compose(entry); });
  uids_[account.metadata.name] = account.metadata.uid;
  if (!isNew && entry.object.spec == account.spec) return;
  // Or a parent that is as new would begin to count after this correction.
  if (mayHaveNewChildren_ && entry.object.spec.corrections != account.spec.corrections) correctCore();
  entry.object.spec = account.spec;
  entry.nextWrite = {};
  mayHaveNewChildren_ = true;
  context_.changeCore().set(entry.object);
  correct(entry);
}

// The core has made them in its own estimate.
void Accounts::correct(Entry& entry) {
  api::AccountStatus& ledger = entry.object.status;
  for (const api::Correction& correction : entry.object.spec.corrections) {
    if (std::ranges::count(ledger.corrections, correction.name, &api::AppliedCorrection::name) > 0) continue;
    const double change = correction.appliedTo(ledger.total().cpuSeconds) - ledger.total().cpuSeconds;
    // What its own use cannot cover of a refund comes off its children's.
    const double own = std::max(change, -ledger.usedCpuSeconds);
    ledger.usedCpuSeconds += own;
    ledger.usedByChildren.cpuSeconds += change - own;
    ledger.corrections.push_back({correction.name, context_.core.now(), change, correction.reason});
    entry.charged = true;
    context_.events.emit(
        "Account", entry.object.metadata, Severity::Normal, "UsageCorrected",
        fmt::format("The correction {} changes its usage by {:+.0f} CPU seconds.", correction.name, change));
  }
}

bool Accounts::catchUp(const api::Account& inHistory) {
  const auto found = entries_.find(inHistory.metadata.uid);
  if (found == entries_.end() || inHistory.status.usageTime <= found->second.object.status.usageTime)
    return false;
  api::Account& account = found->second.object;
  const api::AccountStatus stale = std::exchange(account.status, inHistory.status);
  std::tie(account.status.firstUid, account.status.firstCreationTimestamp) =
      std::tie(stale.firstUid, stale.firstCreationTimestamp);
  // Nodes may have told of more meanwhile, and an idle one does not tell again.
  for (const auto& [node, total] : found->second.told) count(found->second, node, total);
  context_.changeCore().removeAccount(account.metadata.name);
  context_.core.set(account);
  correct(found->second);
  return true;
}

void Accounts::removed(const std::string& uid) {
  const auto entry = entries_.find(uid);
  if (entry == entries_.end()) return;
  context_.changeCore().removeAccount(entry->second.object.metadata.name);
  if (named(entry->second.object.metadata.name) == &entry->second.object)
    uids_.erase(entry->second.object.metadata.name);
  entries_.erase(entry);
}

void Accounts::reported(const std::string& nodeUid, const std::map<std::string, api::Usage>& usage) {
  if (mayHaveNewChildren_) correctCore();  // or their parents would begin to count after this report
  for (const auto& [accountUid, total] : usage) {
    const auto found = entries_.find(accountUid);
    if (found == entries_.end()) continue;
    Entry& entry = found->second;
    count(entry, nodeUid, entry.told[nodeUid] = {total.cpuSeconds, total.gpuSeconds});
    entry.running.erase(nodeUid);
    if (total.perSecond > 0)
      entry.running[nodeUid] = {{total.perSecond, total.gpusPerSecond}, context_.clock.steady()};
  }
}

void Accounts::count(Entry& entry, const std::string& nodeUid, const api::Spent& total) {
  api::AccountStatus& ledger = entry.object.status;
  entry.charged |= countTotal(total.cpuSeconds, nodeUid, ledger.watermarks, ledger.usedCpuSeconds);
  entry.charged |= countTotal(total.gpuSeconds, nodeUid, ledger.gpuWatermarks, ledger.usedGpuSeconds);
}

void Accounts::nodeFellSilent(const std::string& nodeUid) {
  for (auto& [uid, entry] : entries_) entry.running.erase(nodeUid);
}

void Accounts::keepWatermarksOf(const std::set<std::string>& nodeUids) {
  for (auto& [uid, entry] : entries_) {
    for (auto* watermarks : {&entry.object.status.watermarks, &entry.object.status.gpuWatermarks})
      std::erase_if(*watermarks, [&](const auto& watermark) { return !nodeUids.contains(watermark.first); });
  }
}

bool Accounts::isCharging() const {
  return std::ranges::any_of(
      entries_, [](const auto& entry) { return entry.second.charged || !entry.second.running.empty(); });
}

// Corrects the core's usage from the agents' reports. Between calls the core estimates usage itself, so that
// it can stop a job at the moment when a budget runs out.
void Accounts::correctCore() {
  mayHaveNewChildren_ = false;
  std::map<const Entry*, api::Spent> unreported;
  std::map<const Entry*, std::map<std::string, api::Spent>> children;
  for (const auto& [entry, parent] : childrenFirst()) {
    // A parent counts its children's totals as it counts its nodes', from when they became its children.
    api::AccountStatus& ledger = entry->object.status;
    for (const auto& [uid, total] : children[entry]) {
      if (ledger.childWatermarks.contains(uid))
        ledger.usedByChildren += total - ledger.childWatermarks.at(uid);
    }
    entry->charged |= std::exchange(ledger.childWatermarks, children[entry]) != children[entry];
    for (const auto& [node, running] : entry->running)
      unreported[entry] += running.perSecond * seconds(context_.clock.steady() - running.since);
    (entry->object.spec.budget ? context_.changeCore() : context_.core)
        .correctUsage(entry->object.metadata.name, ledger.total() + unreported[entry]);
    if (parent == nullptr) continue;
    children[parent][entry->object.metadata.uid] = ledger.total();
    unreported[parent] += unreported[entry];
  }
}

std::vector<std::pair<Accounts::Entry*, Accounts::Entry*>> Accounts::childrenFirst() {
  std::multimap<Entry*, Entry*> children;
  std::vector<std::pair<Entry*, Entry*>> order;
  for (auto& [uid, entry] : entries_) {
    const auto parent = uids_.find(context_.core.parentOf(entry.object.metadata.name));
    parent == uids_.end() ? void(order.emplace_back(&entry, nullptr))
                          : void(children.emplace(&entries_.at(parent->second), &entry));
  }
  for (std::size_t next = 0; next < order.size(); ++next) {
    for (auto [child, end] = children.equal_range(order[next].first); child != end; ++child)
      order.emplace_back(child->second, child->first);
  }
  std::ranges::reverse(order);
  return order;
}

bool Accounts::isWithin(const std::string& account, const std::string& other) const {
  const api::Account* each = named(account);
  for (std::size_t steps = 0; each != nullptr && each->metadata.name != other && steps < entries_.size();
       ++steps)
    each = named(each->spec.parent);
  return each != nullptr && each->metadata.name == other;
}

void Accounts::review() {
  for (auto& [uid, entry] : entries_) {
    const api::AccountStatus before = {.budgetWarning = entry.object.status.budgetWarning,
                                       .message = entry.object.status.message};
    announce(entry, context_.core.accountFigures(entry.object.metadata.name));
    const bool hasNews = before.budgetWarning != entry.object.status.budgetWarning ||
                         before.message != entry.object.status.message;
    if (hasNews || entry.nextWrite <= context_.clock.steady())
      context_.recorder.mark(uid, Urgency::Background);
  }
}

void Accounts::announce(Entry& entry, const scheduler::AccountFigures& figures) {
  api::AccountStatus& status = entry.object.status;
  const auto warn = [&](const char* reason, const std::string& message) {
    context_.events.emit("Account", entry.object.metadata, Severity::Warning, reason, message);
  };
  const auto [reached, whole] = levelReached(entry.object.spec, figures);
  std::string budget;
  for (const int level : kWarningLevels) {
    if (level > reached) break;
    budget = fmt::format("It has used {}% of its budget of {}.", level, whole);
    if (level > status.budgetWarning) warn(level == kExhausted ? "BudgetExhausted" : "BudgetWarning", budget);
  }
  if (reached > status.budgetWarning) {
    const std::string& name = entry.object.metadata.name;
    context_.post.tellOfBudget(name, budget,
                               [&](const std::string& account) { return isWithin(account, name); });
  }
  status.budgetWarning = reached;
  const std::string& floors = figures.floorsNotice;
  if (!floors.empty() && status.message.find(floors) == std::string::npos)
    warn("FloorsExceedCluster", floors);
  const std::string& parent = figures.parentNotice;
  if (!parent.empty() && status.message.find(parent) == std::string::npos) warn("BadParent", parent);
  std::vector<std::string> sentences{parent, budget, floors, figures.membershipNotice};
  std::erase(sentences, "");
  status.message = fmt::format("{}", fmt::join(sentences, " "));
}

Draft Accounts::compose(Entry& entry) {
  const scheduler::AccountFigures figures = context_.core.accountFigures(entry.object.metadata.name);
  api::AccountStatus& status = entry.object.status;
  status.fairShare = std::round(figures.fairShare * 1000) / 1000;
  status.periodStart = figures.periodStart;
  status.cpuSecondsBeforePeriod = figures.beforePeriod.cpuSeconds;
  status.gpuSecondsBeforePeriod = figures.beforePeriod.gpuSeconds;
  // Decay alone does not cause a write: a reader can work it out from usageTime.
  if (std::exchange(entry.charged, false)) {
    noteUsage(context_.core.usageByMember(entry.object.metadata.name), status);
    // It also orders the ledger's states, and the last operator's clock may have been ahead.
    status.usageTime = std::max(context_.core.now(), status.usageTime.value_or(Time{}) + Duration{1});
  }
  api::AccountStatus shown = status;
  shown.summary = context_.recorder.stamp(entry.object.metadata.uid, summaryOf(status, figures.parentNotice));
  return {api::write(shown), [this, &entry, status] {
            entry.nextWrite = context_.clock.steady() + kWritePace;
            context_.chronicle.add(ledgerOf(entry.object.metadata, status));
          }};
}

std::vector<api::Account> Accounts::objects() const {
  std::vector<api::Account> objects;
  objects.reserve(entries_.size());
  for (const auto& [uid, entry] : entries_) objects.push_back(entry.object);
  std::ranges::sort(objects, {}, [](const api::Account& account) { return account.metadata.name; });
  return objects;
}

const api::Account* Accounts::named(const std::string& name) const {
  const auto uid = uids_.find(name);
  return uid != uids_.end() ? &entries_.at(uid->second).object : nullptr;
}

bool Accounts::hasCoordinator(const std::string& account, const std::string& user) const {
  for (const api::Account* each = named(account); each != nullptr;
       each = named(context_.core.parentOf(each->metadata.name))) {
    if (std::ranges::count(each->spec.coordinators, user) > 0) return true;
  }
  return false;
}

std::vector<AccountGauges> Accounts::gauges() const {
  std::vector<AccountGauges> gauges;
  for (const auto& [uid, entry] : entries_) {
    const std::string& name = entry.object.metadata.name;
    gauges.push_back({name, entry.object.spec, context_.core.accountFigures(name)});
  }
  // A site may have an account for each of thousands of users, and each has several series.
  const auto busy = [](const AccountGauges& account) {
    const bool isNearlySpent = levelReached(account.spec, account.figures).percent > 0;
    return std::tuple(isNearlySpent, account.figures.usage, account.figures.runningCpus);
  };
  std::ranges::stable_sort(gauges, std::greater{}, busy);
  gauges.resize(std::min(gauges.size(), kMostAccountsInMetrics));
  return gauges;
}

}  // namespace giveway::controller
