// Serves one task: asks the planner for room, and then starts the task, or books its plan and tells its
// victims.
#pragma once

#include <map>
#include <set>

#include "operator/scheduler/cycle/limit_guards.hpp"
#include "operator/scheduler/cycle/pass.hpp"
#include "operator/scheduler/placement/planner.hpp"

namespace giveway::scheduler {

class Dispatcher {
 public:
  // Reasons to go over the queue again are added to `progress`.
  Dispatcher(Model& model, Planner& planner, PassProgress& progress);

  // Whether its limits, and its rest after a displacement, let it go now.
  bool mayGo(const Task& task) const;
  void guardLimits(int priority) { guards_.guard(priority); }

  // Each may start the task, or book a plan and preempt for it, and returns whether it did.
  bool startAtHome(const Bid& bid);
  bool goNow(const Bid& bid);    // in free room, or by a claim on room that others give up
  bool promise(Bid bid);         // at the earliest time that it fits
  bool improve(const Bid& bid);  // for a task that has a plan, or is frozen

  // Sends back to their lines the tasks whose promises yield to this one. Returns whether there were any.
  bool overtakePromises(const Bid& bid);

  Time wake() const { return wake_; }  // when the next victim of a plan must be told
  std::int64_t effort() const { return planner_.effort() + effort_; }

 private:
  bool isAllowed(const Task& task, const std::optional<Plan>& plan) const;
  bool shiftPromisesFrom(const Bid& bid);
  void unplace(const Task& task);
  bool resetPromisesBehind(const Bid& bid);
  bool follow(const Task& task, Plan plan);
  void start(const Task& task, const Plan& plan);
  void noteThatPlanMoved(const Task& task);

  Model& model_;
  Planner& planner_;
  const Scene& scene_;
  std::set<Rerun>& reruns_;
  bool isResumed_;  // the pass had paused, and will not try again the tasks that it turned away
  LimitGuards guards_{scene_};
  Time wake_ = kNever;
  std::int64_t effort_ = 0;
};

// Whether its plan uses up one of the promises of a priority, as every plan does that is no claim. Tasks
// within their floors have promises of their own.
bool holdsPromise(const Calendar& calendar, const Task& planned, int priority, bool withinFloor);

}  // namespace giveway::scheduler
