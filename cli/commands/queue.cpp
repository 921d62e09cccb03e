// queue and history.
#include <fmt/core.h>

#include <iostream>
#include <set>
#include <utility>

#include "api/hostlist.hpp"
#include "api/names.hpp"
#include "cli/client/documents.hpp"
#include "cli/client/entries.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/style.hpp"
#include "cli/sbatch/notation.hpp"
#include "text/terminal.hpp"

namespace giveway::cli {
namespace {

using api::Phase;

api::ListJobs queryFor(Cluster& cluster, const Common& common, bool unfinished) {
  return {.space = common.allNamespaces ? "" : cluster.space(),
          .unfinished = unfinished,
          .whole = isDocumentFormat(common.output)};
}

Colour colourOf(Phase phase) {
  if (phase == Phase::Running) return Colour::Green;
  if (phase == Phase::Suspended) return Colour::Cyan;
  if (phase == Phase::Stopping) return Colour::Yellow;
  return phase == Phase::Failed ? Colour::Red : Colour::Plain;
}

// Prints rows as they come, in columns as wide as the widest so far.
class JobTable {
 public:
  JobTable(const Common& common, Words heading) : withUser_(common.allNamespaces) {
    if (withUser_) heading.insert(heading.begin(), "USER");
    widest_ = heading;
    waiting_ = {heading};
    colours_ = {Colour::Plain};
  }

  void add(const api::Job& job, Words row) {
    if (withUser_) row.insert(row.begin(), job.user());
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = valueOr(row[column], "-");
      if (printable(row[column]).size() > printable(widest_[column]).size()) widest_[column] = row[column];
    }
    waiting_.push_back(std::move(row));
    colours_.push_back(colourOf(job.status.phase));
  }

  void print() {
    waiting_.push_back(widest_);
    const Words lines = split(formatTable(waiting_), "\n");
    for (std::size_t row = 0; row < colours_.size(); ++row)
      std::cout << coloured(lines[row], colours_[row]) << '\n';
    std::cout.flush();
    waiting_.clear();
    colours_.clear();
  }

 private:
  bool withUser_;
  Words widest_;
  Table waiting_;
  std::vector<Colour> colours_;
};

std::string phaseOf(const api::Job& job) {
  std::string phase(api::nameOf(job.status.phase));
  const auto& array = job.status.array;
  if (!array) return phase;
  const int done = array->succeeded + array->failed;
  return hasEnded(job) ? phase
                       : fmt::format("{} ({}/{} done)", phase, done, done + array->pending + array->running);
}

Words queueHeading(bool wide) {
  Words heading{"ID", "NAME", "TIER", "PHASE", "REASON", "TIME", "LIMIT", "CPUS", "NODES"};
  if (wide) heading.insert(heading.end(), {"MEMORY", "GPUS", "ATTEMPT", "START", "OBJECT", "MESSAGE"});
  return heading;
}

Words queueRow(const api::Job& job, bool wide) {
  const Entry entry = entryOf(job);
  const Resources total = entry.resources();
  const auto limit = entry.limit() ? entry.limit() : job.status.timeLimit;
  Words row{job.status.jobId ? entry.id() : "",
            displayName(job),
            entry.tier(),
            phaseOf(job),
            entry.reason,
            entry.phase == Phase::Pending ? "" : roughly(entry.elapsed()),
            limit ? formatDuration(*limit) : "",
            std::to_string(total.cpus),
            api::compressHostlist(entry.nodes())};
  if (wide) {
    row.insert(row.end(),
               {roughly(Bytes{total.memory}), std::to_string(total.gpus), std::to_string(job.status.attempt),
                entry.start() ? localTime(*entry.start()) : "", job.metadata.name, job.status.message});
  }
  return row;
}

std::string percent(double used, double available) {
  return available > 0 ? fmt::format("{:.0f}%", used / available * 100) : "";
}

// The peak memory is that of the fullest node, so it is compared with the job's memory for one node.
Words historyRow(const api::Job& job, bool wide) {
  const Entry entry = entryOf(job);
  const api::JobStatus& status = job.status;
  const Resources total = entry.resources();
  const double heldCpuSeconds = status.runSeconds.value_or(0) * static_cast<double>(total.cpus);
  const int nodes = job.spec.array ? job.spec.nodes.value_or(1) : entry.nodeCount();
  const std::int64_t memoryPerNode = total.memory / nodes;
  Words row{entry.id(),
            displayName(job),
            entry.tier(),
            phaseOf(job),
            entry.reason,
            status.exitCode ? std::to_string(*status.exitCode) : "",
            status.startTime ? roughly(entry.elapsed()) : "",
            std::to_string(total.cpus),
            status.cpuSeconds ? percent(*status.cpuSeconds, heldCpuSeconds) : "",
            roughly(Bytes{memoryPerNode}),
            status.peakMemory
                ? percent(static_cast<double>(status.peakMemory->count), static_cast<double>(memoryPerNode))
                : "",
            status.completionTime ? localTime(*status.completionTime) : ""};
  if (wide) {
    row.insert(row.end(),
               {status.peakMemory ? roughly(*status.peakMemory) : "", std::to_string(status.preemptions),
                api::compressHostlist(entry.nodes()), job.metadata.name, status.message});
  }
  return row;
}

// Prints JSON or YAML, or says that there are no jobs. Returns true if a table is to be printed instead.
bool needsTable(const Common& common, Cluster& cluster, const JobList& list, const char* kind) {
  if (isDocumentFormat(common.output)) {
    std::cout << reformat(listOf(list.jobs), common.output) << std::flush;
    return false;
  }
  if (list.jobs.empty())
    say(kProgram, fmt::format("no {} jobs {}", kind, list.everyones ? "in any namespace" : cluster.whose()));
  return !list.jobs.empty();
}

// As with kubectl, a line for each change.
[[noreturn]] void watchQueue(const Common& common, Cluster& cluster, const JobList& list, JobTable& table) {
  const auto stateOf = [](const api::Job& job) {
    const Words words{entryOf(job).id(), phaseOf(job), job.status.reason, join(job.status.nodes, ","),
                      formatDuration(entryOf(job).limit().value_or(Duration{}))};
    return join(words, " ");
  };
  std::map<std::string, std::string> shown;
  for (const api::Job& job : list.jobs) shown[job.metadata.uid] = stateOf(job);
  cluster.watch(queryFor(cluster, common, true), list, [&](const api::Job& job, bool deleted) {
    const std::string& uid = job.metadata.uid;
    const bool hasLeft = deleted || hasEnded(job);
    const bool isNews =
        hasLeft ? shown.erase(uid) > 0 : std::exchange(shown[uid], stateOf(job)) != stateOf(job);
    if (!isNews) return;
    if (isDocumentFormat(common.output)) {
      std::cout << (common.output == "yaml" ? "---\n" : "") << reformat(documentOf(job), common.output)
                << std::flush;
      return;
    }
    Words row = queueRow(job, common.output == "wide");
    if (deleted) std::ranges::replace(row, phaseOf(job), std::string("Deleted"));
    table.add(job, row);
    table.print();
  });
}

}  // namespace

int showQueue(const Common& common, bool watch) {
  Cluster cluster(common.access);
  JobList list = cluster.jobs(queryFor(cluster, common, true));
  cluster.gateway().freshenOutlooks(list.jobs);
  const bool wide = common.output == "wide";
  JobTable table(common, queueHeading(wide));
  if (needsTable(common, cluster, list, "unfinished")) {
    for (const api::Job& job : list.jobs) table.add(job, queueRow(job, wide));
    table.print();
  }
  if (watch) watchQueue(common, cluster, list, table);
  return 0;
}

int showHistory(const Common& common, std::optional<Duration> since) {
  Cluster cluster(common.access);
  constexpr std::size_t kMostWithoutPeriod = 1000;
  const api::ListJobs query = queryFor(cluster, common, false);
  JobList list = cluster.jobs(query);
  std::set<JobId> withObjects;
  for (const api::Job& job : list.jobs) withObjects.insert(job.status.jobId.value_or(JobId{}));
  int exitCode = 0;
  try {
    std::vector<api::Job> ended =
        cluster.endedJobs({.space = query.space, .from = since ? now() - *since : Time{}},
                          since ? SIZE_MAX : kMostWithoutPeriod);
    if (!since && ended.size() >= kMostWithoutPeriod)
      say(kProgram, "only the latest jobs are listed; --since reaches further back");
    std::ranges::copy_if(ended, std::back_inserter(list.jobs),
                         [&](const api::Job& job) { return !withObjects.contains(*job.status.jobId); });
    std::ranges::sort(list.jobs, {}, [](const api::Job& job) { return job.status.jobId; });
  } catch (const NoHistory& error) {
    say(kProgram, std::string(error.what()) + ", so only jobs that still have their objects are listed");
    exitCode = 1;
  }
  std::erase_if(list.jobs, [&](const api::Job& job) {
    return !hasEnded(job) || (since && job.status.completionTime < now() - *since);
  });
  if (!needsTable(common, cluster, list, "finished")) return exitCode;
  const bool wide = common.output == "wide";
  Words heading{"ID",   "NAME", "TIER",    "PHASE",    "REASON",  "EXIT",
                "TIME", "CPUS", "CPU-EFF", "MEM/NODE", "MEM-EFF", "ENDED"};
  if (wide) heading.insert(heading.end(), {"PEAK-MEM", "PREEMPTIONS", "NODES", "OBJECT", "MESSAGE"});
  JobTable table(common, heading);
  for (const api::Job& job : list.jobs) table.add(job, historyRow(job, wide));
  table.print();
  return exitCode;
}

}  // namespace giveway::cli
