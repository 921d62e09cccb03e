// Jobs that wait for each other in a circle. The search runs only when a job comes that may close a circle,
// or when one is broken, so that looking at a job again costs nothing here.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

bool mayCloseCycle(const State& state, const Job& newJob);

// Sets nextInCycle for the suspects and all that they wait for, and has those that it concerns looked at
// again.
void settleCycles(State& state);

Obstacle explainCycle(const State& state, const Job& job);

}  // namespace giveway::scheduler
