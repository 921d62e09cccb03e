// Keeps the timeline and the counts of CPUs true to a task that has processes. A task is vacated, changed,
// and then occupies its room again.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

void occupy(State& state, Task& task);
void vacate(State& state, Task& task);

}  // namespace giveway::scheduler
