// A job that can run anywhere leaves alone the nodes that few others could stand in for. Those with GPUs or a
// site's own resources come last. Within that, each label, pool, ability and size of memory counts by how few
// nodes have it.
#pragma once

#include <vector>

#include "operator/scheduler/model/nodes.hpp"

namespace giveway::scheduler {

void rankByScarcity(std::vector<Node>& nodes);

}  // namespace giveway::scheduler
