#include "operator/scheduler/cycle/parking.hpp"

#include "operator/scheduler/cycle/enforcement.hpp"
#include "operator/scheduler/cycle/lifecycle.hpp"
#include "operator/scheduler/explain/words.hpp"
#include "operator/scheduler/policy/eligibility.hpp"

namespace giveway::scheduler {
namespace {

constexpr std::array kWarnAtPercent{0, 50, 90};  // of maxParked

void noteWhetherParked(Model& model, const Task& task, bool isParked) {
  if (task.record.parkedSince.has_value() == isParked) return;
  api::TaskRecord record = task.record;
  record.parkedSince = isParked ? std::optional(model.now()) : std::nullopt;
  model.rewrite(task, std::move(record), task.reason);
  model.noteParkingWarnings(task, 0);
  model.journal().noteChange(task.job->id);
}

Time warnOrEnd(Model& model, const Task& task) {
  const Duration most = *task.tier().spec.maxParked;
  if (model.now() >= task.parkedUntil()) {
    stop(model, task,
         verdictOf(api::Phase::Failed, {.kind = Because::ParkedTooLong, .limit = most}, *task.job),
         Warning::BySignal);
    return kNever;
  }
  int due = 0;
  Time next = task.parkedUntil();
  for (const int percent : kWarnAtPercent) {
    const Time at = *task.record.parkedSince + most * percent / 100;
    at <= model.now() ? void(++due) : void(next = std::min(next, at));
  }
  if (due > task.parkingWarnings) {
    model.noteParkingWarnings(task, due);
    const Cause cause{.kind = Because::ParkedUntil, .limit = most, .time = task.parkedUntil()};
    announce(model, task, Warned{Reason::ParkedTooLong, wordsFor(cause, *task.job)});
  }
  return next;
}

}  // namespace

Time enforceParking(Model& model, const std::vector<const Task*>& frozen) {
  Time next = kNever;
  for (const Task* task : frozen) {
    noteWhetherParked(model, *task, whyParked(*task).has_value());
    if (!task->record.parkedSince || task->record.dumping) continue;
    enforceBudget(model, *task);
    if (task->parkedUntil() < kNever && !task->record.dumping) next = std::min(next, warnOrEnd(model, *task));
  }
  return next;
}

}  // namespace giveway::scheduler
