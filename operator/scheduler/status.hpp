// A job's status from the scheduler's state, and the scheduler's state from a stored status.
#pragma once

#include "operator/scheduler/forecast.hpp"

namespace giveway::scheduler {

api::Phase phaseOf(const Job& job);
api::JobStatus statusOf(const State& state, const Job& job, const Prospect* prospect);

// Takes up the tasks that job.status records.
void restoreTasks(State& state, Job& job);
// Takes up the claims and the reservation that it records. The job must have been admitted.
void restorePlans(State& state, Job& job);

}  // namespace giveway::scheduler
