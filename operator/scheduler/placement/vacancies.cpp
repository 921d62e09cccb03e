#include "operator/scheduler/placement/vacancies.hpp"

namespace giveway::scheduler {

std::vector<std::size_t> Vacancies::sitesFor(const Bid& bid, Evict evict, std::size_t enough) {
  const Task& task = bid.task;
  const Shape& shape = task.job->shape;
  const Members& members = scene_.membersFor(*task.job);
  const Index& index =
      indexFor(evict == Evict::Nobody ? Reach{} : Reach{&task.tier(), bid.footing.withinFloor});
  const Resources slot = shape.amount(1, {});
  std::vector<std::size_t> sites;
  std::int64_t seen = 0;
  for (const auto& [cpus, node] : index.byCpus) {
    if (cpus < slot.cpus || sites.size() >= enough) break;
    ++seen;
    if (!slot.fitsIn(index.roomOn[node]) || members.siteOf(node) == Members::kNone) continue;
    sites.push_back(members.siteOf(node));
  }
  effort_ += 1 + seen / 8;
  // At home it may displace any guest.
  for (const NodeIndex node : task.account().ownNodes) {
    if (evict != Evict::Nobody && members.siteOf(node) != Members::kNone)
      sites.push_back(members.siteOf(node));
  }
  if (sites.empty()) return sites;
  for (int site = 0; site < shape.need.required; ++site) sites.push_back(static_cast<std::size_t>(site));
  std::ranges::sort(sites);
  sites.erase(std::unique(sites.begin(), sites.end()), sites.end());
  return sites;
}

const Vacancies::Index& Vacancies::indexFor(const Reach& reach) {
  const Nodes& nodes = scene_.model.nodes();
  if (std::exchange(nodesVersion_, nodes.version()) != nodes.version()) indexes_.clear();
  Index& index = indexes_[reach];
  const auto update = [&](NodeIndex node) {
    const std::int64_t before = index.roomOn[node].cpus;
    const std::int64_t cpus = (index.roomOn[node] = roomOn(node, reach)).cpus;
    if (cpus == before) return;
    index.byCpus.erase({before, node});
    if (cpus > 0) index.byCpus.emplace(cpus, node);
  };
  const auto changed =
      scene_.timeline().changedSince(std::exchange(index.changesSeen, scene_.timeline().changeCount()));
  if (changed && index.roomOn.size() == nodes.size()) {
    std::ranges::for_each(*changed, update);
    return index;
  }
  index.roomOn.resize(nodes.size());
  for (NodeIndex node = 0; node < nodes.size(); ++node) update(node);
  return index;
}

Resources Vacancies::roomOn(NodeIndex node, const Reach& reach) const {
  if (!scene_.node(node).takesWork()) return {};
  Resources room = scene_.idleOn(node);
  if (reach.tier == nullptr) return usable(room);
  for (const Span& span : scene_.spans(node)) {
    if (span.tag.use == Use::Leaving) room += span.amount;
    if (!canGiveWay(span)) continue;
    const Task& task = *span.tag.task;
    const bool byFloor = reach.ownTierToo && reach.tier == &task.tier() && task.tier().preemptible();
    if (task.record.outOfTurn || task.record.parkedSince || byFloor || reach.tier->preempts(task.tier()))
      room += span.amount;
  }
  return usable(room);
}

}  // namespace giveway::scheduler
