// Puts a job's waiting tasks in line. An array has only its next task there, so its size costs nothing.
#pragma once

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

// An array has no more parts under way than this, because each is written in its status.
inline constexpr int kMostPartsUnderWay = 2000;

// If the job has no new task in line, and may have another under way.
void queueNextTask(Model& model, const Job& job);
// After admission: its waiting tasks are queued if it has no obstacle, and leave the queue if it has.
void queueTasks(Model& model, const Job& job);

void sendBackToLine(Model& model, const Task& planned);
// A preempted task is back at its place in the queue, so those behind it lose the promises that they got
// while it ran.
void regainPlace(Model& model, const Task& victim);

}  // namespace giveway::scheduler
