#include "operator/scheduler/cycle/enforcement.hpp"

#include "operator/scheduler/cycle/lifecycle.hpp"
#include "operator/scheduler/explain/words.hpp"
#include "operator/scheduler/policy/eligibility.hpp"
#include "operator/scheduler/policy/quotas.hpp"

namespace giveway::scheduler {
namespace {

// A run without spec.timeLimit keeps the default that it started with, and one that filled a gap keeps the
// gap.
void applyTimeLimit(Model& model, const Task& task) {
  const Job& job = *task.job;
  const auto limit = limitIn(task.tier(), job.spec);
  if (!job.spec.timeLimit || !limit) return;
  const Duration granted = task.record.shortened ? std::min(task.record.granted, *limit) : *limit;
  if (granted == task.record.granted) return;
  api::TaskRecord record = task.record;
  record.granted = granted;
  model.rewrite(task, std::move(record), task.reason);
  model.editStatus(job).timeLimit = granted;
  model.journal().noteChange(job.id);
}

void pauseIfDue(Model& model, const Task& task) {
  const Job& job = *task.job;
  const api::OnExhaustion action = budgetActionFor(job);
  if (action == api::OnExhaustion::Requeue) {
    const Cause cause =
        job.mayRunAgain() ? budgetUsed(*job.account) : Cause{Because::BudgetUsedWithoutRequeue};
    stop(model, task, verdictOf(api::Phase::Pending, cause, job), Warning::BySignal);
  } else if (action == api::OnExhaustion::Suspend) {
    suspend(model, task, budgetUsed(*job.account));
  } else if (job.spec.suspend) {
    suspend(model, task, {Because::SuspendedByUser});
  }
}

}  // namespace

void updateJob(Model& model, const Job& job, const api::JobSpec& spec) {
  if (spec == job.spec) return;
  const bool hasNewLimit = spec.timeLimit != job.spec.timeLimit;
  model.respecify(job, spec);
  if (!hasNewLimit) return;
  for (const auto& [ordinal, task] : job.tasks) {
    api::TaskRecord record = task.record;
    record.shortened = false;
    model.rewrite(task, std::move(record), task.reason);
    const Plan* plan = model.calendar().planOf(task);
    if (!task.waiting() || plan == nullptr || !plan->claim) continue;
    Plan unclaimed = *plan;  // so that it is made again, for the new length
    unclaimed.claim = false;
    unclaimed.start = model.now();
    model.book(task, std::move(unclaimed));
  }
}

void enforce(Model& model, const Job& job) {
  const bool restartWanted = job.spec.restartRequest > job.status.observedRestartRequest.value_or(0);
  if (restartWanted) model.editStatus(job).observedRestartRequest = job.spec.restartRequest;
  for (const auto& [ordinal, task] : job.tasks) {
    if (!task.running() && !task.frozen()) continue;
    applyTimeLimit(model, task);
    if (restartWanted && job.mayRunAgain()) {
      stop(model, task, verdictOf(api::Phase::Pending, {Because::Restarted}, job));
    } else if (task.frozen()) {
      model.journal().noteChange(job.id);  // what keeps it frozen may have changed
    } else {
      pauseIfDue(model, task);
    }
  }
}

Time enforceMaintenance(Model& model) {
  Time next = kNever;
  for (const auto& [name, spec] : model.reservations()) {
    if (!spec.accounts.empty() || spec.end.value_or(kNever) <= model.now()) continue;
    const Time begin = spec.start.value_or(Time{});
    TaskSet due;
    for (const std::string& node : spec.nodes) {
      if (model.nodes().find(node) == nullptr) continue;
      for (const Span& span : model.calendar().timeline().spans(model.nodes().byName().at(node))) {
        if (span.tag.use != Use::Running || span.end <= begin || !span.tag.task->tier().preemptible())
          continue;
        const Time tellAt = begin - wayOf(*span.tag.task).notice;
        if (tellAt <= model.now()) due.insert(span.tag.task);
        if (tellAt > model.now()) next = std::min(next, tellAt);
      }
    }
    for (const Task* task : due) clearForMaintenance(model, *task, name);
  }
  return next;
}

}  // namespace giveway::scheduler
