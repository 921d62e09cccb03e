// One round of decisions, from the highest priority down.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

// Returns when the next victim of a plan must be told.
Time runCycle(State& state);

}  // namespace giveway::scheduler
