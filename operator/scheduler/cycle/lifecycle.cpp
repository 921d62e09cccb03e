#include "operator/scheduler/cycle/lifecycle.hpp"

#include <cmath>

#include "api/indices.hpp"
#include "operator/scheduler/cycle/dependents.hpp"
#include "operator/scheduler/cycle/queueing.hpp"
#include "operator/scheduler/explain/words.hpp"
#include "operator/scheduler/policy/eligibility.hpp"

namespace giveway::scheduler {
namespace {

using api::Phase;

void announce(Model& model, const Task& task, const decltype(Decision::what)& what) {
  model.journal().note({task.key(), task.record, what});
}

void addSeconds(std::optional<double>& total, double more) {
  total = std::round((total.value_or(0) + more) * 1000) / 1000;
}

// The record of a task with processes, as it enters a phase now.
api::TaskRecord entering(const Model& model, const Task& task, Phase phase, std::string message) {
  api::TaskRecord record = task.record;
  record.ranFor = task.ranAt(model.now());
  record.since = model.now();
  record.phase = phase;
  record.message = std::move(message);
  return record;
}

void freeze(Model& model, const Task& task, const Cause& cause) {
  model.withdraw(task);
  model.rewrite(task, entering(model, task, Phase::Suspended, wordsFor(cause, *task.job)), reasonOf(cause));
}

void tellToStop(Model& model, const Task& task, const Verdict& verdict, Warning warning) {
  api::TaskRecord record = entering(model, task, Phase::Stopping, verdict.message);
  record.next = verdict.next;
  record.exitCode = verdict.exitCode;
  record.warned = warning == Warning::BySignal;
  model.rewrite(task, std::move(record), verdict.reason);
}

void recordStart(Model& model, const Task& task) {
  const Job& job = *task.job;
  const Account& account = task.account();
  const api::Member& member =
      *std::ranges::find(account.spec.members, job.metadata.space, &api::Member::space);
  api::JobStatus& status = model.editStatus(job);
  if (!status.startTime || !job.spec.array) status.startTime = model.now();
  status.attempt = std::max(status.attempt, task.record.attempt);
  status.timeLimit = task.record.granted;
  status.owner = {account.name, account.uid, member.uid, member.gid, member.groups, member.home};
  status.resources = task.total;
  status.nodes.clear();
  for (const api::Part& part : task.record.parts) status.nodes.push_back(part.node);
}

void startAttempt(Model& model, const Task& task, const Plan& plan) {
  const Job& job = *task.job;
  const bool outOfTurn = isOpportunistic(job) && (plan.overstays || !plan.footing.inTurn);
  const bool isFirstStart = !job.status.startTime;
  Started started{.waited = model.now() - task.record.since.value_or(task.submitted)};
  if (task.victimsToldAt) started.sinceVictimsTold = model.now() - *task.victimsToldAt;
  model.beginRun(
      task,
      {.ordinal = task.record.ordinal,
       .attempt = task.record.attempt + 1,
       .phase = Phase::Running,
       .parts = model.partsOf(plan.shares),
       .granted = plan.granted,
       .shortened = plan.granted < job.limit,
       .since = model.now(),
       .outOfTurn = outOfTurn,
       .overstays = outOfTurn && plan.overstays,
       .requeueable = job.spec.requeue.value_or((outOfTurn ? wayOutOfTurn(job) : wayOf(job)).startsAgain())},
      withWhatTheyKeep(plan.shares));
  recordStart(model, task);
  announce(model, task, started);
  if (isFirstStart) model.agenda().admit(model.jobs().dependentsOf(job));
  model.agenda().admit(model.jobs().dependentsOf(task));
  queueNextTask(model, job);
}

void giveWay(Model& model, const Task& victim, const Way& way, const std::string& by,
             std::optional<JobId> byId) {
  const Job& job = *victim.job;
  ++model.editStatus(job).preemptions;
  model.editStatus(job).preemptedBy = by;
  if (way.keepsProcesses()) {
    freeze(model, victim, {.kind = Because::FrozenFor, .job = by});
  } else if (way.startsAgain()) {
    tellToStop(model, victim, verdictOf(Phase::Pending, {.kind = Because::RequeuedFor, .job = by}, job),
               Warning::BySignal);
  } else {
    const Because kind = job.mayRunAgain() ? Because::CancelledByTier : Because::CancelledWithoutRequeue;
    tellToStop(model, victim, verdictOf(Phase::Cancelled, {.kind = kind, .job = by}, job), Warning::BySignal);
  }
  announce(model, victim, Preempted{way.action, byId});
}

// The way depends on the preemptor's right, and that on the node. So it is asked on a node that the plan
// uses.
Way wayFor(const Scene& scene, const Task& victim, const Task& preemptor, const Plan& plan) {
  Way way = wayOf(victim);
  for (const Share& share : victim.shares) {
    if (std::ranges::count(scene.spans(share.node), &plan, [](const Span& span) { return span.tag.plan; }) ==
        0)
      continue;
    const Time at = plan.claim ? scene.now() : plan.start;
    way = wayOf(victim, rightToDisplace(scene, {preemptor, plan.footing}, victim, share.node, at));
  }
  return way;
}

Verdict cancellation(const Job& job) {
  return verdictOf(Phase::Cancelled, {job.metadata.deletionTimestamp ? Because::Deleted : Because::Cancelled},
                   job);
}

Verdict arrayVerdict(const Job& job) {
  const auto failed = std::ranges::count(job.failed, true);
  Verdict verdict =
      failed == 0
          ? verdictOf(Phase::Succeeded, {Because::ArraySucceeded}, job)
          : verdictOf(Phase::Failed,
                      {.kind = Because::ArrayFailed, .detail = job.status.message, .count = failed}, job);
  verdict.exitCode = failed == 0 ? 0 : job.status.exitCode;
  return verdict;
}

// The task has no processes, and `record` is the last that it had.
void finishTask(Model& model, const Task& task, api::TaskRecord record, const Verdict& verdict,
                double lostCpuSeconds) {
  const Job& job = *task.job;
  const bool failed = verdict.next != Phase::Succeeded;
  const bool hadProcesses = !record.parts.empty();
  if (job.spec.array && failed) {
    const int index = job.indices[static_cast<std::size_t>(record.ordinal)];
    api::JobStatus& status = model.editStatus(job);
    status.message = wordsFor({.kind = Because::TaskFailed, .detail = verdict.message, .count = index}, job);
    status.exitCode = std::max(status.exitCode, verdict.exitCode);
  }
  record.phase = record.next = verdict.next;
  record.reason = textOf(verdict.reason);
  record.message = verdict.message;
  model.journal().note({task.key(), std::move(record), Finished{verdict.next, lostCpuSeconds}});
  model.agenda().admit(model.jobs().dependentsOf(task));
  model.markDone(task, failed);

  if (!job.spec.array) return finishJob(model, job, verdict);
  if (job.spec.cancel && job.tasks.empty()) return finishJob(model, job, cancellation(job));
  if (job.doneCount == job.taskCount()) return finishJob(model, job, arrayVerdict(job));
  // Its processes may have been all that bound it to a tier or an account which it cannot use.
  if (job.obstacle && hadProcesses && !job.hasProcesses()) model.agenda().admit(job.id);
  queueNextTask(model, job);
}

// For a task that has processes.
void stopForGood(Model& model, const Task& task, Verdict verdict) {
  if (!task.stopping()) return stop(model, task, verdict);
  verdict.exitCode = task.record.exitCode;
  if (task.record.next == Phase::Pending) overrule(model, task, verdict);
}

}  // namespace

void launch(Model& model, const Task& task, const Plan& plan) {
  if (task.waiting()) return startAttempt(model, task, plan);
  model.rewrite(task, entering(model, task, Phase::Running, ""), Reason::None);
  announce(model, task, Resumed{});
}

void preempt(Model& model, const Task& victim, const Task& preemptor) {
  const Plan& plan = *model.calendar().planOf(preemptor);
  const Way way = wayFor(Scene(model), victim, preemptor, plan);
  // Plans shift with each start, so a victim could be started and stopped for one preemptor for ever. After
  // the second time it stays out until that one is due.
  const bool isSecondTime = victim.displacedBy.contains(preemptor.id);
  model.noteDisplacement(victim, preemptor,
                         isSecondTime ? std::max(plan.start, model.now()) + std::chrono::seconds{1} : Time{});
  giveWay(model, victim, way, preemptor.job->name(), preemptor.job->id);
  // Until its thaw is planned, others must have some idea of when its memory will be free.
  if (victim.frozen()) model.expectKeptUntil(victim, plan.end + victim.remainingAt(model.now()));
}

void clearForMaintenance(Model& model, const Task& victim, const std::string& reservation) {
  giveWay(model, victim, wayOf(victim), "reservation " + reservation, std::nullopt);
}

void suspend(Model& model, const Task& task, const Cause& cause) {
  freeze(model, task, cause);
  announce(model, task, Suspended{});
}

void stop(Model& model, const Task& task, Verdict verdict, Warning warning) {
  const bool hasRun = verdict.reason != Reason::LaunchFailed;
  if (verdict.next == Phase::Pending && hasRun && !task.job->mayRunAgain()) verdict.next = Phase::Failed;
  tellToStop(model, task, verdict, warning);
  announce(model, task, Stopped{});
}

void overrule(Model& model, const Task& task, const Verdict& verdict) {
  api::TaskRecord record = task.record;
  std::tie(record.next, record.message, record.exitCode) =
      std::tie(verdict.next, verdict.message, verdict.exitCode);
  model.rewrite(task, std::move(record), verdict.reason);
  model.journal().noteChange(task.job->id);
}

void reachTimeLimit(Model& model, const Task& task) {
  const api::OnTimeLimit action = task.tier().spec.onTimeLimit;
  if (action != api::OnTimeLimit::Suspend) {
    const Phase next = action == api::OnTimeLimit::Requeue ? Phase::Pending : Phase::Failed;
    return stop(model, task, verdictOf(next, timeLimitReached(task), *task.job));
  }
  if (task.reason != Reason::TimeLimit) suspend(model, task, timeLimitReached(task));
  api::TaskRecord record = task.record;
  record.ranFor = task.allowed();  // the node's clock is the one that counts
  model.rewrite(task, std::move(record), task.reason);
}

void confirmGone(Model& model, const Task& task) {
  const Job& job = *task.job;
  const api::TaskRecord last = task.record;
  const bool wasPreempted = task.reason == Reason::Preempted;
  const double ranCpuSeconds = static_cast<double>(task.total.cpus) * seconds(last.ranFor);
  addSeconds(model.editStatus(job).runSeconds, seconds(last.ranFor));
  if (wasPreempted) addSeconds(model.editStatus(job).lostCpuSeconds, ranCpuSeconds);
  model.endRun(task);
  if (last.next != Phase::Pending)
    return finishTask(model, task, last, {last.next, task.reason, last.message, last.exitCode},
                      wasPreempted ? ranCpuSeconds : 0);
  if (wasPreempted && !last.outOfTurn) regainPlace(model, task);
  model.editStatus(job).nodes.clear();
  announce(model, task, Requeued{ranCpuSeconds});
  model.agenda().admit(job.id);
}

void finishJob(Model& model, const Job& job, const Verdict& verdict) {
  const std::string reason = textOf(verdict.reason);
  if (job.doneCount == 0)
    model.journal().note({{job.id, 0},
                          {.phase = verdict.next, .reason = reason, .message = verdict.message},
                          Finished{verdict.next}});
  api::JobStatus& status = model.editStatus(job);
  status.phase = verdict.next;
  status.reason = reason;
  status.message = verdict.message;
  status.exitCode = verdict.exitCode;
  status.completionTime = model.now();
  status.conditions = {{.type = verdict.next == Phase::Succeeded ? "Complete" : "Failed",
                        .reason = reason,
                        .message = verdict.message,
                        .lastTransitionTime = std::chrono::floor<std::chrono::seconds>(model.now())}};
  model.finish(job);
  noteEnd(model, job);
}

void cancelTasks(Model& model, const Job& job) {
  if (!job.spec.array || job.spec.array->cancelled.empty()) return;
  const Verdict verdict = verdictOf(Phase::Cancelled, {Because::TaskCancelled}, job);
  for (const int index : api::parseIndices(job.spec.array->cancelled)) {
    const auto [place, end] = std::ranges::equal_range(job.indices, index);
    const int ordinal = static_cast<int>(place - job.indices.begin());
    if (place == end || job.isDone(ordinal)) continue;
    const Task& task = model.taskOf(job, ordinal);
    task.waiting() ? finishTask(model, task, task.record, verdict, 0) : stopForGood(model, task, verdict);
  }
}

void cancelJob(Model& model, const Job& job) {
  for (auto entry = job.tasks.begin(); entry != job.tasks.end();) {
    const Task& task = (entry++)->second;
    task.waiting() ? model.erase(task) : stopForGood(model, task, cancellation(job));
  }
  model.journal().noteChange(job.id);
  if (job.tasks.empty()) finishJob(model, job, cancellation(job));
}

}  // namespace giveway::scheduler
