// One round of decisions, from the highest priority down.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

struct CycleResult {
  Time wake = kNever;   // when the next victim of a plan must be told
  bool settled = true;  // false if a plan was made before something changed that it may have to know of
};

// Unless it is the last, a cycle ends as soon as plans have moved, so that nobody acts on stale ones.
CycleResult runCycle(State& state, bool isLast);

}  // namespace giveway::scheduler
