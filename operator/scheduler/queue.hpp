// Where a waiting task stands: in a line, or with a plan on the timeline.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

// An array has no more parts under way than this, because each is written in its status.
inline constexpr int kMostPartsUnderWay = 2000;

Task& addTask(Job& job, int ordinal);
// Queues the job's next untouched task, if it has none waiting in line and may have another under way.
void feed(State& state, Job& job);

LineKey lineKeyOf(const Task& task);
void enqueue(State& state, Task& task);
// Takes a waiting task out of its line, or a waiting or frozen one out of its plan.
void dequeue(State& state, Task& task);
// A preempted task is back at its place in the queue, so those behind it give up the reservations that they
// got while it ran.
void regainPlace(State& state, const Task& victim);

// Puts a plan, or none, on the timeline in place of the task's own. Lines and holders stay as they are.
void book(State& state, Task& task, std::optional<Plan> plan);
// Books the plan, and makes a waiting task a holder.
void hold(State& state, Task& task, Plan plan);

}  // namespace giveway::scheduler
