// A job's status, as it is recorded and shown.
#pragma once

#include "operator/scheduler/explain/forecast.hpp"
#include "operator/scheduler/placement/planner.hpp"

namespace giveway::scheduler {

api::JobStatus statusOf(Planner& planner, const Job& job, const Prospect* prospect);

}  // namespace giveway::scheduler
