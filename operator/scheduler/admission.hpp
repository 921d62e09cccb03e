// Whether a job may wait for room at all. One that may not says why, and is in nobody's way.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

// Looks up the job's tier, account and nodes, and queues its waiting tasks or takes them out of the queue.
void admit(State& state, Job& job);

// Rebuilds what follows from the nodes' labels and pools.
void regroupNodes(State& state);

// The job's time limit in its tier; nothing if the tier does not allow what it asks for.
std::optional<Duration> limitOf(const Job& job);
api::Owner ownerOf(const Job& job);

}  // namespace giveway::scheduler
