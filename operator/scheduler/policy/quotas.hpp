// What an account's floor, limit and budget allow.
#pragma once

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

// How far the account is above its floor, or below it. Work in lower tiers does not use up the floor, so that
// filling idle nodes costs nothing. Nor does work that has been told to go.
Resources aboveFloor(const Account& account, int priority);
bool staysWithinFloor(const Scene& scene, const Task& task);

// Whether the account's limit lets the task start now with `wanted`, beside the plans ahead of it that its
// run would overlap.
bool limitHasRoom(const Scene& scene, const Task& task, const Resources& wanted);
// A limit is room like any other, so these two count on displacing the account's own work in lower tiers.
bool limitCanHaveRoom(const Scene& scene, const Task& task);
Time limitAllowsAt(const Scene& scene, const Task& task);
// How much of the account's running work would have to give way for the task to start then.
Resources shortfallUnderLimit(const Scene& scene, const Task& task, Time at);

inline bool isOutOfBudget(const Job& job) { return job.account->exhausted && job.tier->spec.usageFactor > 0; }
inline Cause budgetUsed(const Account& account) {
  return {.kind = Because::BudgetUsed, .limit = account.spec.budget.value_or(api::Budget{}).cpuTime};
}

// A job that its budget would stop at once must not cost others their work. So it displaces nobody unless the
// budget covers its first hour, or its whole limit if that is shorter.
Duration firstStretchOf(const Task& task, Time now);
bool mayDisplace(const Scene& scene, const Task& task);

inline Footing footingOf(const Scene& scene, const Task& task, bool inTurn) {
  return {.inTurn = inTurn,
          .withinFloor = task.waiting() && staysWithinFloor(scene, task),
          .mayDisplace = mayDisplace(scene, task)};
}

}  // namespace giveway::scheduler
