// Which nodes could have room now, so that a task is tried on those alone. In a full cluster they are few,
// and most waiting tasks are turned away here without a look at any node.
//
// The answer is hopeful: it counts what is idle, leaving or displaceable, and leaves plans, set-asides,
// minRuntime and what a freeze keeps to the placement. So it depends only on each node's own spans, and only
// nodes that have changed are worked out again.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "operator/scheduler/placement/opening.hpp"

namespace giveway::scheduler {

class Vacancies {
 public:
  Vacancies(const Scene& scene, std::int64_t& effort) : scene_(scene), effort_(effort) {}

  // Sites of the task's group, in rising order. The search stops once it has `enough`.
  std::vector<std::size_t> sitesFor(const Bid& bid, Evict evict, std::size_t enough);

 private:
  // Whom a task may displace.
  struct Reach {
    const Tier* tier = nullptr;  // none: it displaces nobody
    bool ownTierToo = false;     // by its account's floor
    auto operator<=>(const Reach&) const = default;
  };
  struct Index {
    std::vector<Resources> roomOn;  // by node
    std::set<std::pair<std::int64_t, NodeIndex>, std::greater<>> byCpus;
    std::size_t changesSeen = 0;
  };

  const Index& indexFor(const Reach& reach);
  Resources roomOn(NodeIndex node, const Reach& reach) const;

  const Scene& scene_;
  std::int64_t& effort_;
  std::map<Reach, Index> indexes_;
  std::int64_t nodesVersion_ = -1;
};

}  // namespace giveway::scheduler
