// What floors, limits, licences and budgets allow.
#pragma once

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

// How far the account is above its floor, or below it. Work in lower tiers does not use up the floor, so that
// filling idle nodes costs nothing. Nor does work that has been told to go.
Amounts aboveFloor(const Holder& account, int priority);
// The account whose floor protects it, or else its member.
const Holder& protectorOf(const Task& task, const Task& against);
Amounts countedByFloor(const Holder& protector, const Task& task);
bool staysWithinFloor(const Scene& scene, const Task& task);

Resources totalUnder(const Task& task, const Plan& plan);  // which may give it more than its least

// Whether its limits let the task start now with `wanted`, beside the plans ahead of it that its run would
// overlap.
bool limitHasRoom(const Scene& scene, const Task& task, const Resources& wanted);

// A limit is room like any other, so these count on displacing the holder's work in lower tiers.
Measures lackingUnder(const Scene& scene, const Task& task, const Holder& holder);
const Holder* limitInTheWay(const Scene& scene, const Task& task);  // the lowest
inline bool limitCanHaveRoom(const Scene& scene, const Task& task) {
  return limitInTheWay(scene, task) == nullptr;
}
Time limitAllowsAt(const Scene& scene, const Task& task);

// How much of each holder's work would have to give way for the task to start then.
using Shortfalls = std::vector<std::pair<const Holder*, Amounts>>;
Shortfalls shortfallsUnderLimits(const Scene& scene, const Task& task, Time at);

// Whether a task of that size could ever run under the job's limits. If not, it says which is too low.
std::optional<Cause> checkLimits(const Job& job, const Resources& total);
Cause causeFromLimit(Because kind, const Holder& holder, Measures lacking, const Job& job,
                     const Resources& total);

std::optional<Cause> budgetUsed(const Job& job);
const Account* accountOutOfBudget(const Job& job);  // its own, or a parent
inline bool isOutOfBudget(const Job& job) { return accountOutOfBudget(job) != nullptr; }

// A job that its budget would stop at once must not cost others their work. So it displaces nobody unless the
// budget covers its first hour, or its whole limit if that is shorter.
Duration firstStretchOf(const Task& task, Time now);
const Account* accountTooPoorToDisplace(const Scene& scene, const Task& task);
inline bool mayDisplace(const Scene& scene, const Task& task) {
  return accountTooPoorToDisplace(scene, task) == nullptr;
}

inline Footing footingOf(const Scene& scene, const Task& task, bool inTurn) {
  return {.inTurn = inTurn,
          .withinFloor = task.waiting() && staysWithinFloor(scene, task),
          .mayDisplace = mayDisplace(scene, task)};
}

}  // namespace giveway::scheduler
