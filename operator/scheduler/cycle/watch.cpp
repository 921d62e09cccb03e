#include "operator/scheduler/cycle/watch.hpp"

#include "operator/scheduler/policy/eligibility.hpp"
#include "operator/scheduler/policy/quotas.hpp"

namespace giveway::scheduler {

void Watch::catchUp() {
  const Calendar& calendar = model_.calendar();
  std::set<std::string_view> owners;
  for (const NodeIndex node :
       calendar.changedSince(std::exchange(changesSeen_, calendar.timeline().changeCount()))) {
    for (const Span& span : calendar.timeline().spans(node)) {
      if (span.tag.task != nullptr && span.tag.task->frozen()) restless_.insert(placeOf(*span.tag.task));
    }
    for (const SetAside& setAside : model_.nodes()[node].setAsides)
      owners.insert(setAside.accounts.begin(), setAside.accounts.end());
  }
  for (const std::string_view owner : owners) wakeLinesOf(model_.accounts().all().at(std::string(owner)));
  for (Timetable* timetable : {&thaws_, &victims_}) {
    while (!timetable->empty() && timetable->begin()->first <= model_.now()) {
      const TaskKey key = timetable->begin()->second;
      if (const Task* task = model_.jobs().find(key); task != nullptr && task->frozen())
        restless_.insert(placeOf(*task));
      strikeOff(key);
    }
  }
}

void Watch::wakeLinesOf(const Account& owner) {
  const auto wake = [&](const Holder& holder) {
    for (const auto& [tier, shelf] : model_.queue().shelves()) {
      const auto lines = shelf.byHolder.find(&holder);
      if (lines == shelf.byHolder.end()) continue;
      for (const auto& [key, line] : lines->second) model_.wake(line);
    }
  };
  wake(owner);
  for (const auto& [space, member] : owner.members) wake(member);
}

const Task* Watch::frozenAt(const Place& place) const {
  const Task* task = model_.jobs().find(place.key);
  return task != nullptr && task->frozen() && placeOf(*task) == place ? task : nullptr;
}

std::vector<const Task*> Watch::restlessFrozen() {
  catchUp();
  std::erase_if(restless_, [this](const Place& place) { return frozenAt(place) == nullptr; });
  std::vector<const Task*> tasks(restless_.size());
  std::ranges::transform(restless_, tasks.begin(), [this](const Place& place) { return frozenAt(place); });
  std::ranges::sort(tasks, OlderFirst{});
  return tasks;
}

const Task* Watch::nextRestlessFrozen(int priority, const Task* after) {
  if (after == nullptr) catchUp();
  auto next = restless_.upper_bound(after != nullptr ? placeOf(*after) : Place{priority, Time::min()});
  for (; next != restless_.end() && next->priority == priority; next = restless_.erase(next)) {
    if (const Task* task = frozenAt(*next)) return task;
  }
  return nullptr;
}

// It stays restless if more than its nodes and the time could change its lot.
void Watch::noteLookAt(const Task& frozen) {
  catchUp();  // its new plan is no news to it
  strikeOff(frozen.key());
  if (!frozen.frozen()) return;
  const Plan* plan = model_.calendar().planOf(frozen);
  const auto isSwapping = [](const Share& share) { return share.memory.goingToSwap() > 0; };
  if (!dependsOnNodesAlone(frozen, model_.now()) || frozen.record.parkedSince || whyParked(frozen) ||
      std::ranges::any_of(frozen.shares, isSwapping) ||
      (plan != nullptr && (plan->claim || nextStepOf(*plan) <= model_.now())))
    return;
  restless_.erase(placeOf(frozen));
  if (plan == nullptr) return;
  Timetable& timetable = plan->victims.empty() ? thaws_ : victims_;
  entries_[frozen.key()] = {&timetable, timetable.emplace(nextStepOf(*plan), frozen.key())};
}

void Watch::strikeOff(TaskKey key) {
  if (const auto entry = entries_.extract(key)) entry.mapped().first->erase(entry.mapped().second);
}

Time Watch::nextVictimOfThaw() {
  for (; !victims_.empty(); strikeOff(victims_.begin()->second)) {
    const Task* task = model_.jobs().find(victims_.begin()->second);
    if (task != nullptr && task->frozen()) return victims_.begin()->first;
  }
  return kNever;
}

bool dependsOnNodesAlone(const Task& task, Time now) {
  const Job& job = *task.job;
  const Account* budgeted = job.account;
  while (budgeted != nullptr && !budgeted->spec.budget) budgeted = budgeted->above();
  return budgeted == nullptr && !isLimited(job) && task.restsUntil <= now &&
         job.endOfWaitForSwitches() <= now;
}

}  // namespace giveway::scheduler
