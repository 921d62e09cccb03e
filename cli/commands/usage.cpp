// giveway usage.
#include <fmt/format.h>
#include <iostream>

#include "api/json.hpp"
#include "api/names.hpp"
#include "cli/client/cluster.hpp"
#include "cli/client/documents.hpp"
#include "cli/commands/commands.hpp"
#include "text/terminal.hpp"

namespace giveway::cli {
namespace {

std::string hoursText(double amount) { return fmt::format("{:.1f}h", amount / 3600); }

// "320,2Ti,8gpus,500jobs"
std::string boundsOf(const std::optional<api::Bounds>& bounds) {
  const auto [cpus, memory, gpus, jobs] = bounds.value_or(api::Bounds{});
  Words parts;
  if (cpus) parts.push_back(std::to_string(*cpus));
  if (memory) parts.push_back(formatQuantity(*memory));
  if (gpus) parts.push_back(fmt::format("{}gpus", *gpus));
  if (jobs) parts.push_back(fmt::format("{}jobs", *jobs));
  return valueOr(join(parts, ","), "-");
}

// Used, the budget, and what is left.
Words budgetCells(double used, const std::optional<Duration>& most, const api::Budget& budget) {
  if (!most) return {hoursText(used), "-", "-"};
  const std::string period = budget.period ? "/" + lowercase(std::string(api::nameOf(*budget.period))) : "";
  return {hoursText(used), hoursText(seconds(*most)) + period,
          hoursText(std::max(seconds(*most) - used, 0.0))};
}

class UsageTable {
 public:
  UsageTable(bool hasGpus, bool isWide) : hasGpus_(hasGpus), isWide_(isWide) {
    add({"ACCOUNT", "SHARES", "FAIR-SHARE", "CPUS", "FLOOR", "LIMIT", "USED", "BUDGET", "LEFT"},
        {"GPUS", "GPU-USED", "GPU-BUDGET", "GPU-LEFT"}, {"TIERS", "MEMBERS", "MESSAGE"});
  }

  void addAccount(const api::TreeRow& row, const api::Account& account) {
    const api::AccountSpec& spec = account.spec;
    const api::Budget budget = spec.budget.value_or(api::Budget{});
    const api::Spent used = account.status.total() - account.status.beforePeriod();
    Words cells = firstCells(row, row.account);
    cells.insert(cells.end(), {boundsOf(spec.floor), boundsOf(spec.limit)});
    std::ranges::copy(budgetCells(used.cpuSeconds, budget.cpuTime, budget), std::back_inserter(cells));
    Words ofGpus = budgetCells(used.gpuSeconds, budget.gpuTime, budget);
    ofGpus.insert(ofGpus.begin(), std::to_string(row.held.gpus));
    Words members;
    for (const api::Member& member : spec.members)
      members.push_back(member.group.empty() ? member.space + member.user : "@" + member.group);
    add(cells, ofGpus,
        {spec.tiers ? valueOr(join(*spec.tiers, ","), "none") : "all", valueOr(join(members, ","), "-"),
         account.status.message});
  }

  void addMember(const api::TreeRow& row, const std::optional<api::Bounds>& limit) {
    Words cells = firstCells(row, "(" + row.user + ")");
    cells.insert(cells.end(), {"-", boundsOf(limit), "-", "-", "-"});
    add(cells, {std::to_string(row.held.gpus), "-", "-", "-"}, {"-", "-", ""});
  }

  const Table& table() const { return table_; }

 private:
  static Words firstCells(const api::TreeRow& row, const std::string& name) {
    return {std::string(2 * static_cast<std::size_t>(row.depth), ' ') + name, std::to_string(row.shares),
            fmt::format("{:.2f}", row.fairShare), std::to_string(row.held.cpus)};
  }

  void add(Words cells, const Words& ofGpus, const Words& wide) {
    if (hasGpus_) cells.insert(cells.end(), ofGpus.begin(), ofGpus.end());
    if (isWide_) cells.insert(cells.end(), wide.begin(), wide.end());
    table_.push_back(std::move(cells));
  }

  bool hasGpus_;
  bool isWide_;
  Table table_;
};

// With its parents, whose limits and budgets cover it.
std::vector<const api::Account*> lineOf(Cluster& cluster, const std::string& name) {
  std::vector<const api::Account*> line;
  for (const api::Account* each = cluster.accountNamed(name);
       each != nullptr && std::ranges::count(line, each) == 0; each = cluster.accountNamed(each->spec.parent))
    line.push_back(each);
  return line;
}

std::optional<api::Bounds> memberLimitIn(Cluster& cluster, const std::string& account) {
  api::Bounds least;
  const auto lower = [](auto& most, const auto& other) {
    most = other && (!most || other < most) ? other : most;
  };
  for (const api::Account* each : lineOf(cluster, account)) {
    const api::Bounds own = each->spec.userLimit.value_or(api::Bounds{});
    lower(least.cpus, own.cpus);
    lower(least.memory, own.memory);
    lower(least.gpus, own.gpus);
    lower(least.jobs, own.jobs);
  }
  return least;
}

// While the operator is away, the accounts are shown as they are stored.
std::vector<api::TreeRow> treeOrList(Cluster& cluster) {
  try {
    return cluster.tree();
  } catch (const Outage& outage) {
    say("giveway: warning", std::string("members and the order of the queue are left out: ") + outage.what());
  }
  std::map<std::string, Resources> held = cluster.loads().accounts;
  std::vector<api::TreeRow> rows;
  for (const api::Account& account : cluster.accounts()) {
    const std::string& name = account.metadata.name;
    rows.push_back({.account = name,
                    .shares = account.spec.shares,
                    .fairShare = account.status.fairShare,
                    .held = held[name]});
  }
  return rows;
}

}  // namespace

int showUsage(const Common& common) {
  Cluster cluster(common.access);
  std::vector<api::Account> accounts = cluster.accounts();
  if (!common.allNamespaces) {
    if (cluster.caller().accounts.empty()) throw InputError(cluster.caller().advice);
    Words own;
    for (const std::string& name : cluster.caller().accounts) {
      for (const api::Account* each : lineOf(cluster, name)) own.push_back(each->metadata.name);
    }
    std::erase_if(accounts,
                  [&](const api::Account& account) { return !contains(own, account.metadata.name); });
  }
  if (isDocumentFormat(common.output)) {
    std::cout << reformat(listOf(accounts), common.output);
    return 0;
  }

  std::map<std::string, const api::Account*> shown;
  for (const api::Account& account : accounts) shown[account.metadata.name] = &account;
  UsageTable table(std::ranges::any_of(cluster.nodes(),
                                       [](const api::Node& node) { return node.status.capacity.gpus > 0; }),
                   common.output == "wide");
  for (const api::TreeRow& row : treeOrList(cluster)) {
    if (!shown.contains(row.account)) continue;
    if (row.user.empty()) {
      table.addAccount(row, *shown.at(row.account));
    } else if (row.usage >= 1 || row.held != Resources{} || row.space == cluster.space()) {
      table.addMember(row, memberLimitIn(cluster, row.account));
    }
  }
  std::cout << formatTable(table.table());
  return 0;
}

}  // namespace giveway::cli
