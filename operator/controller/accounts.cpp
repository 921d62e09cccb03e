#include "operator/controller/accounts.hpp"

#include <fmt/format.h>

#include <cmath>

namespace giveway::controller {
namespace {

constexpr Duration kWritePace = std::chrono::seconds{4};
constexpr int kExhausted = 100;
constexpr std::array kWarningLevels{80, 95, kExhausted};

api::Account ledgerOf(const api::Metadata& metadata, const api::AccountStatus& status) {
  return {{.name = metadata.name, .uid = metadata.uid}, {}, status};
}

int levelReached(const api::AccountSpec& spec, const scheduler::AccountFigures& figures) {
  if (!spec.budget || figures.exhausted) return spec.budget ? kExhausted : 0;
  int reached = 0;
  for (const int level : kWarningLevels) {
    if (level < kExhausted && figures.usedOfBudget() * 100 >= seconds(spec.budget->cpuTime) * level)
      reached = level;
  }
  return reached;
}

}  // namespace

void Accounts::changed(const api::Account& account) {
  // The last operator may have died before the history had it.
  if (!entries_.contains(account.metadata.uid))
    context_.chronicle.add(ledgerOf(account.metadata, account.status));
  const auto [found, isNew] = entries_.try_emplace(account.metadata.uid, Entry{account});
  Entry& entry = found->second;
  context_.recorder.track(kAccounts, account, [this, &entry] { return compose(entry); });
  if (!isNew && entry.object.spec == account.spec) return;
  entry.object.spec = account.spec;
  entry.nextWrite = {};
  context_.changeCore().set(entry.object);
  correct(entry);
}

// The core has made them in its own estimate.
void Accounts::correct(Entry& entry) {
  api::AccountStatus& ledger = entry.object.status;
  for (const api::Correction& correction : entry.object.spec.corrections) {
    if (std::ranges::count(ledger.corrections, correction.name, &api::AppliedCorrection::name) > 0) continue;
    const double before = std::exchange(ledger.usedCpuSeconds, correction.appliedTo(ledger.usedCpuSeconds));
    const double change = ledger.usedCpuSeconds - before;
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
  context_.changeCore().removeAccount(account.metadata.name);
  context_.core.set(account);
  correct(found->second);
  return true;
}

void Accounts::removed(const std::string& uid) {
  const auto entry = entries_.find(uid);
  if (entry == entries_.end()) return;
  context_.changeCore().removeAccount(entry->second.object.metadata.name);
  entries_.erase(entry);
}

void Accounts::reported(const std::string& nodeUid, const std::map<std::string, api::Usage>& usage) {
  for (const auto& [accountUid, total] : usage) {
    const auto found = entries_.find(accountUid);
    if (found == entries_.end()) continue;
    Entry& entry = found->second;
    api::AccountStatus& ledger = entry.object.status;
    const auto watermark = ledger.watermarks.find(nodeUid);
    const double fresh = total.cpuSeconds - (watermark == ledger.watermarks.end() ? 0 : watermark->second);
    if (fresh > 0) {
      ledger.usedCpuSeconds += fresh;
      ledger.watermarks[nodeUid] = total.cpuSeconds;
      entry.charged = true;
    }
    entry.running.erase(nodeUid);
    if (total.perSecond > 0) entry.running[nodeUid] = {total.perSecond, context_.clock.steady()};
  }
}

void Accounts::nodeFellSilent(const std::string& nodeUid) {
  for (auto& [uid, entry] : entries_) entry.running.erase(nodeUid);
}

void Accounts::keepWatermarksOf(const std::set<std::string>& nodeUids) {
  for (auto& [uid, entry] : entries_) {
    std::erase_if(entry.object.status.watermarks,
                  [&](const auto& watermark) { return !nodeUids.contains(watermark.first); });
  }
}

bool Accounts::isCharging() const {
  return std::ranges::any_of(
      entries_, [](const auto& entry) { return entry.second.charged || !entry.second.running.empty(); });
}

// Corrects the core's usage from the agents' reports. Between calls the core estimates usage itself, so that
// it can stop a job at the moment when a budget runs out.
void Accounts::correctCore() {
  for (const auto& [uid, entry] : entries_) {
    double used = entry.object.status.usedCpuSeconds;
    for (const auto& [node, running] : entry.running)
      used += running.perSecond * seconds(context_.clock.steady() - running.since);
    (entry.object.spec.budget ? context_.changeCore() : context_.core)
        .correctUsage(entry.object.metadata.name, used);
  }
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
  const int reached = levelReached(entry.object.spec, figures);
  std::string budget;
  for (const int level : kWarningLevels) {
    if (level > reached) break;
    budget = fmt::format("It has used {}% of its budget of {} of CPU time.", level,
                         formatDuration(entry.object.spec.budget->cpuTime));
    if (level > status.budgetWarning) warn(level == kExhausted ? "BudgetExhausted" : "BudgetWarning", budget);
  }
  status.budgetWarning = reached;
  const std::string& floors = figures.floorsNotice;
  if (!floors.empty() && status.message.find(floors) == std::string::npos)
    warn("FloorsExceedCluster", floors);
  std::vector<std::string> sentences{budget, floors, figures.membershipNotice};
  std::erase(sentences, "");
  status.message = fmt::format("{}", fmt::join(sentences, " "));
}

Draft Accounts::compose(Entry& entry) {
  const scheduler::AccountFigures figures = context_.core.accountFigures(entry.object.metadata.name);
  api::AccountStatus& status = entry.object.status;
  status.fairShare = std::round(figures.fairShare * 1000) / 1000;
  status.periodStart = figures.periodStart;
  status.cpuSecondsBeforePeriod = figures.cpuSecondsBeforePeriod;
  // Decay alone does not cause a write: a reader can work it out from usageTime.
  if (std::exchange(entry.charged, false)) {
    const double unreported = figures.usedCpuSeconds - status.usedCpuSeconds;
    status.decayedCpuSeconds = std::max(figures.decayedCpuSeconds - unreported, 0.0);
    status.usageTime = context_.core.now();
  }
  return {api::write(status), [this, &entry, status] {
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
  const auto found = std::ranges::find(entries_, name, [](const auto& entry) -> const std::string& {
    return entry.second.object.metadata.name;
  });
  return found != entries_.end() ? &found->second.object : nullptr;
}

std::vector<AccountGauges> Accounts::gauges() const {
  std::vector<AccountGauges> gauges;
  for (const auto& [uid, entry] : entries_) {
    const std::string& name = entry.object.metadata.name;
    gauges.push_back({name, entry.object.spec, context_.core.accountFigures(name)});
  }
  return gauges;
}

}  // namespace giveway::controller
