// What stands between a task and its room.
#pragma once

#include "operator/scheduler/placement/planner.hpp"

namespace giveway::scheduler {

// For a task that has a plan.
Cause explainPlan(Planner& planner, const Task& task);
// For one that can get none.
Cause explainNoPlan(Planner& planner, const Bid& bid);
// For a frozen task that nothing but room keeps frozen.
Cause explainFreeze(Planner& planner, const Task& task);
// Set if it could start by displacing others, were it not for its budget or for what a freeze keeps.
std::optional<Cause> explainRestraint(Planner& planner, const Bid& bid);

std::optional<Cause> explainLimit(const Scene& scene, const Task& task);

// Set if a Reservation that has yet to begin keeps it off one of the nodes that it could use.
std::optional<Cause> explainGap(const Scene& scene, const Task& task);

}  // namespace giveway::scheduler
