// What running jobs must do whoever is waiting: obey their spec, their budget and maintenance.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

// Applies spec.restartRequest, spec.suspend, spec.timeLimit and an exhausted budget to the job's running and
// frozen tasks.
void enforce(State& state, Job& job);

// Marks the accounts whose budgets have run out, and returns whether there were any new ones.
bool exhaustBudgets(State& state);
Time nextExhaustion(const State& state);

// Clears nodes whose maintenance is due, and returns when to look again.
Time enforceMaintenance(State& state);

// What keeps a frozen task frozen even if its CPUs are free.
std::optional<Obstacle> thawObstacle(const Task& task);
std::string timeLimitMessage(const Task& task);

}  // namespace giveway::scheduler
