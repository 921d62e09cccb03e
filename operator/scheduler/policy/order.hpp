// The order of the queue within one priority. Of two siblings in the tree of accounts, the one that has used
// less for each share comes first, with all below it. Age decides only among equals, and for tasks that are
// overdue.
#pragma once

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

// So that nobody waits for ever: it has been its member's oldest for a half-life.
inline bool isOverdue(const Model& model, const Task& task) {
  return model.queue().firstSince(task) <= model.now() - model.settings().halfLife;
}

inline std::vector<const Task*> overdueInLine(const Model& model, int priority) {
  std::vector<const Task*> tasks = model.queue().firstSinceBefore(model.now() - model.settings().halfLife);
  std::erase_if(tasks,
                [&](const Task* task) { return task->line == nullptr || task->priority() != priority; });
  return tasks;
}

// Lower comes first.
struct QueueRank {
  Time overdueSince = kNever;
  TreePath path;
  Time submitted;
  JobId id{};

  auto operator<=>(const QueueRank&) const = default;
};

inline QueueRank rankInTree(const Model& model, const Task& task) {
  return {kNever, model.accounts().pathOf(*task.job->member, task.tier().isFree()), task.submitted, task.id};
}

inline QueueRank queueRank(const Model& model, const Task& task) {
  QueueRank rank = rankInTree(model, task);
  if (isOverdue(model, task)) rank.overdueSince = model.queue().firstSince(task);
  return rank;
}

// Otherwise a backlog would hand its room on from one of its tasks to the next, whoever else waited. A task
// that is larger than all that its member has running keeps its promise, or it might never start.
inline bool promiseYieldsTo(const Scene& scene, const Task& promised, const Task& other) {
  const Plan& plan = *scene.calendar.planOf(promised);
  const Holder& member = *promised.job->member;
  if (plan.claim || plan.footing.withinFloor || promised.victimsToldAt ||
      promised.priority() != other.priority() || &member == other.job->member ||
      isOverdue(scene.model, promised))
    return false;
  const auto own = std::ranges::find(member.holdings, &promised.tier(), &Holding::tier);
  const Amounts asked = member.amountOf(*promised.job, promised.total).only((1 << kCpus) | (1 << kGpus));
  return own != member.holdings.end() && asked.fitsIn(own->held - own->leaving) &&
         queueRank(scene.model, other) < queueRank(scene.model, promised);
}

}  // namespace giveway::scheduler
