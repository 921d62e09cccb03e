// Chooses nodes, and through victims.hpp victims, for one task at one time.
#pragma once

#include "operator/scheduler/opening.hpp"

namespace giveway::scheduler {

// What a task wants of each site: its shape on any node of its group, or set shares of set nodes.
class Demand {
 public:
  Demand(const State& state, const Task& task);  // for a frozen task, the CPUs that it had
  Demand(const State& state, const Task& task, std::vector<Share> shares);

  void keepToOwnRoom() { onlyOwnRoom_ = true; }

  SlotCount need() const;
  int spareNodes() const { return isFixed() ? 0 : task_.job->shape.spareNodes; }
  std::size_t size() const { return isFixed() ? fixed_.size() : task_.job->group->nodes.size(); }
  NodeIndex node(std::size_t site) const {
    return isFixed() ? fixed_[site].node : task_.job->group->nodes[site];
  }
  bool isOpen(std::size_t site) const;
  int slotsIn(std::size_t site, const Resources& room) const;
  Share share(std::size_t site, int slots) const;

 private:
  bool isFixed() const { return !fixed_.empty(); }

  const State& state_;
  const Task& task_;
  std::vector<Share> fixed_;
  bool onlyOwnRoom_ = false;
};

// The plan's start, shares, victims and `claim`. Nobody is a victim unless the task then fits whole.
std::optional<Plan> place(const State& state, const Query& query, const Demand& demand, Time from,
                          Time until);

}  // namespace giveway::scheduler
