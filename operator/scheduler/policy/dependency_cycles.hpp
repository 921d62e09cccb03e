// Jobs that wait for each other in a circle. The search runs only when a job comes that may close a circle,
// or when one is broken, so that admitting a job again costs nothing here.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "operator/scheduler/model/jobs.hpp"

namespace giveway::scheduler {

bool mayCloseCycle(const Jobs& jobs, const Job& newJob);

struct CycleLink {
  JobId job{};
  std::optional<JobId> next;  // none if it is in a circle no longer
};
// Among the suspects and all that they wait for: those that are in a circle, or were.
std::vector<CycleLink> findCycles(const Jobs& jobs, const std::set<JobId>& suspects);

Cause cycleThrough(const Jobs& jobs, const Job& job);

}  // namespace giveway::scheduler
