#pragma once

#include <string>

#include "api/job.hpp"

namespace giveway::manifest {

// The one PreemptibleJob in a file of YAML or JSON. Throws InputError.
api::Job readJob(const std::string& path);

}  // namespace giveway::manifest
