// Which nodes take which jobs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "api/cluster.hpp"
#include "api/job.hpp"

namespace giveway::cli {

// By its administrator, or by the operator for a fault that its message names.
inline bool isDrained(const api::Node& node) {
  return node.spec.drain || (node.status.ready && !node.status.message.empty());
}

// A person's words come first.
inline std::string drainReasonOf(const api::Node& node) {
  return node.spec.drain && !node.spec.drainReason.empty() ? node.spec.drainReason : node.status.message;
}

// Whether the job's pools, nodeSelector and excludeNodes let it onto the node.
inline bool mayUse(const api::JobSpec& spec, const api::Node& node) {
  return (spec.pools.empty() || std::ranges::count(spec.pools, node.spec.pool) > 0) &&
         std::ranges::includes(node.metadata.labels, spec.nodeSelector) &&
         std::ranges::count(spec.excludeNodes, node.metadata.name) == 0;
}

}  // namespace giveway::cli
