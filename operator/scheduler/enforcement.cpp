#include "operator/scheduler/enforcement.hpp"

#include <fmt/format.h>

#include <cmath>

#include "operator/scheduler/accounts.hpp"
#include "operator/scheduler/admission.hpp"
#include "operator/scheduler/lifecycle.hpp"
#include "operator/scheduler/occupancy.hpp"

namespace giveway::scheduler {
namespace {

using api::OnExhaustion;

constexpr const char* kSuspendedByUserMessage = "Frozen by spec.suspend; set it to false to go on.";
// Sums of doubles must not leave a budget unspent by a rounding error.
constexpr double kNegligibleCpuSeconds = 1e-4;

OnExhaustion budgetAction(const Job& job) {
  return outOfBudget(job) ? job.account->spec.budget->onExhaustion : OnExhaustion::Finish;
}

// A run without spec.timeLimit keeps the default that it started with, and one that filled a gap keeps the
// gap.
void applyTimeLimit(State& state, Task& task) {
  const auto limit = limitOf(*task.job);
  if (!task.job->spec.timeLimit || !limit) return;
  const Duration granted = task.record.shortened ? std::min(task.record.granted, *limit) : *limit;
  if (granted == task.record.granted) return;
  vacate(state, task);
  task.record.granted = granted;
  occupy(state, task);
  task.job->status.timeLimit = granted;
  state.changed.insert(task.job->id);
}

}  // namespace

void enforce(State& state, Job& job) {
  const bool restartWanted = job.spec.restartRequest > job.status.observedRestartRequest.value_or(0);
  if (restartWanted) job.status.observedRestartRequest = job.spec.restartRequest;
  for (auto& [ordinal, task] : job.tasks) {
    if (!task.running() && !task.frozen()) continue;
    applyTimeLimit(state, task);
    if (restartWanted && job.mayRunAgain()) {
      stop(state, task, {api::Phase::Pending, reason::kRestarted, "Requeued by spec.restartRequest."}, false);
    } else if (task.frozen()) {
      state.changed.insert(job.id);  // what keeps it frozen may have changed
    } else if (budgetAction(job) == OnExhaustion::Requeue) {
      const std::string message =
          job.mayRunAgain()
              ? budgetMessage(*job.account)
              : fmt::format("Account {} has used its budget; spec.requeue is false, so it ends.",
                            job.account->name);
      stop(state, task, {api::Phase::Pending, reason::kBudgetExhausted, message}, true);
    } else if (budgetAction(job) == OnExhaustion::Suspend) {
      suspend(state, task, reason::kBudgetExhausted, budgetMessage(*job.account));
    } else if (job.spec.suspend) {
      suspend(state, task, reason::kSuspendedByUser, kSuspendedByUserMessage);
    }
  }
}

bool exhaustBudgets(State& state) {
  bool any = false;
  for (auto& [name, account] : state.accounts) {
    if (account.exhausted || account.used + kNegligibleCpuSeconds < budgetOf(account)) continue;
    account.exhausted = any = true;
  }
  return any;
}

Time nextExhaustion(const State& state) {
  Time next = kNever;
  for (const auto& [name, account] : state.accounts) {
    if (account.exhausted || !account.spec.budget || account.rate <= 0) continue;
    const double left = (budgetOf(account) - account.used - kNegligibleCpuSeconds) / account.rate;
    if (left < seconds(kNever - state.now())) {
      next = std::min(
          next, state.now() + Duration{std::max<std::int64_t>(std::llround(std::ceil(left * 1000)), 1)});
    }
  }
  return next;
}

Time enforceMaintenance(State& state) {
  Time next = kNever;
  for (const auto& [name, spec] : state.reservations) {
    const Room room{
        .reservation = name, .begin = spec.start.value_or(Time{}), .end = spec.end.value_or(kNever)};
    if (!spec.accounts.empty() || room.end <= state.now()) continue;
    TaskSet due;
    for (const std::string& node : spec.nodes) {
      for (const Span& span : state.timeline.spans(state.nodeNamed(node))) {
        if (span.tag.use != Use::Running || span.end <= room.begin || !span.tag.task->tier().preemptible())
          continue;
        const Time tellAt = room.begin - noticeFor(*span.tag.task);
        if (tellAt <= state.now()) {
          due.insert(span.tag.task);
        } else {
          next = std::min(next, tellAt);
        }
      }
    }
    for (Task* task : due) clearForMaintenance(state, *task, room);
  }
  return next;
}

std::optional<Obstacle> thawObstacle(const Task& task) {
  const Job& job = *task.job;
  const api::TaskRecord& record = task.record;
  if (record.reason == reason::kTimeLimit && record.ranFor >= record.granted + task.tier().spec.overtime) {
    return Obstacle{reason::kTimeLimit, timeLimitMessage(task)};
  }
  if (budgetAction(job) != OnExhaustion::Finish)
    return Obstacle{reason::kBudgetExhausted, budgetMessage(*job.account)};
  if (job.spec.suspend) return Obstacle{reason::kSuspendedByUser, kSuspendedByUserMessage};
  return std::nullopt;
}

std::string timeLimitMessage(const Task& task) {
  const std::string reached =
      fmt::format("It reached its time limit of {}", formatDuration(task.record.granted));
  const api::TierSpec& tier = task.tier().spec;
  if (tier.onTimeLimit == api::OnTimeLimit::Fail) return reached + ".";
  if (tier.onTimeLimit == api::OnTimeLimit::Requeue)
    return reached + (task.job->mayRunAgain() ? ", and runs again." : ".");
  const std::string most =
      tier.maxTimeLimit ? fmt::format(", to at most {},", formatDuration(*tier.maxTimeLimit)) : "";
  return fmt::format("{} and is frozen; raise spec.timeLimit{} to let it go on.", reached, most);
}

}  // namespace giveway::scheduler
