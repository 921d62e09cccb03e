// The steps of a task's life. Each updates the task's record and notes a Decision.
#pragma once

#include "operator/scheduler/rights.hpp"

namespace giveway::scheduler {

// Starts a waiting task, or thaws a frozen one.
void launch(State& state, Task& task, const Plan& plan);

// Tells a running task to give way to another, which holds a plan.
void preempt(State& state, Task& victim, Task& preemptor);
void clearForMaintenance(State& state, Task& victim, const Room& room);

void suspend(State& state, Task& task, const char* why, std::string message);
// Tells a running or frozen task to stop. With `warn`, spec.signal goes first. One that may not
// run again fails where it would be requeued.
void stop(State& state, Task& task, Verdict verdict, bool warn);

void confirmFrozen(State& state, Task& task);
// The processes of a stopping task are gone. It waits again, or is erased.
void confirmGone(State& state, Task& task);

// Ends a job none of whose tasks has processes.
void finishJob(State& state, Job& job, const Verdict& verdict);
void cancelTasks(State& state, Job& job);  // those of spec.array.cancelled; throws InputError
void cancelJob(State& state, Job& job);

}  // namespace giveway::scheduler
