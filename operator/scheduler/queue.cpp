#include "operator/scheduler/queue.hpp"

#include "operator/scheduler/occupancy.hpp"

namespace giveway::scheduler {

Task& addTask(Job& job, int ordinal) {
  Task& task = job.tasks[ordinal];
  task.job = &job;
  task.id = job.id + ordinal;
  task.submitted = job.metadata.creationTimestamp.value_or(Time{});
  task.record.ordinal = ordinal;
  task.cpus = job.shape.cpus();
  return task;
}

void feed(State& state, Job& job) {
  if (job.obstacle || job.finished() || job.spec.cancel) return;
  const int cap = std::max(kMostPartsUnderWay / job.shape.need.maxNodes, 1);
  const int mostUnderWay = job.spec.array ? std::min(job.spec.array->maxParallel.value_or(cap), cap) : 1;
  if (std::cmp_greater_equal(job.tasks.size(), mostUnderWay)) return;
  if (const auto last = job.tasks.find(job.nextOrdinal - 1); last != job.tasks.end()) {
    if (last->second.line != nullptr && last->second.record.attempt == 0) return;
  }
  while (job.nextOrdinal < job.taskCount() &&
         (job.done[static_cast<std::size_t>(job.nextOrdinal)] || job.tasks.contains(job.nextOrdinal))) {
    ++job.nextOrdinal;
  }
  if (job.nextOrdinal < job.taskCount()) enqueue(state, addTask(job, job.nextOrdinal++));
}

LineKey lineKeyOf(const Task& task) {
  const Job& job = *task.job;
  const bool untried = job.spec.opportunistic && task.record.attempt == 0;
  return {job.tier, job.account, job.group, job.shape.key(), job.limit, job.spec.timeMin, untried};
}

void enqueue(State& state, Task& task) {
  task.line = &state.lines[task.priority()][lineKeyOf(task)];
  task.line->insert(&task);
}

void dequeue(State& state, Task& task) {
  if (task.line != nullptr) task.line->erase(&task);
  task.line = nullptr;
  if (task.plan) {
    std::erase(state.holders, &task);
    book(state, task, std::nullopt);
    state.changed.insert(task.job->id);
  }
  task.reserved = task.withinFloor = task.inTurn = false;
}

void book(State& state, Task& task, std::optional<Plan> plan) {
  if (task.plan) {
    for (const Share& share : task.plan->shares) {
      state.timeline.remove(
          share.node, [&](const Holding& held) { return held.task == &task && held.use == Use::Planned; });
    }
    task.account().planned.erase(&task);
  }
  task.plan = std::move(plan);
  if (task.plan) {
    const Time begin = task.plan->claim ? state.now() : task.plan->start;
    for (const Share& share : task.plan->shares) {
      state.timeline.add(share.node, {begin, task.plan->end, share.amount, {Use::Planned, &task}});
    }
    task.account().planned.insert(&task);
  }
  const Time keptUntil = task.plan ? task.plan->end : kNever;
  if (task.frozen() && task.keptUntil != keptUntil) {
    vacate(state, task);
    task.keptUntil = keptUntil;
    occupy(state, task);
  }
}

void hold(State& state, Task& task, Plan plan) {
  if (!task.plan || task.plan->claim != plan.claim || (plan.claim && task.plan->shares != plan.shares)) {
    state.changed.insert(task.job->id);
  }
  const bool isNewHolder = task.waiting() && !task.plan;
  book(state, task, std::move(plan));
  if (!isNewHolder) return;
  if (task.line != nullptr) task.line->erase(&task);
  task.line = nullptr;
  state.holders.push_back(&task);
  feed(state, *task.job);
}

}  // namespace giveway::scheduler
