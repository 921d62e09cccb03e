#include <fmt/core.h>

#include <iostream>

#include "api/hostlist.hpp"
#include "api/names.hpp"
#include "cli/client/entries.hpp"
#include "cli/client/nodes.hpp"
#include "cli/commands/advice.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/style.hpp"
#include "cli/sbatch/notation.hpp"
#include "text/terminal.hpp"

namespace giveway::cli {
namespace {

using api::Phase;

constexpr std::size_t kMostJobsNamed = 5;

class Explanation {
 public:
  Explanation(Cluster& cluster, const api::Job& job)
      : cluster_(cluster), job_(job), status_(job.status), entry_(entryOf(job)) {}

  Words lines() {
    tellState();
    if (!status_.message.empty()) lines_.push_back(status_.message);
    tellProgress();
    if (!status_.tasks.empty()) tellMemory();
    const bool waits =
        status_.jobId && (status_.phase == Phase::Pending || status_.phase == Phase::Suspended);
    if (waits) tellForecast();
    if (waits && waitsForRoom()) tellWhoIsInTheWay();
    tellPreemptions();
    tellFallback();
    tellRemedies();
    return lines_;
  }

 private:
  template <class... Values>
  void tell(fmt::format_string<Values...> sentence, Values&&... values) {
    lines_.push_back(fmt::format(sentence, std::forward<Values>(values)...));
  }

  bool waitsForRoom() const {
    return !api::isFinal(status_.phase) && status_.phase != Phase::Running &&
           contains({"Resources", "Priority", "Preempted", "Restarted", "NodeLost", "DumpLost"},
                    status_.reason);
  }

  void tellState() {
    const std::string name = label(job_);
    const std::string nodes = api::compressHostlist(entry_.nodes());
    if (!status_.jobId) {
      tell("Job {} has no id yet: the operator has not seen it, and may not be running.", name);
    } else if (status_.phase == Phase::Pending && !job_.spec.array && isDumped()) {
      tell("Job {} is on disk, with its {} of work so far, and holds no node.", name,
           roughly(status_.tasks.front().ranFor));
    } else if (status_.phase == Phase::Pending) {
      tell("Job {} was submitted {} ago and is waiting. It needs {} in all, for up to {}, in the tier {}.",
           name, roughly(now() - job_.metadata.creationTimestamp.value_or(now())),
           describe(entry_.resources()), formatDuration(timeLimitOf(cluster_, job_)),
           valueOr(entry_.tier(), "(none)"));
    } else if (status_.phase == Phase::Running && job_.spec.array) {
      tell("Job {} is running on {}.", name, nodes);
    } else if (status_.phase == Phase::Running) {
      tell("Job {} is running on {}, and has used {} of its {}.", name, nodes, roughly(entry_.elapsed()),
           formatDuration(timeLimitOf(cluster_, job_)));
    } else if (status_.phase == Phase::Suspended) {
      tell("Job {} is frozen on {}. It keeps its work so far.", name, nodes);
    } else if (status_.phase == Phase::Stopping) {
      tell("Job {} has been told to stop on {}.", name, nodes);
    } else {
      const char* how = status_.phase == Phase::Succeeded ? "succeeded"
                        : status_.phase == Phase::Failed  ? "failed"
                                                          : "was cancelled";
      tell("Job {} {} at {}, {}.", name, how, localTime(status_.completionTime.value_or(Time{}), "%F %T"),
           status_.startTime ? "after running for " + roughly(entry_.elapsed()) : "without having started");
    }
  }

  void tellProgress() {
    if (const auto& array = status_.array) {
      tell("Its tasks: {} waiting, {} under way, {} succeeded and {} failed{}.", array->pending,
           array->running, array->succeeded, array->failed,
           array->failed > 0 ? " (" + array->failedIndices + ")" : "");
    }
  }

  bool isDumped() const { return !status_.tasks.empty() && status_.tasks.front().dump; }

  void tellMemory() {
    api::MemoryFigures total;
    for (const auto& [node, figures] : cluster_.memoryInUse(&job_).value_or(api::MemoryByNode{})) {
      total.used.count += figures.used.count;
      total.swapped.count += figures.swapped.count;
      total.dumped.count += figures.dumped.count;
    }
    Words parts;
    if (total.used.count > 0)
      parts.push_back(
          fmt::format("{} in use, of the {} that it asked for", roughly(total.used), roughly(askedMemory())));
    if (total.swapped.count > 0) parts.push_back(roughly(total.swapped) + " in swap");
    if (total.dumped.count > 0) parts.push_back(roughly(total.dumped) + " dumped to disk");
    if (!parts.empty()) tell("Its memory: {}.", join(parts, "; "));
  }

  Bytes askedMemory() const {
    Bytes asked;
    for (const api::TaskRecord& task : status_.tasks) {
      for (const api::Part& part : task.parts) asked.count += part.resources.memory;
    }
    return asked;
  }

  void tellFallback() {
    if (status_.phase != Phase::Running && status_.phase != Phase::Suspended) return;
    const api::Tier* tier = cluster_.tierNamed(entry_.tier());
    if (tier == nullptr || tier->spec.fallback != api::Fallback::Requeue || job_.spec.requeue == false)
      return;
    tell(
        "Its tier has fallback: Requeue. If nothing gentler frees the memory that a higher tier needs, it "
        "loses its work{}.",
        job_.spec.checkpoint ? "" : "; --checkpoint would spare it that");
  }

  void tellForecast() {
    const api::Forecast forecast = status_.forecast.value_or(api::Forecast{});
    if (forecast.startTime) {
      const char* what = job_.spec.hold                      ? "Released now, it would start"
                         : status_.phase == Phase::Suspended ? "It should go on"
                                                             : "It should start";
      const bool isAhead = *forecast.startTime > now() && waitsForRoom();
      tell("{} {}{}.", what, momentAhead(*forecast.startTime),
           isAhead ? ", or sooner if jobs end before their limits" : "");
    } else if (waitsForRoom()) {
      tell("It has no forecast yet: it is new, far back in the queue, or behind something with no end.");
    }
    if (!forecast.victims.empty()) tell("To start, it would preempt {}.", join(forecast.victims, ", "));
    if (const auto& memory = forecast.victimsMemory) {
      tell("Of their memory, {} would stay in use, {} go to swap and {} be dumped.", roughly(memory->kept),
           roughly(memory->swapped), roughly(memory->dumped));
    }
  }

  bool mayPreempt(const api::Job& other) const {
    const api::Tier* own = cluster_.tierNamed(entry_.tier());
    return status_.phase == Phase::Pending && own != nullptr &&
           contains(own->spec.preempts, other.status.tier);
  }

  bool couldUse(const std::string& name) const {
    if (status_.phase == Phase::Suspended) return contains(status_.nodes, name);
    const api::Node* node = cluster_.nodeNamed(name);
    return node != nullptr && mayUse(job_.spec, *node) && contains(pools_, node->spec.pool);
  }

  void tellWhoIsInTheWay() {
    pools_ = cluster_.poolsOf(job_.spec);
    const JobList& visible = visible_ = cluster_.jobs({.unfinished = true});
    std::vector<Entry> holders;
    for (const api::Job& other : visible.jobs) {
      if (other.status.phase != Phase::Running || other.metadata.uid == job_.metadata.uid ||
          mayPreempt(other))
        continue;
      if (std::ranges::any_of(other.status.nodes, [&](const std::string& node) { return couldUse(node); }))
        holders.push_back(entryOf(other));
    }
    std::ranges::sort(holders, {}, [](const Entry& holder) {
      return std::pair(holder.end().value_or(kNever), holder.job->status.jobId);
    });
    if (!holders.empty()) tell("These jobs have room that it could use, and do not give way to it:");
    for (std::size_t position = 0; position < std::min(holders.size(), kMostJobsNamed); ++position) {
      const Entry& holder = holders[position];
      const bool endIsKnown = holder.end() && !holder.job->spec.array;
      tell("  job {} of {}, in the tier {}: {} on {}{}", label(*holder.job), holder.job->user(),
           holder.tier(), countOf(holder.resources().cpus, "CPU"), api::compressHostlist(holder.nodes()),
           endIsKnown ? ", for up to " + roughly(*holder.end() - now()) + " more" : "");
    }
    if (holders.size() > kMostJobsNamed) tell("  and {} more", holders.size() - kMostJobsNamed);
  }

  void tellPreemptions() {
    if (status_.preemptions == 0) return;
    tell("It has been preempted {} by {}.",
         status_.preemptions == 1 ? "once," : fmt::format("{} times, last", status_.preemptions),
         status_.preemptedBy);
    const double lost = status_.lostCpuSeconds.value_or(0);
    if (lost > 0) {
      tell("That threw away {} of work, less whatever the job had saved.", cpuTime(lost));
    } else if (status_.phase != Phase::Stopping) {
      tell("That cost it time, but none of its work.");
    }
  }

  void tellRemedies() {
    const std::string& reason = status_.reason;
    const std::string id = entry_.id();
    if (isPrivate(job_)) return;
    if (api::isFinal(status_.phase)) {
      if (reason == "OutOfMemory") tell("Submit it again with more memory (--mem).");
      if (reason == "TimeLimit") tell("Submit it again with a longer limit (--time).");
      if ((reason == "NonZeroExit" || reason == "Signaled") && !job_.spec.interactive)
        tell("Its output may say more: giveway logs {}", id);
      return;
    }
    if (job_.spec.hold) tell("To let it start: giveway release {}", id);
    if (job_.spec.suspend) tell("To let it go on: giveway resume {}", id);
    if (reason == "TimeLimit" && (status_.phase == Phase::Suspended || isDumped()))
      tell("To let it go on: giveway extend {} 1h", id);
    if (reason == "TimeLimitTooLong") tell("To shorten its limit: giveway extend {} --to DURATION", id);
    if (reason == "TooLarge") tell("Submit it again, asking for less; giveway nodes shows what there is.");
    if (contains({"NoAccount", "TierNotAllowed", "BudgetExhausted", "AccountLimit"}, reason))
      tell("An administrator can change that; giveway usage shows the account.");
    if (reason == "Licenses") tell("scontrol show licenses shows how many are free.");
    if (reason == "PoolNotAllowed") tell("Submit it again to another pool (--partition); sinfo lists them.");
    if (!status_.jobId || status_.phase != Phase::Pending || !waitsForRoom() || isDumped()) return;
    if (status_.message.starts_with("Waits for room that pods have"))
      return tell("A smaller job may fit beside them; giveway nodes shows what is free.");
    const std::optional<Words> ways = waysToStartSooner(cluster_, visible_, job_);
    if (!ways) {
      tell("Advice cannot be checked here, because not enough of the others' jobs is shown.");
      return tell("To see whether a change would help: giveway estimate FILE --sbatch=--time=30");
    }
    if (ways->empty()) return tell("No shorter limit, higher tier or smaller size would start it sooner.");
    tell("It could start sooner with:");
    for (const std::string& way : *ways) tell("  {}", way);
  }

  Cluster& cluster_;
  const api::Job& job_;
  const api::JobStatus& status_;
  Entry entry_;
  JobList visible_;  // for a job that waits for room
  Words pools_;      // likewise
  Words lines_;
};

Words storyOf(Cluster& cluster, const Entry& task) {
  const std::string name = task.id();
  if (!api::isFinal(task.phase)) {
    const std::string why = task.record != nullptr  ? task.record->message
                            : task.reason == "Held" ? "It is held; giveway release lets it start."
                            : task.reason == "SuspendedByUser"
                                ? "It is suspended; giveway resume lets it start."
                                : "";
    return {fmt::format("Task {} is in the phase {}.{}", name, api::nameOf(task.phase),
                        why.empty() ? "" : " " + why)};
  }
  Words lines;
  for (const api::Attempt& attempt :
       cluster.records({.id = task.job->status.jobId,
                        .index = task.indices.front(),
                        .space = task.job->metadata.space == cluster.space() ? cluster.space() : ""})) {
    if (!attempt.end || !attempt.index) continue;
    const char* how = attempt.wasRequeued()               ? "was requeued"
                      : attempt.phase == Phase::Succeeded ? "succeeded"
                      : attempt.phase == Phase::Failed    ? "failed"
                                                          : "was cancelled";
    lines.push_back(fmt::format(
        "Task {} {} at {}, {}.", name, how, localTime(*attempt.end, "%F %T"),
        attempt.start ? "after running for " + roughly(attempt.elapsed(now())) + " on " + attempt.nodes
                      : "without having started"));
    if (!attempt.message.empty()) lines.push_back(attempt.message);
  }
  return lines.empty() ? Words{fmt::format("Task {} is in the phase {}.", name, api::nameOf(task.phase))}
                       : lines;
}

}  // namespace

int explain(const Common& common, const std::string& text) {
  Cluster cluster(common.access);
  auto [job, index, tasks, isGone] = findJob(cluster, text, Purpose::Read);
  cluster.gateway().freshenOutlooks({&job, 1});
  Words lines;
  bool isWaiting = false;
  for (const Entry& task : index ? taskEntriesOf(job, Waiting::OneByOne) : std::vector<Entry>{}) {
    if (task.indices != tasks) continue;
    lines = storyOf(cluster, task);
    isWaiting = !api::isFinal(task.phase);
  }
  // What a task waits for is what its array waits for.
  if (!index || isWaiting) {
    const Words ofJob = Explanation(cluster, job).lines();
    lines.insert(lines.end(), ofJob.begin(), ofJob.end());
  }
  for (const std::string& line : lines) std::cout << printable(line) << '\n';
  return 0;
}

}  // namespace giveway::cli
