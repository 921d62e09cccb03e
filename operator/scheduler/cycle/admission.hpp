// Admission looks up a job's tier, account and nodes, and finds whether it may wait for room at all. A job
// that may not says why, and is in nobody's way. It is admitted again whenever something changes that it
// depends on.
#pragma once

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

// How much admission may still do in this round.
struct AdmissionEffort {
  std::int64_t forChanges = 0;  // jobs that something has happened to
  std::int64_t forReview = 0;   // the review of all jobs, which must not keep those waiting
};

// Admits the jobs on the agenda, oldest first. Returns whether decisions may be made now.
bool admitJobs(Model& model, AdmissionEffort& left);

// Whether the job could do without this node, as well as those that its namespace avoids.
bool canAvoid(Model& model, const Job& job, const std::string& node);

}  // namespace giveway::scheduler
