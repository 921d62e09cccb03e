// Finds room for one task. It changes nothing: decisions and forecasts both start from here.
#pragma once

#include "operator/scheduler/opening.hpp"

namespace giveway::scheduler {

// In room that is free this moment. With `onlyOwnRoom`, only where the task has first call.
std::optional<Plan> planStart(const State& state, const Task& task, bool onlyOwnRoom = false);

// In room that is free once the plan's victims, and those already told, have left.
std::optional<Plan> planClaim(const State& state, const Task& task);
// The claim that the task has, if it still holds, with any further victims that it needs.
std::optional<Plan> confirmClaim(const State& state, const Task& task);
bool isFreeNow(const State& state, const std::vector<Share>& shares);

// At the first time that it fits, if everyone runs to their limit.
std::optional<Plan> planEarliest(const State& state, const Task& task, Time notBefore);

// The tasks that it would freeze, if only that freed their memory and GPUs as well.
std::vector<TaskKey> victimsIfFreezingFreedAll(const State& state, const Task& task);

}  // namespace giveway::scheduler
