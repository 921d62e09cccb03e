#include "operator/scheduler/cycle/limit_guards.hpp"

#include "operator/scheduler/policy/order.hpp"
#include "operator/scheduler/policy/quotas.hpp"

namespace giveway::scheduler {

void LimitGuards::guard(int priority) {
  const Model& model = scene_.model;
  std::vector<std::pair<QueueRank, const Task*>> limited;
  for (const Task* task : overdueInLine(model, priority)) {
    if (isLimited(*task->job)) limited.emplace_back(queueRank(model, *task), task);
  }
  const auto mayBeHeldBack = [&](const Holder* holder) {
    while (holder != nullptr && !holder->limit) holder = holder->parent;
    return holder != nullptr || !model.licenses().empty();
  };
  for (const Line* line : model.queue().linesAt(priority, mayBeHeldBack)) {
    if (!isLimited(*line->oldest().job)) continue;
    const Task& head = line->head(model.accounts());
    limited.emplace_back(rankInTree(model, head), &head);
  }
  std::ranges::sort(limited);

  std::map<const Holder*, std::vector<const Task*>> byHolder;
  for (const auto& entry : limited) {
    forEachHolder(*entry.second->job, [&](const Holder& holder) {
      if (holder.limit) byHolder[&holder].push_back(entry.second);
    });
  }
  for (const auto& [holder, tasks] : byHolder) guardFirstOf(*holder, tasks);
}

// One for each thing that the limit counts.
void LimitGuards::guardFirstOf(const Holder& holder, const std::vector<const Task*>& inOrder) {
  Measures open = holder.limit->measures;
  for (auto [guard, end] = guards_.equal_range(&holder); guard != end; ++guard)
    open &= ~guard->second.lacking;
  for (auto task = inOrder.begin(); task != inOrder.end() && open.any(); ++task) {
    const Holder* lowest = limitInTheWay(scene_, **task);
    if (lowest == nullptr) open &= ~holder.amountOf(*(*task)->job, (*task)->total).positive();
    // One that its member's own limit holds back is in nobody else's way.
    const Measures lacking = lowest == &holder ? lackingUnder(scene_, **task, holder) & open : Measures{};
    if (lacking.none()) continue;
    open &= ~lacking;
    // What a parked job keeps may never come free, and nobody should wait for that.
    if (const Time until = limitAllowsAt(scene_, **task); until < kNever)
      guards_.emplace(&holder, Guard{*task, lacking, until});
  }
}

template <class Test>
bool LimitGuards::anyMeets(const Task& task, const Test& test) const {
  bool found = false;
  forEachHolder(*task.job, [&](const Holder& holder) {
    for (auto [entry, end] = guards_.equal_range(&holder); entry != end; ++entry) {
      const Guard& guard = entry->second;
      const bool competes = (holder.amountOf(*task.job, task.total).positive() & guard.lacking).any();
      found = found || (guard.task != &task && competes && test(guard));
    }
  });
  return found;
}

bool LimitGuards::allow(const Task& task) const {
  return guards_.empty() || task.line == nullptr || !anyMeets(task, [&](const Guard& guard) {
           const bool isAhead = task.priority() == guard.task->priority() &&
                                queueRank(scene_.model, task) < queueRank(scene_.model, *guard.task);
           return task.priority() <= guard.task->priority() && !isAhead &&
                  scene_.now() + task.limitLeft() > guard.until;
         });
}

bool LimitGuards::areDelayedBy(const Task& started, Time end) const {
  return anyMeets(started, [end](const Guard& guard) { return end > guard.until; });
}

}  // namespace giveway::scheduler
