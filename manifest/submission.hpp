// What has a job refused, or makes it fail at once if the API server has stored it.
#pragma once

#include <optional>
#include <string>

#include "api/job.hpp"

namespace giveway::manifest {

struct Refusal {
  const char* reason;
  std::string message;
};

// One user's jobs.
struct Backlog {
  int jobs = 0;            // that are unfinished
  std::int64_t bytes = 0;  // of all that are stored
};

std::optional<Refusal> refusalOf(const api::JobSpec& spec, const Backlog& backlog, int mostJobs);

}  // namespace giveway::manifest
