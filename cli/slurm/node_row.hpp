// A node in Slurm's words.
#pragma once

#include <string>
#include <vector>

#include "cli/client/cluster.hpp"
#include "cli/client/nodes.hpp"
#include "text/words.hpp"

namespace giveway::cli::slurm {

struct NodeState {
  std::string name;  // allocated
  std::string code;  // alloc
};

struct NodeRow {
  const api::Node* node = nullptr;
  Resources held;

  bool takesWork() const { return node->status.ready && !isDrained(*node); }

  NodeState state() const {
    if (!node->status.ready) return {"down*", "down*"};
    if (isDrained(*node))
      return held.cpus > 0 ? NodeState{"draining", "drng"} : NodeState{"drained", "drain"};
    if (held.cpus == 0) return {"idle", "idle"};
    return held.cpus < node->status.capacity.cpus ? NodeState{"mixed", "mix"}
                                                  : NodeState{"allocated", "alloc"};
  }

  std::string reason() const {
    if (!node->status.ready) return valueOr(node->status.message, "Not responding");
    return isDrained(*node) ? valueOr(node->status.message, "Drained") : "none";
  }

  std::string features() const {
    Words labels;
    for (const auto& [key, value] : node->metadata.labels) labels.push_back(join({key, value}, "="));
    return valueOr(join(labels, ","), "(null)");
  }

  std::string gres() const {
    if (node->status.capacity.gpus == 0) return "(null)";
    const auto type = node->metadata.labels.find(api::kGpuTypeLabel);
    return "gpu:" + (type != node->metadata.labels.end() ? type->second + ":" : "") +
           std::to_string(node->status.capacity.gpus);
  }
};

inline std::vector<NodeRow> nodeRows(Cluster& cluster) {
  std::map<std::string, api::Load> loads = cluster.loads().nodes;
  std::vector<NodeRow> rows;
  for (const api::Node& node : cluster.nodes()) rows.push_back({&node, loads[node.metadata.name].held});
  return rows;
}

}  // namespace giveway::cli::slurm
