#include "operator/controller/words.hpp"

#include "api/hostlist.hpp"
#include "api/indices.hpp"
#include "operator/history/merging.hpp"
#include "operator/scheduler/scheduler.hpp"

namespace giveway::controller {
namespace {

// The success of one part of a command is only a guess at the whole's, until all have reported. Of a job that
// was called off, only the time and the exit code may be guesses.
bool hasEndedForCertain(const api::Attempt& attempt) {
  return attempt.certainty >= api::Certainty::Reported || attempt.phase == api::Phase::Cancelled ||
         (attempt.phase == api::Phase::Succeeded && history::haveAllPartsReported(attempt));
}

bool isNews(const api::Attempt& attempt, const api::TaskRecord* known, const api::Job& job,
            bool hasGoneBack) {
  if (attempt.end ? !hasEndedForCertain(attempt) : !attempt.task) return false;
  // A job that is called off drops the records of its waiting tasks. After a restore, it may have been called
  // off since, and have tasks that still run.
  if (known == nullptr && job.spec.cancel && (attempt.wasRequeued() || !hasGoneBack)) return false;
  if (known == nullptr) return attempt.attempt > job.status.earlierAttempts;
  if (attempt.attempt != known->attempt) return attempt.attempt > known->attempt;
  if (known->phase == api::Phase::Pending && !known->dump) return false;
  return attempt.end || (hasGoneBack && history::progressOf(*attempt.task) > history::progressOf(*known));
}

void takeStart(api::Job& job, const api::Attempt& attempt) {
  api::JobStatus& status = job.status;
  if (!status.startTime || !job.spec.array) status.startTime = attempt.start;
  if (!status.jobId) status.jobId = attempt.jobId;
  status.count(attempt.attempt, attempt.failedLaunches);
  status.nodes = api::expandHostlist(attempt.nodes);
  std::tie(status.tier, status.owner, status.account, status.resources, status.timeLimit) =
      std::tie(attempt.tier, attempt.owner, attempt.owner.account, attempt.resources, attempt.timeLimit);
  if (!attempt.end) return;
  status.runSeconds = status.runSeconds.value_or(0) + seconds(attempt.elapsed(*attempt.end));
  status.cpuSeconds = status.cpuSeconds.value_or(0) + attempt.usedCpuSeconds();
  status.peakMemory = std::max(status.peakMemory.value_or(Bytes{}), attempt.peakMemory());
  if (attempt.wasPreempted())
    status.lostCpuSeconds = status.lostCpuSeconds.value_or(0) + attempt.heldCpuSeconds(*attempt.end);
}

void takeEnd(api::JobStatus& status, const api::Attempt& attempt) {
  std::tie(status.phase, status.reason, status.message, status.exitCode, status.completionTime) =
      std::tie(attempt.phase, attempt.reason, attempt.message, attempt.exitCode, attempt.end);
}

}  // namespace

Lag catchUp(api::Job& job, std::vector<api::Attempt> attempts, bool hasGoneBack) {
  api::JobStatus& status = job.status;
  if (api::isFinal(status.phase)) return Lag::None;
  const auto count = static_cast<std::size_t>(scheduler::taskCountOf(job.spec));
  api::ArrayStatus array = status.array.value_or(api::ArrayStatus{});
  std::vector<bool> done = api::decodeBitmap(array.doneBitmap, count);
  std::vector<bool> failed = api::decodeBitmap(array.failedBitmap, count);
  std::map<int, api::TaskRecord> tasks;
  for (const api::TaskRecord& task : status.tasks) tasks[task.ordinal] = task;

  Lag lag = Lag::None;
  // The latest word first. A node may have a run that was dumped beside the one that went on from it.
  std::ranges::sort(attempts, std::greater{}, [](const api::Attempt& attempt) {
    return std::tuple(-attempt.ordinal, attempt.attempt, !attempt.task,
                      attempt.task ? history::progressOf(*attempt.task) : history::Progress{});
  });
  for (int previous = -1; const api::Attempt& attempt : attempts) {
    const auto position = static_cast<std::size_t>(attempt.ordinal);
    const api::TaskRecord* known = tasks.contains(attempt.ordinal) ? &tasks.at(attempt.ordinal) : nullptr;
    if (!attempt.start || position >= count || done[position] || attempt.ordinal == previous ||
        !isNews(attempt, known, job, hasGoneBack))
      continue;
    previous = attempt.ordinal;
    lag =
        std::max(lag, known != nullptr && known->attempt == attempt.attempt ? Lag::OfCrash : Lag::OfRestore);
    takeStart(job, attempt);
    const int retries = known != nullptr ? known->retries : 0;
    const bool mayRetry =
        retries < job.spec.backoffLimit && scheduler::isWorthRetrying(scheduler::reasonNamed(attempt.reason));
    // A node knows nothing of spec.backoffLimit.
    const bool isOwedRetry =
        mayRetry && attempt.phase == api::Phase::Failed && attempt.certainty == api::Certainty::Reported;
    const bool isNewRetry =
        mayRetry && (isOwedRetry || attempt.exitCode > 0) && (known == nullptr || !known->retryAt);
    if (!attempt.end) {
      tasks[attempt.ordinal] = *attempt.task;
    } else if (attempt.wasRequeued() || isOwedRetry) {
      tasks[attempt.ordinal] = {
          .ordinal = attempt.ordinal,
          .attempt = attempt.attempt,
          .reason = attempt.reason,
          .message = attempt.message,
          .since = attempt.end,
          .failedLaunches = attempt.failedLaunches + (attempt.reason == "LaunchFailed" ? 1 : 0),
          .retries = retries + (isNewRetry ? 1 : 0)};
    } else {
      tasks.erase(attempt.ordinal);
      done[position] = true;
      failed[position] = attempt.phase != api::Phase::Succeeded;
      if (!job.spec.array) takeEnd(status, attempt);
      if (job.spec.array && failed[position])
        std::tie(status.exitCode, status.message) =
            std::pair(std::max(status.exitCode, attempt.exitCode), attempt.message);
    }
  }
  if (lag == Lag::None) return lag;

  status.tasks.clear();
  for (const auto& [ordinal, task] : tasks) status.tasks.push_back(task);
  status.claims.clear();
  status.reserved = false;
  std::tie(array.doneBitmap, array.failedBitmap) =
      std::pair(api::encodeBitmap(done), api::encodeBitmap(failed));
  array.failed = static_cast<int>(std::ranges::count(failed, true));
  if (job.spec.array) status.array = array;
  return lag;
}

}  // namespace giveway::controller
