// squeue and sprio.
#include <fmt/core.h>

#include <iostream>

#include "api/hostlist.hpp"
#include "cli/client/jobs.hpp"
#include "cli/sbatch/notation.hpp"
#include "cli/slurm/commands.hpp"
#include "cli/slurm/listing.hpp"
#include "cli/slurm/report.hpp"
#include "cli/slurm/running_steps.hpp"

namespace giveway::cli::slurm {
namespace {

using Row = const JobRow&;

std::string nodesOrReason(Row row) {
  const bool showsReason = row.phase == api::Phase::Pending || row.phase == api::Phase::Failed;
  return showsReason ? "(" + row.slurmReason() + ")" : row.nodeList();
}

std::string timeLeft(Row row) {
  const Duration limit = row.timeLimit();
  return shortClock(limit == kUnlimited ? limit : std::max(limit - row.elapsed(), Duration{}));
}

std::string plannedNodes(Row row) {
  Words names;
  for (const api::Claim& claim : row.job->status.claims) {
    for (const api::Part& part : claim.parts) {
      if (claim.ordinal == row.ordinal) names.push_back(part.node);
    }
  }
  return valueOr(api::compressHostlist(names), "(null)");
}

const Field<JobRow> kId{{'i', "JobArrayID", "JOBID"}, [](Row row) { return row.id(); }};
const Field<JobRow> kUser{{'u', "UserName", "USER"}, [](Row row) { return row.user(); }};
std::string partitionOf(Row row) { return row.partition(); }
std::string accountOf(Row row) { return valueOr(row.account(), "(null)"); }
std::string tierOf(Row row) { return valueOr(row.tier(), "(null)"); }
std::string priorityOf(Row row) { return std::to_string(row.priority().total()); }
std::string priorityFraction(Row row) {
  return fmt::format("{:.14f}", static_cast<double>(row.priority().total()) / UINT32_MAX);
}

std::string countOrAny(int count) { return count > 0 ? std::to_string(count) : "*"; }
std::string groupOf(Row row) { return row.member() ? std::to_string(row.member()->gid) : "N/A"; }
std::string memoryInMebibytes(Row row) {
  return fmt::format("{}M", (row.minMemory().count + kMebibyte - 1) / kMebibyte);
}
std::string restartsOf(Row row) {
  return std::to_string(
      std::max((row.record != nullptr ? row.record->countedAttempt() : row.job->status.attempt) - 1, 0));
}

const std::vector<Field<JobRow>> kQueueFields{
    kId,
    kUser,
    {{'A', "JobID", "JOBID"}, [](Row row) { return row.rawId(); }},
    {{'F', "ArrayJobID", "ARRAY_JOB_ID"}, [](Row row) { return entryOf(*row.job).id(); }},
    {{'K', "ArrayTaskID", "ARRAY_TASK_ID"}, [](Row row) { return row.isTask() ? row.indexList() : "N/A"; }},
    {usersText({'j', "Name", "NAME"}), [](Row row) { return displayName(*row.job); }},
    {{'U', "UserID", "UID"},
     [](Row row) { return row.member() ? std::to_string(row.member()->uid) : "N/A"; }},
    {{'G', "GroupID", "GROUP"}, groupOf},
    {{'g', "GroupName", "GROUP"}, groupOf},  // only a node knows its name
    {{'a', "Account", "ACCOUNT"}, accountOf},
    {{'P', "Partition", "PARTITION"}, partitionOf},
    {{'q', "QOS", "QOS"}, tierOf},
    {{'T', "State", "STATE"}, [](Row row) { return row.state().name; }},
    {{'t', "StateCompact", "ST"}, [](Row row) { return row.state().code; }},
    {{'r', "Reason", "REASON"}, [](Row row) { return row.slurmReason(); }},
    {{'R', "ReasonList", "NODELIST(REASON)"}, nodesOrReason},
    {{'Q', "PriorityLong", "PRIORITY"}, priorityOf},
    {{'p', "Priority", "PRIORITY"}, priorityFraction},
    {{'M', "TimeUsed", "TIME"}, [](Row row) { return shortClock(row.elapsed()); }},
    {{'l', "TimeLimit", "TIME_LIMIT"}, [](Row row) { return shortClock(row.timeLimit()); }},
    {{'L', "TimeLeft", "TIME_LEFT"}, timeLeft},
    {{'V', "SubmitTime", "SUBMIT_TIME"},
     [](Row row) { return timeOr(row.job->metadata.creationTimestamp, "N/A"); }},
    {{'S', "StartTime", "START_TIME"}, [](Row row) { return timeOr(row.start(), "N/A"); }},
    {{'e', "EndTime", "END_TIME"}, [](Row row) { return timeOr(row.end(), "N/A"); }},
    {{'D', "NumNodes", "NODES"}, [](Row row) { return std::to_string(row.nodeCount()); }},
    {{'C', "NumCPUs", "CPUS"}, [](Row row) { return std::to_string(row.resources().cpus); }},
    {{0, "NumTasks", "TASKS"}, [](Row row) { return std::to_string(row.taskCount()); }},
    {{0, "cpus-per-task", "CPUS_PER_TASK"}, [](Row row) { return std::to_string(row.cpusPerTask()); }},
    {{'c', "MinCpus", "MIN_CPUS"},
     [](Row row) { return std::to_string(row.job->spec.resources.cpus.value_or(row.cpusPerTask())); }},
    {{'m', "MinMemory", "MIN_MEMORY"}, [](Row row) { return slurmMemory(row.minMemory()); }},
    {{'b', "tres-per-node", "TRES_PER_NODE"}, [](Row row) { return row.gres(); }},
    {{'W', "Licenses", "LICENSES"}, [](Row row) { return row.licenses(); }},
    {{0, "tres-alloc", "TRES_ALLOC"}, [](Row row) { return row.tres(); }},
    {{'N', "NodeList", "NODELIST"}, [](Row row) { return row.nodeList(); }},
    {{'B', "BatchHost", "EXEC_HOST"},
     [](Row row) { return row.nodes().empty() ? "n/a" : row.nodes().front(); }},
    {{'Y', "SchedNodes", "SCHEDNODES"}, plannedNodes},
    {{'n', "ReqNodes", "REQ_NODES"}, [](Row row) { return api::compressHostlist(row.job->spec.nodeNames); }},
    {{'x', "", "EXC_NODES"}, [](Row row) { return api::compressHostlist(row.job->spec.excludeNodes); }},
    {{'f', "Feature", "FEATURES"}, [](Row row) { return row.features(); }},
    {{'v', "Reservation", "RESERVATION"},
     [](Row row) { return valueOr(row.job->spec.reservation, "(null)"); }},
    {{'E', "Dependency", "DEPENDENCY"}, [](Row row) { return row.dependency(); }},
    {privateText({'o', "Command", "COMMAND"}), [](Row row) { return row.command(); }},
    {privateText({'Z', "WorkDir", "WORK_DIR"}), [](Row row) { return row.job->spec.workingDir; }},
    {privateText({0, "StdOut", "STDOUT"}), [](Row row) { return row.file(row.job->spec.output); }},
    {privateText({0, "StdErr", "STDERR"}),
     [](Row row) { return row.file(valueOr(row.job->spec.error, row.job->spec.output)); }},
    {{0, "Cluster", "CLUSTER"}, [](Row row) { return row.cluster->name(); }},
    {{0, "exit_code", "EXIT_CODE"}, [](Row row) { return row.exitStatus(); }},
    {{0, "RestartCnt", "RESTART_COUNT"}, restartsOf},
    {{0, "EligibleTime", "ELIGIBLE_TIME"},
     [](Row row) {
       return timeOr(std::max(row.job->metadata.creationTimestamp, row.job->spec.notBefore), "N/A");
     }},
    {{'h', "OverSubscribe", "OVER_SUBSCRIBE"},
     [](Row row) {
       return std::string(row.job->spec.exclusive ? "NO" : row.job->spec.exclusiveUser ? "USER" : "OK");
     }},
    {privateText({'k', "Comment", "COMMENT"}),
     [](Row row) { return valueOr(row.job->spec.comment, "(null)"); }},
    {{'d', "MinTmpDisk", "MIN_TMP_DISK"},
     [](Row row) { return row.minimums().tmpDisk > Bytes{} ? slurmMemory(row.minimums().tmpDisk) : "0"; }},
    {{'y', "Nice", "NICE"}, [](Row row) { return std::to_string(row.job->spec.nice); }},
    {{'H', "Sockets", "SOCKETS_PER_NODE"}, [](Row row) { return countOrAny(row.minimums().sockets); }},
    {{'I', "Cores", "CORES_PER_SOCKET"}, [](Row row) { return countOrAny(row.minimums().coresPerSocket); }},
    {{'z', "SCT", "S:C:T"},
     [](Row row) {
       return countOrAny(row.minimums().sockets) + ":" + countOrAny(row.minimums().coresPerSocket) + ":*";
     }},
    {{0, "Deadline", "DEADLINE"}, [](Row row) { return timeOr(row.job->spec.deadline, "N/A"); }},
    {privateText({0, "StdIn", "STDIN"}),
     [](Row row) { return row.file(valueOr(row.job->spec.input, "/dev/null")); }},
    // No job has these settings, so each shows what Slurm shows where it is not set.
    {{'w', "WCKey", "WCKEY"}, always<JobRow, "(null)">},
    {{'O', "Contiguous", "CONTIGUOUS"}, always<JobRow, "0">},
    {{'X', "CoreSpec", "CORE_SPEC"}, always<JobRow, "N/A">},
    {{'J', "Threads", "THREADS_PER_CORE"}, always<JobRow, "*">},
};

const std::vector<Field<JobRow>> kPriorityFields{
    kId,
    kUser,
    {{'r', "", "PARTITION"}, partitionOf},
    {{'o', "", "ACCOUNT"}, accountOf},
    {{'n', "", "QOSNAME"}, tierOf},
    {{'Y', "", "PRIORITY"}, priorityOf},
    {{'y', "", "PRIORITY"}, priorityFraction},
    {{'S', "", "SITE"}, [](Row row) { return std::to_string(row.priority().promise); }},
    {{'A', "", "AGE"}, [](Row row) { return std::to_string(row.priority().age); }},
    {{'B', "", "ASSOC"}, [](Row row) { return std::to_string(row.priority().floor); }},
    {{'F', "", "FAIRSHARE"}, [](Row row) { return std::to_string(row.priority().fairShare); }},
    {{'Q', "", "QOS"}, [](Row row) { return std::to_string(row.priority().tier); }},
};

const Options kSharedOptions{
    {"jobs", 'j', "IDS", "Only these jobs"},
    {"user", 'u', "USERS", "Only these users'"},
    {"partition", 'p', "NAMES", "Only in these pools or tiers"},
    {"format", 'o', "FORMAT", "The columns, such as \"%.18i %u\""},
    {"sort", 'S', "LETTERS", "The order, such as u,-i"},
    {"long", 'l', "", "More columns"},
    {"noheader", 'h', "", "Leave out the heading"},
    kClustersOption,
};

Selection selectionOf(const Arguments& arguments, Cluster& cluster) {
  refuseOperands(arguments);
  return {.jobs = arguments.list("jobs"),
          .users = arguments.has("me") ? Words{cluster.space()}
                                       : arguments.list(arguments.has("users") ? "users" : "user"),
          .names = arguments.list("name"),
          .states = arguments.list("states"),
          .partitions = arguments.list("partition"),
          .tiers = arguments.list("qos"),
          .accounts = arguments.list("account"),
          .nodes = api::expandHostlist(arguments.value("nodelist").value_or(""))};
}

// Only the cells are kept of each page of jobs, since a queue may be very long.
class SortedTable {
 public:
  SortedTable(const std::vector<Field<JobRow>>& fields, const Columns& columns, std::string order)
      : fields_(fields),
        columns_(columns),
        order_(std::move(order)),
        keyColumns_(parseLetterFormat(namesOf(fields), sortFormat(order_))),
        cells_(tabulate(fields, columns_, {})),
        keys_(tabulate(fields, keyColumns_, {})) {}

  bool isPublic() const {
    const auto isPrivate = [this](const Column& column) { return fields_[column.field].names.isPrivate; };
    return std::ranges::none_of(columns_, isPrivate) && std::ranges::none_of(keyColumns_, isPrivate);
  }

  void add(const std::vector<JobRow>& rows) {
    addTo(cells_, fields_, columns_, rows);
    addTo(keys_, fields_, keyColumns_, rows);
  }

  Table take() {
    Table table{std::move(cells_.front())};
    for (const std::size_t position : sortedOrder(keys_, order_))
      table.push_back(std::move(cells_[position + 1]));
    return table;
  }

 private:
  const std::vector<Field<JobRow>>& fields_;
  const Columns& columns_;
  std::string order_;
  Columns keyColumns_;
  Table cells_;
  Table keys_;
};

std::string usualQueueFormat(const Arguments& arguments) {
  if (arguments.has("start")) return "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
  if (arguments.has("long")) return "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R";
  return valueOr(environmentVariable("SQUEUE_FORMAT"), "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R");
}

int printQueue(Cluster& cluster, const Arguments& arguments) {
  if (arguments.has("steps")) return printRunningSteps(cluster, selectionOf(arguments, cluster), arguments);
  std::vector<Field<JobRow>> fields = kQueueFields;
  for (Field<JobRow>& field : fields) {
    if (field.names.letter == 'm' && arguments.has("noconvert")) field.text = memoryInMebibytes;
  }
  const Columns columns = chosenColumns(namesOf(fields), arguments, usualQueueFormat(arguments));
  Selection selection = selectionOf(arguments, cluster);
  if (selection.states.empty())
    selection.states = arguments.has("start") ? Words{"PD"} : Words{"PD", "R", "S", "CG"};
  SortedTable table(fields, columns,
                    arguments.value("sort").value_or(arguments.has("start") ? "S" : "P,t,-Q"));
  const bool foundAnyJob =
      listInPages(cluster, selection, arguments.has("array") ? Waiting::OneByOne : Waiting::Together,
                  table.isPublic(), [&](const std::vector<JobRow>& rows) { table.add(rows); });
  if (selection.jobs.size() == 1 && !foundAnyJob) {
    std::cerr << "slurm_load_jobs error: Invalid job id specified\n";
    return 1;
  }
  printFormatted(columns, table.take(), arguments);
  return 0;
}

int runSqueue(const Arguments& arguments) {
  // A mistake in the format is told without the cluster.
  if (!arguments.has("steps")) chosenColumns(namesOf(kQueueFields), arguments, usualQueueFormat(arguments));
  return printReport(arguments, printQueue);
}

int runSprio(const Arguments& arguments) {
  const Columns columns = chosenColumns(
      namesOf(kPriorityFields), arguments,
      fmt::format("%.15i %9r {}%.10Y %.10S %.10A %.10B %.10F %.10Q", arguments.has("long") ? "%.8u " : ""));
  Cluster cluster;
  checkClusters(cluster, arguments);
  Selection selection = selectionOf(arguments, cluster);
  selection.states = {"PD"};
  SortedTable table(kPriorityFields, columns, arguments.value("sort").value_or("i"));
  listInPages(cluster, selection, Waiting::Together, table.isPublic(), [&](std::vector<JobRow> rows) {
    std::erase_if(rows, [](Row row) { return row.job->spec.hold; });
    table.add(rows);
  });
  printFormatted(columns, table.take(), arguments);
  return 0;
}

}  // namespace

Command squeue() {
  Options options = kSharedOptions;
  options.insert(options.end(),
                 {{"Format", 'O', "FIELDS", "The columns by name, such as JobID:10,State"},
                  {"me", 0, "", "Only your own"},
                  {"name", 'n', "NAMES", "Only jobs of these names"},
                  {"states", 't', "STATES", "Only in these states; all includes ended jobs"},
                  {"qos", 'q', "TIERS", "Only in these tiers"},
                  {"account", 'A', "ACCOUNTS", "Only these accounts'"},
                  {"nodelist", 'w', "NODES", "Only on these nodes"},
                  {"array", 'r', "", "A line for each waiting task of an array"},
                  {"start", 0, "", "When the waiting jobs should start"},
                  {"steps", 's', "[STEPS]", "The steps that run, such as 17.0, in place of jobs"},
                  {"noconvert", 0, "", "Memory in M"},
                  kIterateOption,
                  {"all", 'a', "", "Include hidden partitions; none is hidden"}});
  return {
      .synopsis = "[OPTION]...", .options = options, .unlisted = {{"users", 0, "USERS"}}, .run = runSqueue};
}

Command sprio() { return {.synopsis = "[OPTION]...", .options = kSharedOptions, .run = runSprio}; }

}  // namespace giveway::cli::slurm
