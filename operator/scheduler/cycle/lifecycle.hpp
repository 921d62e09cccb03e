// The steps of a task's life. Each changes the task's record, and notes a Decision for the caller.
#pragma once

#include "operator/scheduler/policy/rights.hpp"

namespace giveway::scheduler {

// Starts a waiting task, or thaws a frozen one.
void launch(Model& model, const Task& task, const Plan& plan);

// Tells a task to give way to another, which has a plan.
void preempt(Model& model, const Task& victim, const Task& preemptor);
void clearForMaintenance(Model& model, const Task& victim, const std::string& reservation);

void suspend(Model& model, const Task& task, const Cause& cause);

enum class Warning { None, BySignal };  // whether spec.signal goes with a stop
// Tells a running or frozen task to stop. One that may not run again fails where it would be requeued.
void stop(Model& model, const Task& task, Verdict verdict, Warning warning = Warning::None);
// For a task that has been told to stop already.
void overrule(Model& model, const Task& task, const Verdict& verdict);
void reachTimeLimit(Model& model, const Task& task);

// The processes of a stopping task are gone. It waits again, or is done.
void confirmGone(Model& model, const Task& task);

// Ends a job none of whose tasks has processes.
void finishJob(Model& model, const Job& job, const Verdict& verdict);
void cancelTasks(Model& model, const Job& job);  // those of spec.array.cancelled; throws InputError
void cancelJob(Model& model, const Job& job);

}  // namespace giveway::scheduler
