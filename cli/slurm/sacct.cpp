// sacct and sshare.
#include <fmt/core.h>

#include <cmath>
#include <iostream>

#include "api/hostlist.hpp"
#include "cli/sbatch/notation.hpp"
#include "cli/slurm/commands.hpp"
#include "cli/slurm/listing.hpp"
#include "cli/slurm/report.hpp"

namespace giveway::cli::slurm {
namespace {

using namespace std::chrono_literals;
using Row = const JobRow&;

std::string cpusHeld(Row row) {
  return std::to_string(row.nodes().empty() && !api::isFinal(row.phase) ? 0 : row.resources().cpus);
}
std::string cpusAskedFor(Row row) { return std::to_string(row.resources().cpus); }
std::string nodeCountOf(Row row) { return std::to_string(row.nodeCount()); }

// What is measured is kept for an array as a whole, not for its tasks.
std::string cpuUsed(Row row) {
  if (row.isTask() || !row.job->status.cpuSeconds) return "00:00:00";
  const Duration used{std::llround(*row.job->status.cpuSeconds * 1000)};
  return used >= 1h ? longClock(used)
                    : fmt::format("{:02}:{:02}.{:03}", used / 1min, used / 1s % 60, used.count() % 1000);
}

std::string peakMemory(Row row) {
  const auto& peak = row.job->status.peakMemory;
  return row.isTask() || !peak ? "" : fmt::format("{}K", peak->count / 1024);
}

const std::vector<Field<JobRow>> kJobFields{
    {{0, "JobID", "", -12}, [](Row row) { return row.id(); }},
    {{0, "JobIDRaw", "", -12}, [](Row row) { return row.rawId(); }},
    {usersText({0, "JobName", "", 10}), [](Row row) { return displayName(*row.job); }},
    {{0, "User", "", 9}, [](Row row) { return row.user(); }},
    {{0, "UID", "", 6}, [](Row row) { return row.member() ? std::to_string(row.member()->uid) : ""; }},
    {{0, "Account", "", 10}, [](Row row) { return row.account(); }},
    {{0, "Partition", "", 10}, [](Row row) { return row.partition(); }},
    {{0, "QOS", "", 10}, [](Row row) { return row.tier(); }},
    {{0, "State", "", 10},
     [](Row row) { return row.phase == api::Phase::Stopping ? "RUNNING" : row.state().name; }},
    {{0, "Reason", "", 22}, [](Row row) { return row.slurmReason(); }},
    {{0, "ExitCode", "", 8}, [](Row row) { return row.exitStatus(); }},
    {{0, "Submit", "", 19}, [](Row row) { return timeOr(row.job->metadata.creationTimestamp, "Unknown"); }},
    {{0, "Start", "", 19},
     [](Row row) {
       return timeOr(row.phase == api::Phase::Pending ? std::nullopt : row.start(), "Unknown");
     }},
    {{0, "End", "", 19},
     [](Row row) { return timeOr(api::isFinal(row.phase) ? row.end() : std::nullopt, "Unknown"); }},
    {{0, "Elapsed", "", 10}, [](Row row) { return longClock(row.elapsed()); }},
    {{0, "ElapsedRaw", "", 10}, [](Row row) { return std::to_string(row.elapsed() / 1s); }},
    {{0, "Timelimit", "", 10}, [](Row row) { return longClock(row.timeLimit()); }},
    {{0, "TimelimitRaw", "", 12}, [](Row row) { return std::to_string(row.timeLimit() / 1min); }},
    {{0, "CPUTime", "", 10},
     [](Row row) { return longClock(row.elapsed() / 1s * row.resources().cpus * 1s); }},
    {{0, "CPUTimeRAW", "", 10},
     [](Row row) { return std::to_string(row.elapsed() / 1s * row.resources().cpus); }},
    {{0, "TotalCPU", "", 10}, cpuUsed},
    {{0, "MaxRSS", "", 10}, peakMemory},
    {{0, "AllocCPUS", "", 10}, cpusHeld},
    {{0, "NCPUS", "", 10}, cpusAskedFor},
    {{0, "ReqCPUS", "", 8}, cpusAskedFor},
    {{0, "ReqMem", "", 10}, [](Row row) { return slurmMemory({row.resources().memory}); }},
    {{0, "NNodes", "", 8}, nodeCountOf},
    {{0, "AllocNodes", "", 10}, nodeCountOf},
    {{0, "NTasks", "", 8}, [](Row row) { return std::to_string(row.taskCount()); }},
    {{0, "NodeList", "", 15}, [](Row row) { return valueOr(row.nodeList(), "None assigned"); }},
    {{0, "AllocTRES", "", 10}, [](Row row) { return cpusHeld(row) == "0" ? "" : row.tres(); }},
    {{0, "ReqTRES", "", 10}, [](Row row) { return row.tres(); }},
    {usersText({0, "WorkDir", "", 20}), [](Row row) { return row.job->spec.workingDir; }},
};

std::string accountingFormat(const Arguments& arguments) {
  if (const auto format = arguments.value("format")) return *format;
  if (arguments.has("brief")) return "JobID,State,ExitCode";
  return valueOr(environmentVariable("SACCT_FORMAT"),
                 "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode");
}

int runSacct(const Arguments& arguments) {
  refuseOperands(arguments);
  if (arguments.has("helpformat")) {
    for (const FieldName& field : namesOf(kJobFields)) std::cout << field.name << '\n';
    return 0;
  }
  const Columns columns = parseRuledFormat(namesOf(kJobFields), accountingFormat(arguments));
  const auto moment = [&](const char* option, const char* usual) {
    return parseMoment(arguments.value(option).value_or(usual), now(), BareClock::Today);
  };
  const Time from =
      arguments.has("jobs") && !arguments.has("starttime") ? Time{} : moment("starttime", "today");
  const Time until = arguments.has("endtime") ? moment("endtime", "") : kNever;
  Cluster cluster;
  const bool anyones = arguments.has("allusers") || arguments.has("jobs");
  const Listing listing(
      cluster,
      {.jobs = arguments.list("jobs"),
       .users = arguments.has("user") || anyones ? arguments.list("user") : Words{cluster.space()},
       .names = arguments.list("name"),
       .states = arguments.list("state"),
       .partitions = arguments.list("partition"),
       .tiers = arguments.list("qos"),
       .accounts = arguments.list("accounts"),
       .nodes = api::expandHostlist(arguments.value("nodelist").value_or(""))},
      Waiting::Together);
  std::vector<JobRow> rows = listing.rows();
  std::erase_if(rows, [&](Row row) {
    return row.job->status.completionTime.value_or(kNever) < from ||
           row.job->metadata.creationTimestamp > until;
  });
  printRuled(columns, tabulate(kJobFields, columns, rows), arguments);
  return 0;
}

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

Command sacct() {
  Options options{{"jobs", 'j', "IDS", "Only these jobs, whenever they ran"},
                  {"user", 'u', "USERS", "These users' jobs in place of your own"},
                  {"allusers", 'a', "", "Everyone's jobs"},
                  {"name", 0, "NAMES", "Only jobs of these names"},
                  {"state", 's', "STATES", "Only in these states"},
                  {"partition", 'r', "NAMES", "Only in these pools or tiers"},
                  {"qos", 'q', "TIERS", "Only in these tiers"},
                  {"accounts", 'A', "ACCOUNTS", "Only these accounts'"},
                  {"nodelist", 'N', "NODES", "Only on these nodes"},
                  {"starttime", 'S', "TIME", "Not ended before this; without it, midnight"},
                  {"endtime", 'E', "TIME", "Submitted before this"},
                  {"allocations", 'X', "", "No lines for steps; there never are any"},
                  {"brief", 'b', "", "Only the id, the state and the exit code"},
                  {"helpformat", 'e', "", "List the fields"}};
  options.insert(options.end(), ruledOptions().begin(), ruledOptions().end());
  return {.synopsis = "[OPTION]...", .options = options, .run = runSacct};
}

Command sshare() {
  Options options{{"accounts", 'A', "ACCOUNTS", "Only these accounts"},
                  {"users", 'u', "USERS", "A line for these users in place of your own"},
                  {"all", 'a', "", "A line for every user"},
                  {"Users", 'U', "", "Only the users' lines"}};
  options.insert(options.end(), ruledOptions().begin(), ruledOptions().end());
  return {.synopsis = "[OPTION]...", .options = options, .run = runSshare};
}

}  // namespace giveway::cli::slurm
