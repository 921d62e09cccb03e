#include "operator/scheduler/placement/demand.hpp"

#include "operator/scheduler/policy/eligibility.hpp"
#include "operator/scheduler/policy/quotas.hpp"
#include "operator/scheduler/policy/set_asides.hpp"

namespace giveway::scheduler {

Demand::Demand(const Scene& scene, const Task& task) : scene_(scene), task_(task) {
  if (!task.frozen()) group_ = &scene.membersFor(*task.job).nodes;
  for (const Share& share : task.shares)
    fixed_.push_back({share.node, share.amount - share.staying(), share.tasks});
}

Demand::Demand(const Scene& scene, const Task& task, std::vector<Share> shares)
    : scene_(scene), task_(task), fixed_(std::move(shares)) {}

Demand Demand::narrowedTo(const std::vector<std::size_t>& sites) const {
  Demand demand = *this;
  demand.narrowed_.emplace(sites.size());
  std::ranges::transform(sites, demand.narrowed_->begin(), [this](std::size_t site) { return node(site); });
  return demand;
}

Demand Demand::narrowedToNodesOf(const std::vector<Share>& shares) const {
  if (isFixed()) return *this;
  std::set<std::size_t> sites;
  for (const Share& share : shares) sites.insert(scene_.membersFor(*task_.job).siteOf(share.node));
  sites.erase(Members::kNone);
  return narrowedTo({sites.begin(), sites.end()});
}

Demand Demand::forPiece(const Piece& piece, std::vector<NodeIndex> nodes) const {
  const Members& members = scene_.model.nodes().membersOf(*piece.group);
  std::erase_if(nodes, [&](NodeIndex node) { return members.siteOf(node) == Members::kNone; });
  Demand demand = *this;
  demand.shape_ = &piece.shape;
  demand.narrowed_ = std::move(nodes);
  return demand;
}

SlotCount Demand::need() const {
  const int nodes = static_cast<int>(fixed_.size());
  return isFixed() ? SlotCount{nodes, nodes, nodes} : shape_->need;
}

bool Demand::isOpen(std::size_t site) const {
  const Node& target = scene_.node(node(site));
  if (onlyAtHome_ && !isAtHome(scene_, task_, node(site), scene_.now())) return false;
  if (task_.awaitsRestore()) {
    const api::Dump& dump = *task_.record.dump;
    if (!target.canRestore(dump) || (target.name != dump.node && mustGoHome(scene_.model, dump)))
      return false;
  }
  // Since it was planned there, the node may have got another pool or other labels.
  if (isFixed() && !task_.frozen() && scene_.membersFor(*task_.job).siteOf(node(site)) == Members::kNone)
    return false;
  const Shape& shape = *shape_;
  if (!isFixed() && shape.exclusive && checkLimits(*task_.job, shape.amount(1, target.capacity)))
    return false;
  return task_.frozen() ? target.ready : target.takesWork();  // a drained node empties only if its jobs go on
}

int Demand::slotsIn(std::size_t site, const Resources& room) const {
  if (isFixed()) return fixed_[site].amount.fitsIn(room) ? 1 : 0;
  return shape_->slotsIn(room, scene_.node(node(site)).capacity);
}

Share Demand::share(std::size_t site, int slots, const Resources& room) const {
  if (isFixed()) return fixed_[site];
  const Shape& shape = *shape_;
  const Resources& capacity = scene_.node(node(site)).capacity;
  Share share{node(site), shape.amount(slots, capacity), slots * shape.tasksPerSlot};
  if (!capacity.extra.empty()) share.amount += {.extra = shape.gpusByType(room, capacity).value()};
  return share;
}

}  // namespace giveway::scheduler
