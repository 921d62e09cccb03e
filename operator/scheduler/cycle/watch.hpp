// Tells a pass what to look at, so that its cost goes by what has happened and not by how much waits. A line
// that was turned away, or a frozen task with its plan, is left alone until a node changes in its favour.
#pragma once

#include <map>
#include <set>

#include "operator/scheduler/placement/planner.hpp"

namespace giveway::scheduler {

class Watch {
 public:
  explicit Watch(Model& model) : model_(model) {}

  // Wakes the lines of those who own a node that has changed, and notes the frozen tasks on such nodes.
  void catchUp();

  std::vector<const Task*> restlessFrozen();  // the oldest first
  const Task* nextRestlessFrozen(int priority, const Task* after);
  void noteLookAt(const Task& frozen);
  Time nextVictimOfThaw();  // when one must be told

  // The nodes that have changed since a backfill of that priority last came to its end.
  std::vector<NodeIndex> newsFor(int priority) {
    return model_.calendar().changedSince(backfilledAt_[priority]);
  }
  void noteBackfill(int priority, std::size_t changeCount) { backfilledAt_[priority] = changeCount; }

 private:
  // Unlike a pointer, it may outlive its task.
  struct Place {
    int priority = 0;
    Time submitted;
    JobId id{};
    TaskKey key;

    auto operator<=>(const Place&) const = default;
  };
  using Timetable = std::multimap<Time, TaskKey>;

  static Place placeOf(const Task& task) { return {task.priority(), task.submitted, task.id, task.key()}; }
  const Task* frozenAt(const Place& place) const;
  void strikeOff(TaskKey key);
  void wakeLinesOf(const Account& owner);

  Model& model_;
  std::size_t changesSeen_ = 0;
  std::set<Place> restless_;
  Timetable thaws_;    // planned with no victim
  Timetable victims_;  // the others, by when the first is told
  std::map<TaskKey, std::pair<Timetable*, Timetable::iterator>> entries_;
  std::map<int, std::size_t> backfilledAt_;
};

// No limit, budget or wait of its own may stand in its way, or cease to.
bool dependsOnNodesAlone(const Task& task, Time now);

}  // namespace giveway::scheduler
