#include "operator/scheduler/queue.hpp"

#include "operator/scheduler/accounts.hpp"
#include "operator/scheduler/occupancy.hpp"

namespace giveway::scheduler {
namespace {

bool mayHaveAnother(const Job& job) {
  if (job.tasks.empty()) return true;
  const int mostTasks = job.spec.array ? job.spec.array->maxParallel.value_or(kMostPartsUnderWay) : 1;
  if (std::cmp_greater_equal(job.tasks.size(), std::min(mostTasks, kMostPartsUnderWay))) return false;
  const std::ptrdiff_t widest = std::min<std::ptrdiff_t>(job.shape.mostNodes(), std::ssize(job.group->nodes));
  if ((std::ssize(job.tasks) + 1) * widest <= kMostPartsUnderWay) return true;
  std::ptrdiff_t parts = widest;
  for (const auto& [ordinal, task] : job.tasks) parts += task.waiting() ? widest : std::ssize(task.shares);
  return parts <= kMostPartsUnderWay;
}

}  // namespace

Task& addTask(Job& job, int ordinal) {
  Task& task = job.tasks[ordinal];
  task.job = &job;
  task.id = job.id + ordinal;
  task.submitted = job.submitted();
  task.record.ordinal = ordinal;
  task.cpus = job.leastCpus;
  return task;
}

void feed(State& state, Job& job) {
  if (job.group == nullptr || job.obstacle || job.finished() || job.spec.cancel) return;
  if (!mayHaveAnother(job)) return;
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
  const bool untried = job.isOpportunistic() && task.record.attempt == 0;
  return {job.tier,  job.account,      job.group, job.shape.key(),
          job.limit, job.spec.timeMin, untried,   job.onPreemption()};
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

void regainPlace(State& state, const Task& victim) {
  for (Task* holder : std::vector(state.holders)) {
    const bool committed = holder->plan->claim || holder->victimsToldAt || holder->withinFloor;
    if (committed || holder->priority() != victim.priority()) continue;
    if (!OlderFirst{}(&victim, holder) || queueRank(state, *holder) < queueRank(state, victim)) continue;
    dequeue(state, *holder);
    enqueue(state, *holder);
  }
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
  if (!task.plan || task.plan->claim != plan.claim ||
      ((plan.claim || task.victimsToldAt) && task.plan->shares != plan.shares)) {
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
