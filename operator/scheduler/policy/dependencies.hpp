// spec.dependsOn and spec.singleton. A job is found by name or id within its namespace, and may be created
// after those that wait for it.
#pragma once

#include <optional>
#include <vector>

#include "operator/scheduler/model/jobs.hpp"

namespace giveway::scheduler {

// A whole job, or one task of an array. An array's own id, which is also its first task's, means all of it.
struct Target {
  const Job* job = nullptr;
  int ordinal = 0;

  std::optional<api::Phase> ending() const;
  bool meets(api::DependencyCondition condition) const;
  std::string name() const { return ordinal > 0 ? job->nameOf(ordinal) : job->name(); }
};

Target targetOf(const Jobs& jobs, const Job& job, const api::Dependency& dependency);

// The unfinished jobs that it still waits for.
std::vector<JobId> awaitedBy(const Jobs& jobs, const Job& job);

struct DependencyCheck {
  std::vector<std::size_t> newlyMet;  // positions in spec.dependsOn
  std::optional<Cause> obstacle;
};
DependencyCheck checkDependencies(const Jobs& jobs, const Job& job);

}  // namespace giveway::scheduler
