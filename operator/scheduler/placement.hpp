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
  Demand narrowedTo(const std::vector<std::size_t>& sites) const;  // in rising order

  SlotCount need() const;
  int spareNodes() const { return isFixed() ? 0 : task_.job->shape.spareNodes; }
  std::size_t size() const { return isFixed() ? fixed_.size() : choice().size(); }
  NodeIndex node(std::size_t site) const { return isFixed() ? fixed_[site].node : choice()[site]; }
  bool isOpen(std::size_t site) const;
  int slotsIn(std::size_t site, const Resources& room) const;
  Share share(std::size_t site, int slots) const;

 private:
  bool isFixed() const { return !fixed_.empty(); }
  const std::vector<NodeIndex>& choice() const { return narrowed_ ? *narrowed_ : task_.job->group->nodes; }

  const State& state_;
  const Task& task_;
  std::vector<Share> fixed_;
  std::optional<std::vector<NodeIndex>> narrowed_;
  bool onlyOwnRoom_ = false;
};

// The plan's start, shares, victims and `claim`. Nobody is a victim unless the task then fits whole.
std::optional<Plan> place(const State& state, const Query& query, const Demand& demand, Time from,
                          Time until);

}  // namespace giveway::scheduler
