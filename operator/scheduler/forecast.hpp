// When waiting jobs should start, and why they wait. The planner that decides is asked the same questions for
// the tasks near the front of the queue, one after another, and its answers are then taken off the timeline.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

struct Prospect {
  api::Forecast forecast;
  Obstacle why;
  bool operator==(const Prospect&) const = default;
};

// For waiting jobs near the front, held jobs and frozen jobs. The state is left as it was found.
std::map<JobId, Prospect> foresee(State& state);

// Why a task that has a plan does not start yet.
Obstacle explainPlan(const State& state, const Task& task);

}  // namespace giveway::scheduler
