#include "cli/interactive/own_job.hpp"

#include <fmt/format.h>
#include <thread>

#include "cli/client/entries.hpp"
#include "cli/client/interrupt.hpp"
#include "cli/client/submission.hpp"
#include "cli/sbatch/notation.hpp"
#include "net/warm_up.hpp"

namespace giveway::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration kQuietWait = 1s;
constexpr Duration kPatienceForEnd = 5s;

bool isUnderWayOrOver(const api::Job& job) { return job.status.phase != api::Phase::Pending; }

std::optional<Time> foreseenStartOf(const api::Job& job) {
  return job.status.forecast.value_or(api::Forecast{}).startTime;
}

std::string wordsOnWait(const api::Job& job) {
  const std::optional<Time> start = foreseenStartOf(job);
  if (job.spec.hold) return job.status.message;
  if (!start) return job.status.message + " No start can be foreseen yet.";
  const Duration left = std::max<Duration>(*start - now(), 1s);
  const Duration rounded = left > 2min ? Duration{std::chrono::round<std::chrono::minutes>(left)}
                                       : std::chrono::ceil<std::chrono::seconds>(left);
  return fmt::format("{} It is expected to start within {}, at {}.", job.status.message,
                     formatDuration(rounded), localTime(*start));
}

// A forecast moves a little with every event.
bool isOtherWait(const api::Job& told, const api::Job& job) {
  const std::optional<Time> before = foreseenStartOf(told);
  const std::optional<Time> start = foreseenStartOf(job);
  if (told.status.reason != job.status.reason || before.has_value() != start.has_value()) return true;
  return start && std::chrono::abs(*start - *before) > std::max<Duration>(1min, (*before - now()) / 4);
}

}  // namespace

OwnJob::OwnJob(Cluster& cluster, api::Job job, Manner manner)
    : cluster_(cluster), job_(std::move(job)), manner_(manner) {
  if (!job_.spec.interactive) job_.spec.interactive.emplace();
  job_.spec.interactive->keyDigest = net::sha256InHex(key_);
  job_.spec.requeue = false;  // a second attempt would repeat output that was already shown
}

std::string OwnJob::id() const { return entryOf(job_).id(); }

void OwnJob::cancel() {
  if (std::exchange(isCancelled_, true)) return;
  try {
    const std::optional<api::Job> job = cluster_.job(job_.metadata.space, job_.metadata.name);
    if (job && !hasEnded(*job)) act(cluster_, {*job}, Action::Cancel);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("job {0} is not cancelled, so run scancel {0} later: {1}", id(), error.what()));
  }
}

void OwnJob::awaitStart(const std::stop_token& stop) {
  const auto began = std::chrono::steady_clock::now();
  const auto left = [&]() -> std::optional<Duration> {
    if (!manner_.patience) return std::nullopt;
    return std::chrono::ceil<Duration>(*manner_.patience - (std::chrono::steady_clock::now() - began));
  };
  job_ = cluster_.await(job_, isUnderWayOrOver, kQuietWait, stop);
  bool hasWaited = false;
  while (!isUnderWayOrOver(job_) && !stop.stop_requested()) {
    if (left() && left() <= Duration{})
      throw std::runtime_error(
          fmt::format("job {} cannot start in the time of --immediate. {}", id(), wordsOnWait(job_)));
    if (!manner_.quiet) {
      say(manner_.program,
          (std::exchange(hasWaited, true) ? ""
                                          : fmt::format("job {} queued and waiting for resources\n", id())) +
              wordsOnWait(job_));
    }
    job_ = cluster_.await(
        job_, [told = job_](const api::Job& job) { return isUnderWayOrOver(job) || isOtherWait(told, job); },
        left(), stop);
  }
  if (hasWaited && job_.status.startTime)
    say(manner_.program, fmt::format("job {} has been allocated resources", id()));
}

// A node that could not launch it is no reason to give up, since nothing has run.
bool OwnJob::startsAgain() {
  const int attempt = job_.status.lastAttemptOnRecord();
  const auto isSettled = [&](const api::Job& job) {
    return hasEnded(job) || job.status.phase == api::Phase::Pending ||
           job.status.lastAttemptOnRecord() != attempt;
  };
  job_ = cluster_.await(job_, isSettled, kPatienceForEnd, {});
  return isSettled(job_) && !hasEnded(job_);
}

int OwnJob::reportEnd() const {
  say(fmt::format("{}: error", manner_.program), fmt::format("job {}: {}", id(), job_.status.message));
  return std::max(exitCodeOf(job_), 1);
}

// Nothing if the job is to start again.
std::optional<int> OwnJob::visit(steps::Purpose purpose, const srun::Signals& signals, const Work& work) {
  Result result;
  bool isEndedFromHere = false;
  try {
    Destination destination(cluster_, job_, std::nullopt, key_);
    Visit visit(destination, {.purpose = purpose, .ownsJob = 1}, &signals);
    work(visit, result);
    if (result.isInterrupted) cancel();
    if (result.keepsJob || isCancelled_) return result.code;
    if (result.hasBegun) {
      isEndedFromHere = true;
      const std::string news = visit.endJob(result.code);
      say(manner_.program, news);
      return news.empty() ? result.code : std::max(result.code, 1);
    }
  } catch (const NotRunning&) {
    if (startsAgain() && !result.hasBegun) return std::nullopt;
    if (!hasEnded(job_)) throw;
    // The job may end as it was told before the answer is through.
    const bool isAsTold = isEndedFromHere && exitCodeOf(job_) == result.code && result.code != 0;
    return isAsTold || job_.status.phase == api::Phase::Succeeded ? result.code : reportEnd();
  }
  return startsAgain() ? std::nullopt : std::optional(std::max(result.code, 1));
}

int OwnJob::run(const api::Variables& inherited, steps::Purpose purpose, const srun::Signals& signals,
                const Work& work) {
  std::optional<Interrupt> interrupt(std::in_place);
  std::jthread warming(net::warmUpTls);  // for the visit, while the job is being stored
  job_ = submit(cluster_, job_, inherited, Naming::WithSuffix, interrupt->token());
  warming.join();
  std::optional<int> code;
  try {
    if (!job_.status.jobId && !Interrupt::happened()) say(manner_.program, noticeOn(job_));
    while (!code) {
      if (!interrupt) interrupt.emplace();
      awaitStart(interrupt->token());
      interrupt.reset();
      if (Interrupt::happened()) throw Interrupted(Interrupt::exitCode() - 128);
      code = hasEnded(job_) ? reportEnd() : visit(purpose, signals, work);
    }
  } catch (const Interrupted& error) {
    cancel();
    code = 128 + error.signal;
  } catch (const TurnedAway& error) {
    say(fmt::format("{}: error", manner_.program), error.what());
    return 1;
  } catch (const std::exception& error) {
    say(fmt::format("{}: error", manner_.program), error.what());
    cancel();
    return 1;
  }
  if (!isCancelled_) return *code;
  cluster_.await(job_, hasEnded, kPatienceForEnd, {});
  say(manner_.program, fmt::format("job {} is cancelled", id()));
  return *code;
}

}  // namespace giveway::cli
