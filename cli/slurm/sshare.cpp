#include <fmt/format.h>

#include "cli/slurm/commands.hpp"
#include "cli/slurm/listing.hpp"
#include "cli/slurm/report.hpp"

namespace giveway::cli::slurm {
namespace {

// An account, or one of its members.
struct Share {
  const api::Account* account;
  std::string user;
  double ofShares;
  double ofUsage;
};

// Members have no shares of their own, which Slurm calls "parent".
const std::vector<Field<Share>> kShareFields{
    {{0, "Account", "", -20},
     [](const Share& row) { return (row.user.empty() ? "" : " ") + row.account->metadata.name; }},
    {{0, "User", "", 10}, [](const Share& row) { return row.user; }},
    {{0, "RawShares", "", 10},
     [](const Share& row) { return row.user.empty() ? std::to_string(row.account->spec.shares) : "parent"; }},
    {{0, "NormShares", "", 11}, [](const Share& row) { return fmt::format("{:.6f}", row.ofShares); }},
    {{0, "RawUsage", "", 11},
     [](const Share& row) { return fmt::format("{:.0f}", row.account->status.decayedCpuSeconds); }},
    {{0, "EffectvUsage", "", 13}, [](const Share& row) { return fmt::format("{:.6f}", row.ofUsage); }},
    {{0, "FairShare", "", 10},
     [](const Share& row) { return fmt::format("{:.6f}", row.account->status.fairShare); }},
};

int runSshare(const Arguments& arguments) {
  refuseOperands(arguments);
  const Columns columns = parseRuledFormat(
      namesOf(kShareFields), arguments.value("format").value_or(
                                 "Account,User,RawShares,NormShares,RawUsage,EffectvUsage,FairShare"));
  Cluster cluster;
  const Words users =
      arguments.has("users") ? namespacesOf(arguments.list("users"), cluster) : Words{cluster.space()};
  double shares = 0;
  double usage = 0;
  for (const api::Account& account : cluster.accounts()) {
    shares += account.spec.shares;
    usage += account.status.decayedCpuSeconds;
  }
  std::vector<Share> rows;
  for (const api::Account& account : cluster.accounts()) {
    if (arguments.has("accounts") && !contains(arguments.list("accounts"), account.metadata.name)) continue;
    Share row{&account, "", shares > 0 ? account.spec.shares / shares : 0,
              usage > 0 ? account.status.decayedCpuSeconds / usage : 0};
    if (!arguments.has("Users")) rows.push_back(row);
    for (const api::User& user : cluster.users()) {
      row.user = user.name;
      const bool isWanted = arguments.has("all") || contains(users, user.space) || contains(users, user.name);
      if (isWanted && contains(user.accounts, account.metadata.name)) rows.push_back(row);
    }
  }
  printRuled(columns, tabulate(kShareFields, columns, rows), arguments);
  return 0;
}

}  // namespace

Command sshare() {
  Options options{{"accounts", 'A', "ACCOUNTS", "Only these accounts"},
                  {"users", 'u', "USERS", "A line for these users in place of your own"},
                  {"all", 'a', "", "A line for every user"},
                  {"Users", 'U', "", "Only the users' lines"}};
  options.insert(options.end(), ruledOptions().begin(), ruledOptions().end());
  return {.synopsis = "[OPTION]...", .options = options, .run = runSshare};
}

}  // namespace giveway::cli::slurm
