// What the jobs that we can see hold on each node.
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

struct Load {
  Resources held;  // a frozen job holds no CPUs, and only the memory that it keeps
  std::map<std::string, std::int64_t> cpusByTier;
  int frozenTasks = 0;
};

inline std::map<std::string, Load> loadsByNode(const std::vector<api::Job>& jobs) {
  std::map<std::string, Load> loads;
  for (const api::Job& job : jobs) {
    for (const api::TaskRecord& task : job.status.tasks) {
      const bool frozen = task.phase == api::Phase::Suspended;
      for (const api::Part& part : task.parts) {
        Load& load = loads[part.node];
        load.held += frozen ? part.resources.frozenAt(part.kept.value_or(Bytes{part.resources.memory}).count)
                            : part.resources;
        load.cpusByTier[job.status.tier] += frozen ? 0 : part.resources.cpus;
        load.frozenTasks += frozen ? 1 : 0;
      }
    }
  }
  return loads;
}

// Whether the job's pools, nodeSelector and excludeNodes let it onto the node.
inline bool mayUse(const api::JobSpec& spec, const api::Node& node) {
  return (spec.pools.empty() || std::ranges::count(spec.pools, node.spec.pool) > 0) &&
         std::ranges::includes(node.metadata.labels, spec.nodeSelector) &&
         std::ranges::count(spec.excludeNodes, node.metadata.name) == 0;
}

}  // namespace giveway::cli
