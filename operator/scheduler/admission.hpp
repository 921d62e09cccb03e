// Whether a job may wait for room at all. One that may not says why, and is in nobody's way.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

// Looks up the job's tier, account and nodes, and queues its waiting tasks or takes them out of the queue.
void admit(State& state, Job& job);

// By spec.notBefore and its reservation, and no earlier than now.
Time earliestStartOf(const State& state, const Job& job);
// Has the jobs whose time has come looked at again, and returns when the next one's comes.
Time admitDeferred(State& state);

// The job's time limit in its tier; nothing if the tier does not allow what it asks for.
std::optional<Duration> limitOf(const Job& job);
api::Owner ownerOf(const Job& job);

}  // namespace giveway::scheduler
