// What is used on each node, and what is planned there. A forecast copies the calendar, and pencils its own
// plans into the copy.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "operator/scheduler/model/holder.hpp"
#include "operator/scheduler/model/plan.hpp"
#include "operator/scheduler/model/timeline.hpp"

namespace giveway::scheduler {

enum class Use {
  Running,
  Leaving,  // on its way out: by a stop, a freeze, a swap or a dump that is not yet confirmed
  Kept,     // what a frozen task goes on holding
  Planned,
  SetAside,
  Pods,  // nothing says when they end
};

struct SpanTag {
  Use use = Use::Running;
  const Task* task = nullptr;  // none for what is set aside, for pods and for strays
  const Share* share = nullptr;
  const Plan* plan = nullptr;
  const SetAside* setAside = nullptr;
  bool closesNode = task != nullptr && task->job->spec.exclusiveUser;  // saves a look at the job

  Bid bid() const { return {*task, plan->footing}; }  // of a planned span
};
using Span = Timeline<SpanTag>::Span;

class Calendar {
 public:
  const Timeline<SpanTag>& timeline() const { return timeline_; }
  const Plan* planOf(const Task& task) const;
  const TaskSet& plannedIn(const Holder& holder) const;
  Time keptUntil(const Task& frozen) const;  // when it is expected to let go of what it keeps

  // The nodes on which a task may fare otherwise than it did when the timeline had that many changes.
  std::vector<NodeIndex> changedSince(std::size_t count) const;
  // That count for when the task's plan was last found to be the earliest, if it has been.
  std::optional<std::size_t> confirmationOf(const Task& task) const;

  void advanceTo(Time now);
  // For a change that no span shows: to its nodes and to those of its plan, now or at a later time.
  void touch(const Task& task);
  void touchAt(Time time, const Task& task);
  void touchAll() { timeline_.touchAll(); }
  void addNode() { timeline_.addLane(); }
  void showSetAsides(NodeIndex index, const Node& node);
  void showStrays(NodeIndex index, const Node& node);
  void showPods(NodeIndex index, const Node& node);

  // A task that has processes is vacated, changed, and then occupies its shares again.
  void occupy(const Task& task);
  void vacate(const Task& task);

  // In place of the plan that it had. A frozen task is expected to keep its memory until its plan ends.
  void book(const Task& task, std::optional<Plan> plan);
  void confirm(const Task& planned) { plans_.at(&planned).confirmation = timeline_.changeCount(); }
  void expectKeptUntil(const Task& frozen, Time until);
  void refilePlans();  // after the tree of accounts has changed

 private:
  struct Booking {
    std::shared_ptr<const Plan> plan;  // shared, so that a copy's spans stay valid
    std::optional<std::size_t> confirmation;
  };

  Timeline<SpanTag> timeline_;  // a lane for each node
  std::unordered_map<const Task*, Booking> plans_;
  std::multimap<Time, std::vector<NodeIndex>> toTouch_;
  std::unordered_map<const Holder*, TaskSet> planned_;
  std::unordered_map<const Task*, Time> keptUntil_;
};

}  // namespace giveway::scheduler
