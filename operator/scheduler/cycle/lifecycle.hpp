// The steps of a task's life. Each changes the task's record, and notes a Decision for the caller.
#pragma once

#include "operator/scheduler/policy/rights.hpp"

namespace giveway::scheduler {

void announce(Model& model, const Task& task, const decltype(Decision::what)& what);

// Starts a waiting task, restores a dumped one, or thaws a frozen one.
void launch(Model& model, const Task& task, const Plan& plan);

// For a running or frozen task. It announces nothing.
void freeze(Model& model, const Task& task, const Cause& cause);

void suspend(Model& model, const Task& task, const Cause& cause);

enum class Warning { None, BySignal };  // whether spec.signal goes with a stop

// Like freeze(), it announces nothing.
void tellToStop(Model& model, const Task& task, const Verdict& verdict, Warning warning);

// The memory that a frozen task can have beside what it keeps, for that long and in nobody's way.
std::int64_t memoryToLend(const Model& model, const Share& share, Duration length);
// Tells a running or frozen task to stop. One that may not run again fails where it would be requeued.
void stop(Model& model, const Task& task, Verdict verdict, Warning warning = Warning::None);
// For a task that has been told to stop already.
void overrule(Model& model, const Task& task, const Verdict& verdict);
void reachTimeLimit(Model& model, const Task& task);

// The processes of a stopping task are gone. It waits again, or is done.
void confirmGone(Model& model, const Task& task);

// Its dump has been restored, or is of no more use. A task that waits will start from the beginning.
void forgetDump(Model& model, const Task& task);

void finishWaitingTask(Model& model, const Task& task, const Verdict& verdict);

// Ends a job none of whose tasks has processes.
void finishJob(Model& model, const Job& job, const Verdict& verdict);
void finishIfAllAreDone(Model& model, const Job& job);  // as a status from the history may have it
void cancelTasks(Model& model, const Job& job);         // those of spec.array.cancelled; throws InputError
void cancelJob(Model& model, const Job& job);

}  // namespace giveway::scheduler
