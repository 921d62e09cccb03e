// Usage, fair share, floors, limits and budgets.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

// Charges and decays every account's usage for the time that has passed.
void accrue(State& state, Duration elapsed);
// Brings an account's rate, and the totals, in line with the CPUs that it holds.
void refreshRate(State& state, Account& account);
void refreshTotals(State& state);

// 1 with no usage, 0.5 when usage matches shares, and towards 0 beyond.
double fairShare(const State& state, const Account& account, double moreCpuSeconds = 0);

// Lower comes first: fair share and age together, then age alone.
using QueueRank = std::tuple<double, Time, JobId>;
QueueRank queueRank(const State& state, const Task& task);

// Work in lower tiers does not use up the floor, so that filling idle nodes costs nothing. Nor does work
// that has been told to go.
std::int64_t cpusAboveFloor(const Account& account, int priority);
bool staysWithinFloor(const Task& task);

// When the account's limit leaves room for `cpus` more for this task.
Time limitAllowsAt(const State& state, const Task& task, std::int64_t cpus);
std::string limitMessage(const Account& account);

double budgetOf(const Account& account);  // in CPU seconds; infinite without one
bool outOfBudget(const Job& job);
std::string budgetMessage(const Account& account);

}  // namespace giveway::scheduler
