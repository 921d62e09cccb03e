// spec.dependsOn and spec.singleton. A job is found by name or id within its namespace, and may be created
// after those that wait for it.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

void watchDependencies(State& state, Job& job);
void unwatchDependencies(State& state, const Job& job);

std::set<JobId> dependentsOf(const State& state, const Job& job);
std::vector<JobId> awaitedBy(const State& state,
                             const Job& job);  // the unfinished jobs that it still waits for

// The job has finished or is about to be removed, so it stands in no cycle and before no singleton.
void stopWaiting(State& state, Job& job);

// Has those that wait for this job looked at again.
void notifyDependents(State& state, const Job& job);
void notifyDependents(State& state, const Task& task);
// Settles, before the job is forgotten, what its deletion means for them.
void abandonDependents(State& state, const Job& job);

// Notes the dependencies that are met, and returns what still stands in the way.
std::optional<Obstacle> checkDependencies(State& state, Job& job);

}  // namespace giveway::scheduler
