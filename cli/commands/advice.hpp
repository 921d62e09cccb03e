// What would start a waiting job sooner. Each idea is tried on a copy of the scheduler, as a held job.
#pragma once

#include <optional>

#include "cli/client/cluster.hpp"
#include "text/words.hpp"

namespace giveway::cli {

// Nothing, if the user may not see enough of the cluster to try any.
std::optional<Words> waysToStartSooner(Cluster& cluster, const JobList& visible, const api::Job& job);

}  // namespace giveway::cli
