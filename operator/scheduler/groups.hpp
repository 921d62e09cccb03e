// Which nodes a job may use, and whether they could ever hold it.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

const NodeGroup& groupFor(State& state, const api::JobSpec& spec);
// Takes these nodes, and those that its namespace avoids, from the job's group, if it can do without them.
bool steerClear(State& state, Job& job, std::set<std::string> nodes = {});
// Rebuilds what follows from the nodes' labels, pools and rooms.
void regroupNodes(State& state);

// An exclusive job takes whole nodes, and so more than it asks for. It must have passed checkSize.
Resources leastOf(const State& state, const Job& job);

// Why the job's nodes cannot hold it even when they are empty.
std::optional<Obstacle> checkSize(const State& state, const Job& job);

}  // namespace giveway::scheduler
