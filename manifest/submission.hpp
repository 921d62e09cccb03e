// What makes a job that the API server has stored fail at once.
#pragma once

#include <optional>
#include <string>

#include "api/job.hpp"

namespace giveway::manifest {

struct Refusal {
  const char* reason;
  std::string message;
};

struct Backlog {
  int unfinished = 0;  // jobs of the submitter's account
  int most = 0;
};

std::optional<Refusal> refusalOf(const api::JobSpec& spec, const Backlog& backlog);

}  // namespace giveway::manifest
