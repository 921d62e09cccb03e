#include "operator/scheduler/lifecycle.hpp"

#include <fmt/format.h>

#include <cmath>

#include "api/indices.hpp"
#include "operator/scheduler/admission.hpp"
#include "operator/scheduler/dependencies.hpp"
#include "operator/scheduler/occupancy.hpp"
#include "operator/scheduler/queue.hpp"

namespace giveway::scheduler {
namespace {

using api::OnPreemption;
using api::Phase;

void note(State& state, const Task& task, const decltype(Decision::what)& what) {
  state.decisions.push_back({task.key(), task.record, what});
  state.changed.insert(task.job->id);
}

// Moves a task that has processes to another phase.
void enter(State& state, Task& task, Phase phase, std::string why, std::string message) {
  dequeue(state, task);
  vacate(state, task);
  api::TaskRecord& record = task.record;
  record.ranFor = task.ranAt(state.now());
  record.since = state.now();
  record.phase = phase;
  record.reason = std::move(why);
  record.message = std::move(message);
  task.holdsCpus = task.holdsCpus || phase == Phase::Running;
  occupy(state, task);
}

void tellToStop(State& state, Task& task, Verdict verdict, bool warn) {
  task.record.next = verdict.next;
  task.record.exitCode = verdict.exitCode;
  task.record.warned = warn;
  enter(state, task, Phase::Stopping, std::move(verdict.reason), std::move(verdict.message));
}

void start(State& state, Task& task, const Plan& plan) {
  Job& job = *task.job;
  const bool outOfTurn = job.isOpportunistic() && (plan.overstays || !task.inTurn);
  const OnPreemption displacement = displacementOf(task, outOfTurn ? Right::Turn : Right::Tier);
  Started started{.waited = state.now() - task.record.since.value_or(task.submitted)};
  if (task.victimsToldAt) started.sinceVictimsTold = state.now() - *task.victimsToldAt;
  task.shares = plan.shares;
  task.cpus = cpusOf(plan.shares);
  task.holdsCpus = true;
  task.record = {.ordinal = task.record.ordinal,
                 .attempt = task.record.attempt + 1,
                 .parts = state.partsOf(plan.shares),
                 .granted = plan.granted,
                 .shortened = plan.granted < job.limit,
                 .since = state.now(),
                 .outOfTurn = outOfTurn,
                 .overstays = outOfTurn && plan.overstays,
                 .requeueable = job.spec.requeue.value_or(displacement == OnPreemption::Requeue)};
  dequeue(state, task);
  task.record.phase = Phase::Running;
  occupy(state, task);

  const bool isFirstStart = !job.status.startTime;
  if (isFirstStart || !job.spec.array) job.status.startTime = state.now();
  job.status.attempt = std::max(job.status.attempt, task.record.attempt);
  job.status.timeLimit = task.record.granted;
  job.status.owner = ownerOf(job);
  job.status.nodes.clear();
  job.status.resources = Resources{};
  for (const api::Part& part : task.record.parts) {
    job.status.nodes.push_back(part.node);
    *job.status.resources += part.resources;
  }
  note(state, task, started);
  if (isFirstStart) notifyDependents(state, job);
  notifyDependents(state, task);
  feed(state, job);
}

void displace(State& state, Task& victim, OnPreemption action, const std::string& by,
              std::optional<JobId> byId) {
  ++victim.job->status.preemptions;
  victim.job->status.preemptedBy = by;
  if (action == OnPreemption::Suspend) {
    enter(state, victim, Phase::Suspended, reason::kPreempted,
          fmt::format("Frozen for {}; it goes on when its CPUs are free.", by));
  } else if (action == OnPreemption::Requeue) {
    tellToStop(state, victim,
               {Phase::Pending, reason::kPreempted,
                fmt::format("Preempted by {}; it keeps its place in the queue.", by)},
               true);
  } else {
    tellToStop(state, victim,
               {Phase::Cancelled, reason::kPreempted,
                fmt::format("Preempted by {}; {}.", by,
                            victim.job->mayRunAgain() ? "its tier cancels preempted jobs"
                                                      : "spec.requeue is false, so it ends")},
               true);
  }
  note(state, victim, Preempted{action, byId});
}

void addSeconds(std::optional<double>& total, double more) {
  total = std::round((total.value_or(0) + more) * 1000) / 1000;
}

Verdict arrayVerdict(const Job& job) {
  const auto failed = std::ranges::count(job.failed, true);
  if (failed == 0)
    return {Phase::Succeeded, reason::kCompleted,
            fmt::format("All {} succeeded.", countOf(job.taskCount(), "task")), 0};
  return {Phase::Failed, reason::kTasksFailed,
          fmt::format("{} of {} failed. {}", failed, countOf(job.taskCount(), "task"), job.status.message),
          job.status.exitCode};
}

Verdict cancellation(const Job& job) {
  return {Phase::Cancelled, reason::kCancelled,
          job.metadata.deletionTimestamp ? "Cancelled because it was deleted." : "Cancelled by spec.cancel."};
}

void finishTask(State& state, Task& task, double lostCpuSeconds) {
  Job& job = *task.job;
  api::TaskRecord& record = task.record;
  const Verdict verdict{record.next, record.reason, record.message, record.exitCode};
  const auto ordinal = static_cast<std::size_t>(record.ordinal);
  record.phase = verdict.next;
  note(state, task, Finished{verdict.next, verdict.reason == reason::kPreempted ? lostCpuSeconds : 0});
  job.done[ordinal] = true;
  job.failed[ordinal] = verdict.next != Phase::Succeeded;
  ++job.doneCount;
  if (job.spec.array && job.failed[ordinal]) {
    job.status.message = fmt::format("Task {}: {}", job.indices[ordinal], verdict.message);
    job.status.exitCode = std::max(job.status.exitCode, verdict.exitCode);
  }
  notifyDependents(state, task);
  job.tasks.erase(static_cast<int>(ordinal));

  if (!job.spec.array) {
    finishJob(state, job, verdict);
  } else if (job.spec.cancel && job.tasks.empty()) {
    finishJob(state, job, cancellation(job));
  } else if (job.doneCount == job.taskCount()) {
    finishJob(state, job, arrayVerdict(job));
  } else {
    feed(state, job);
  }
}

void stopForGood(State& state, Task& task, const Verdict& verdict) {
  api::TaskRecord& record = task.record;
  if (task.running() || task.frozen()) return stop(state, task, verdict, false);
  if (record.next == Phase::Pending)
    std::tie(record.next, record.reason, record.message) =
        std::tie(verdict.next, verdict.reason, verdict.message);
}

}  // namespace

void launch(State& state, Task& task, const Plan& plan) {
  if (task.waiting()) {
    start(state, task, plan);
  } else {
    enter(state, task, Phase::Running, "", "");
    note(state, task, Resumed{});
  }
  task.victimsToldAt.reset();
}

void preempt(State& state, Task& victim, Task& preemptor) {
  // A job that is displaced only for being opportunistic is requeued, even if its tier would cancel it.
  OnPreemption action = victim.job->onPreemption();
  for (const Share& share : victim.shares) {
    const Time at = preemptor.plan->claim ? state.now() : preemptor.plan->start;
    const auto isWanted = [&](const Span& span) {
      return span.tag.use == Use::Planned && span.tag.task == &preemptor;
    };
    if (std::ranges::none_of(state.timeline.spans(share.node), isWanted)) continue;
    action = displacementOf(victim, rightToDisplace(state, preemptor, victim, share.node, at));
  }
  // Plans that shift with each start could otherwise start and stop one victim for ever.
  if (!victim.displacedBy.insert(preemptor.id).second) {
    victim.restsUntil = std::max(preemptor.plan->start, state.now()) + std::chrono::seconds{1};
    state.alarms.insert(victim.restsUntil);
  }
  displace(state, victim, action, preemptor.job->name(), preemptor.job->id);
  if (!preemptor.victimsToldAt) preemptor.victimsToldAt = state.now();
  state.changed.insert(preemptor.job->id);
  if (victim.frozen()) {
    // Until its thaw is planned, others must have some idea of when its memory will be free.
    vacate(state, victim);
    victim.keptUntil = preemptor.plan->end + victim.remainingAt(state.now());
    occupy(state, victim);
  }
}

void clearForMaintenance(State& state, Task& victim, const Room& room) {
  displace(state, victim, victim.job->onPreemption(), "reservation " + room.reservation, std::nullopt);
}

void suspend(State& state, Task& task, const char* why, std::string message) {
  task.keptUntil = kNever;
  enter(state, task, Phase::Suspended, why, std::move(message));
  note(state, task, Suspended{});
}

void stop(State& state, Task& task, Verdict verdict, bool warn) {
  const bool hasRun = verdict.reason != reason::kLaunchFailed;
  if (verdict.next == Phase::Pending && hasRun && !task.job->mayRunAgain()) verdict.next = Phase::Failed;
  tellToStop(state, task, std::move(verdict), warn);
  note(state, task, Stopped{});
}

void confirmFrozen(State& state, Task& task) {
  vacate(state, task);
  task.holdsCpus = false;
  occupy(state, task);
}

void confirmGone(State& state, Task& task) {
  vacate(state, task);
  api::TaskRecord& record = task.record;
  const double ranCpuSeconds = static_cast<double>(task.cpus) * seconds(record.ranFor);
  task.shares.clear();
  task.holdsCpus = false;
  task.cpus = task.job->leastCpus;
  addSeconds(task.job->status.runSeconds, seconds(record.ranFor));
  if (record.reason == reason::kPreempted) addSeconds(task.job->status.lostCpuSeconds, ranCpuSeconds);
  if (record.next != Phase::Pending) return finishTask(state, task, ranCpuSeconds);
  if (record.reason == reason::kPreempted && !record.outOfTurn) regainPlace(state, task);

  record = {.ordinal = record.ordinal,
            .attempt = record.attempt,
            .reason = record.reason,
            .message = record.message,
            .since = state.now()};
  task.job->status.nodes.clear();
  note(state, task, Requeued{ranCpuSeconds});
  state.toAdmit.insert(task.job->id);
}

void finishJob(State& state, Job& job, const Verdict& verdict) {
  for (auto& [ordinal, task] : job.tasks) dequeue(state, task);
  job.tasks.clear();
  if (job.doneCount == 0) {
    state.decisions.push_back({{job.id, 0},
                               {.phase = verdict.next, .reason = verdict.reason, .message = verdict.message},
                               Finished{verdict.next}});
  }
  api::JobStatus& status = job.status;
  status.phase = verdict.next;
  status.reason = verdict.reason;
  status.message = verdict.message;
  status.exitCode = verdict.exitCode;
  status.completionTime = state.now();
  status.conditions = {{.type = verdict.next == Phase::Succeeded ? "Complete" : "Failed",
                        .reason = verdict.reason,
                        .message = verdict.message,
                        .lastTransitionTime = std::chrono::floor<std::chrono::seconds>(state.now())}};
  job.obstacle.reset();
  state.held.erase(job.id);
  state.changed.insert(job.id);
  stopWaiting(state, job);
  notifyDependents(state, job);
}

void cancelTasks(State& state, Job& job) {
  if (!job.spec.array || job.spec.array->cancelled.empty()) return;
  for (const int index : api::parseIndices(job.spec.array->cancelled)) {
    const auto [place, end] = std::ranges::equal_range(job.indices, index);
    const int ordinal = static_cast<int>(place - job.indices.begin());
    if (place == end || job.done[static_cast<std::size_t>(ordinal)]) continue;
    Task& task = job.tasks.contains(ordinal) ? job.tasks.at(ordinal) : addTask(job, ordinal);
    stopForGood(state, task, {Phase::Cancelled, reason::kCancelled, "Cancelled by spec.array.cancelled."});
    state.changed.insert(job.id);
    if (!task.waiting()) continue;
    dequeue(state, task);
    finishTask(state, task, 0);
  }
}

void cancelJob(State& state, Job& job) {
  for (auto entry = job.tasks.begin(); entry != job.tasks.end();) {
    Task& task = entry->second;
    if (task.waiting()) {
      dequeue(state, task);
      entry = job.tasks.erase(entry);
      continue;
    }
    stopForGood(state, task, cancellation(job));
    ++entry;
  }
  state.changed.insert(job.id);
  if (job.tasks.empty()) finishJob(state, job, cancellation(job));
}

}  // namespace giveway::scheduler
