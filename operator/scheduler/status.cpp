#include "operator/scheduler/status.hpp"

#include <fmt/format.h>

#include "api/indices.hpp"
#include "operator/scheduler/accounts.hpp"
#include "operator/scheduler/admission.hpp"
#include "operator/scheduler/enforcement.hpp"
#include "operator/scheduler/occupancy.hpp"
#include "operator/scheduler/queue.hpp"

namespace giveway::scheduler {
namespace {

using api::Phase;

constexpr std::size_t kLongestIndexList = 200;

// The task that speaks for the job: one that runs, if any does.
const Task* leadingTask(const Job& job) {
  const auto rank = [](const Task& task) {
    constexpr std::array kOrder{Phase::Running, Phase::Stopping, Phase::Suspended, Phase::Pending};
    return std::pair(std::ranges::find(kOrder, task.record.phase) - kOrder.begin(), !task.plan);
  };
  const Task* leader = nullptr;
  for (const auto& [ordinal, task] : job.tasks) {
    if (leader == nullptr || rank(task) < rank(*leader)) leader = &task;
  }
  return leader;
}

Obstacle whyWaiting(const State& state, const Job& job, const Task* task, const Prospect* prospect) {
  if (job.obstacle) return *job.obstacle;
  Obstacle why{reason::kPriority, "Waits behind other jobs in the queue."};
  if (task != nullptr && task->plan) {
    why = explainPlan(state, *task);
  } else if (prospect != nullptr && !prospect->why.reason.empty()) {
    why = prospect->why;
  }
  if (task == nullptr || task->record.reason.empty() || task->record.reason == reason::kBudgetExhausted)
    return why;
  return {task->record.reason, task->record.message + " " + why.message};
}

Obstacle whyFrozen(const State& state, const Task& task) {
  if (auto obstacle = thawObstacle(task)) return *obstacle;
  if (task.record.reason == reason::kPreempted) return {task.record.reason, task.record.message};
  if (limitAllowsAt(state, task, task.cpus) > state.now())
    return {reason::kAccountLimit, limitMessage(task.account())};
  const std::string what = task.plan ? " " + explainPlan(state, task).message : "";
  return {reason::kResources, "It goes on when its CPUs are free." + what};
}

Obstacle whyRunning(const Job& job, const Task& task) {
  if (!limitOf(job)) {
    return {"", fmt::format("Its limit stays {}: the tier {} allows at most {}.",
                            formatDuration(task.record.granted), job.tier->name,
                            formatDuration(*job.tier->spec.maxTimeLimit))};
  }
  if (job.spec.array) return {};
  if (task.record.outOfTurn)
    return {"", "It started out of turn, and may be displaced until its turn has come."};
  if (task.record.shortened)
    return {"", fmt::format("It was given {}, to fit a gap.", formatDuration(task.record.granted))};
  return {};
}

api::ArrayStatus arrayStatusOf(const Job& job) {
  api::ArrayStatus array{.doneBitmap = api::encodeBitmap(job.done),
                         .failedBitmap = api::encodeBitmap(job.failed)};
  std::vector<int> failed;
  for (std::size_t ordinal = 0; ordinal < job.failed.size(); ++ordinal) {
    if (job.failed[ordinal]) failed.push_back(job.indices[ordinal]);
  }
  array.failedIndices = api::formatIndices(failed, kLongestIndexList);
  array.failed = static_cast<int>(failed.size());
  array.succeeded = job.doneCount - array.failed;
  for (const auto& [ordinal, task] : job.tasks) array.running += task.waiting() ? 0 : 1;
  array.pending = job.finished() ? 0 : job.taskCount() - job.doneCount - array.running;
  return array;
}

}  // namespace

Phase phaseOf(const Job& job) {
  if (job.finished()) return job.status.phase;
  const Task* leader = leadingTask(job);
  if (leader == nullptr) return Phase::Pending;
  // An array is not stopping just because one of its tasks is.
  const bool taskStopsAlone = job.spec.array && !job.spec.cancel && leader->record.phase == Phase::Stopping;
  return taskStopsAlone ? Phase::Running : leader->record.phase;
}

api::JobStatus statusOf(const State& state, const Job& job, const Prospect* prospect) {
  api::JobStatus status = job.status;
  if (job.spec.array && !job.indices.empty()) status.array = arrayStatusOf(job);
  if (job.finished()) return status;

  const Task* leader = leadingTask(job);
  status.phase = phaseOf(job);
  Obstacle why;
  if (status.phase == Phase::Pending) why = whyWaiting(state, job, leader, prospect);
  if (status.phase == Phase::Running) why = whyRunning(job, *leader);
  if (status.phase == Phase::Suspended) why = whyFrozen(state, *leader);
  if (status.phase == Phase::Stopping) why = {leader->record.reason, leader->record.message};
  status.reason = why.reason;
  // A running array keeps the message of its last failure.
  if (!job.spec.array || status.phase != Phase::Running || !why.message.empty()) status.message = why.message;
  const bool waits = status.phase == Phase::Pending || status.phase == Phase::Suspended;
  if (waits && prospect != nullptr && prospect->forecast != api::Forecast{})
    status.forecast = prospect->forecast;

  std::set<std::string> nodes;
  for (const auto& [ordinal, task] : job.tasks) {
    if (task.record.attempt > 0) status.tasks.push_back(task.record);
    for (const api::Part& part : task.record.parts) nodes.insert(part.node);
    if (!task.waiting() || !task.plan) continue;
    status.reserved = status.reserved || task.reserved;
    if (task.plan->claim || task.victimsToldAt)
      status.claims.push_back({ordinal, state.partsOf(task.plan->shares)});
  }
  status.nodes.assign(nodes.begin(), nodes.end());
  return status;
}

void restoreTasks(State& state, Job& job) {
  api::JobStatus& status = job.status;
  if (status.array) {
    job.done = api::decodeBitmap(status.array->doneBitmap, job.done.size());
    job.failed = api::decodeBitmap(status.array->failedBitmap, job.done.size());
    job.doneCount = static_cast<int>(std::ranges::count(job.done, true));
  }
  status.forecast.reset();
  if (job.finished()) return;
  if (!status.array || status.array->failed == 0) status.message.clear();
  status.phase = Phase::Pending;
  for (const api::TaskRecord& record : status.tasks) {
    const bool whole =
        record.phase == Phase::Pending || (!record.parts.empty() && record.since && status.owner);
    if (record.ordinal < 0 || record.ordinal >= job.taskCount() || api::isFinal(record.phase) || !whole) {
      throw InputError(fmt::format("status.tasks has a broken record for task {}", record.ordinal));
    }
  }
  for (api::TaskRecord& record : std::exchange(status.tasks, {})) {
    Task& task = addTask(job, record.ordinal);
    task.record = std::move(record);
    if (task.waiting()) continue;
    job.tier = &state.tierNamed(status.tier);
    job.account = &state.accountNamed(status.owner->account);
    task.shares = state.sharesOf(task.record.parts);
    task.cpus = cpusOf(task.shares);
    task.holdsCpus = true;  // until the agents say otherwise
    occupy(state, task);
  }
}

void restorePlans(State& state, Job& job) {
  const std::vector<api::Claim> claims = std::exchange(job.status.claims, {});
  const bool reserved = std::exchange(job.status.reserved, false);
  if (job.finished() || job.obstacle) return;
  const Duration length = job.limit + job.tier->spec.overtime;
  for (const api::Claim& claim : claims) {
    if (claim.ordinal < 0 || claim.ordinal >= job.taskCount() ||
        job.done[static_cast<std::size_t>(claim.ordinal)])
      continue;
    Task& task =
        job.tasks.contains(claim.ordinal) ? job.tasks.at(claim.ordinal) : addTask(job, claim.ordinal);
    if (!task.waiting() || claim.parts.empty()) continue;
    task.reserved = task.inTurn = reserved;
    hold(state, task, {state.now(), state.now() + length, state.sharesOf(claim.parts), {}, job.limit, true});
  }
  if (!reserved || !claims.empty()) return;
  // The next cycle finds it a time and nodes, before anyone who has no reservation.
  const auto first =
      std::ranges::find_if(job.tasks, [](const auto& entry) { return entry.second.line != nullptr; });
  if (first == job.tasks.end()) return;
  first->second.reserved = first->second.inTurn = true;
  hold(state, first->second, {.start = state.now(), .end = state.now()});
}

}  // namespace giveway::scheduler
