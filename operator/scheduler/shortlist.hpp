// Keeps the cost of a decision from growing with the cluster. In a large group a task is tried on the most
// promising nodes first, and on more only while those left out could change whether or when it starts, or
// spare a higher tier.
#pragma once

#include <functional>

#include "operator/scheduler/placement.hpp"

namespace giveway::scheduler {

using Attempt = std::function<std::optional<Plan>(const Demand&)>;

// `attempt` places the task, by `evict`, at `from` or (for Evict::ByThen) as soon after as it can.
std::optional<Plan> tryShortlists(const State& state, const Task& task, const Demand& demand, Evict evict,
                                  Time from, const Attempt& attempt);

}  // namespace giveway::scheduler
