// What a task wants of each site: its shape on any node of its group, or set shares of set nodes.
#pragma once

#include <optional>
#include <vector>

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

class Demand {
 public:
  Demand(const Scene& scene, const Task& task);  // for a frozen task, what its freeze gave up
  Demand(const Scene& scene, const Task& task, std::vector<Share> shares);

  void keepToHome() { onlyAtHome_ = true; }
  bool keepsToHome() const { return onlyAtHome_; }
  Demand narrowedTo(const std::vector<std::size_t>& sites) const;  // in rising order
  Demand narrowedToNodesOf(const std::vector<Share>& shares) const;
  Demand forPiece(const Piece& piece,
                  std::vector<NodeIndex> nodes) const;  // on those of them that it may use

  bool isFixed() const { return !fixed_.empty(); }
  const Shape& shape() const { return *shape_; }
  SlotCount need() const;
  int spareNodes() const { return isFixed() ? 0 : shape_->spareNodes; }
  std::size_t size() const { return isFixed() ? fixed_.size() : choice().size(); }
  NodeIndex node(std::size_t site) const { return isFixed() ? fixed_[site].node : choice()[site]; }
  bool isOpen(std::size_t site) const;
  int slotsIn(std::size_t site, const Resources& room) const;
  Share share(std::size_t site, int slots, const Resources& room) const;

 private:
  const std::vector<NodeIndex>& choice() const { return narrowed_ ? *narrowed_ : *group_; }

  const Scene& scene_;
  const Task& task_;
  const Shape* shape_ = &task_.job->shape;
  std::vector<Share> fixed_;
  const std::vector<NodeIndex>* group_ = nullptr;
  std::optional<std::vector<NodeIndex>> narrowed_;
  bool onlyAtHome_ = false;
};

}  // namespace giveway::scheduler
