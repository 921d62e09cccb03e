#include "operator/scheduler/groups.hpp"

#include <fmt/format.h>

#include <cctype>

#include "operator/scheduler/rooms.hpp"

namespace giveway::scheduler {
namespace {

NodeFilter filterOf(const api::JobSpec& spec) {
  return {.selector = spec.nodeSelector,
          .pools = spec.pools,
          .named = {spec.nodeNames.begin(), spec.nodeNames.end()},
          .excluded = {spec.excludeNodes.begin(), spec.excludeNodes.end()},
          .gpuType = spec.resources.gpuType,
          .reservation = spec.reservation};
}

std::string betweenDashes(std::string words) {
  for (char& letter : words) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return "-" + words + "-";
}

bool hasGpuType(const Node& node, const std::string& type) {
  const auto label = node.labels.find(api::kGpuTypeLabel);
  return label != node.labels.end() &&
         betweenDashes(label->second).find(betweenDashes(type)) != std::string::npos;
}

// Why the filter rules the node out, if it does.
const char* flawIn(const Node& node, const NodeFilter& filter) {
  if (!node.exists) return "does not exist";
  if (filter.excluded.contains(node.name)) return "is in its excludeNodes too";
  if (!filter.pools.empty() && std::ranges::find(filter.pools, node.spec.pool) == filter.pools.end())
    return "is in none of its pools";
  if (!std::ranges::includes(node.labels, filter.selector)) return "does not match its nodeSelector";
  if (!filter.gpuType.empty() && !hasGpuType(node, filter.gpuType)) return "has no GPUs of its gpuType";
  if (!filter.reservation.empty() && roomOf(node, filter.reservation) == nullptr)
    return "is not in its reservation";
  return nullptr;
}

void fill(const State& state, const NodeFilter& filter, NodeGroup& group) {
  group.nodes.clear();
  for (const auto& [name, index] : state.nodeNames) {
    if (flawIn(state.nodes[index], filter) == nullptr) group.nodes.push_back(index);
  }
  std::ranges::stable_partition(
      group.nodes, [&](NodeIndex node) { return filter.named.contains(state.nodes[node].name); });
}

const NodeGroup& groupOf(State& state, NodeFilter filter) {
  const auto [entry, added] = state.nodeGroups.try_emplace(std::move(filter));
  if (added) fill(state, entry->first, entry->second);
  return entry->second;
}

// "pools and nodeSelector": the fields that narrow its nodes.
std::string narrowing(const api::JobSpec& spec) {
  std::vector<const char*> fields;
  if (!spec.pools.empty()) fields.push_back("pools");
  if (!spec.nodeSelector.empty()) fields.push_back("nodeSelector");
  if (!spec.excludeNodes.empty()) fields.push_back("excludeNodes");
  if (!spec.resources.gpuType.empty()) fields.push_back("gpuType");
  if (!spec.reservation.empty()) fields.push_back("reservation");
  return fmt::format("{}", fmt::join(fields, " and "));
}

std::optional<Obstacle> checkNamedNodes(const State& state, const Job& job) {
  const NodeFilter filter = filterOf(job.spec);
  for (const std::string& name : filter.named) {
    const auto refusal = [&](const char* why, const std::string& flaw) {
      return Obstacle{why, fmt::format("It asks for the node {}, which {}.", name, flaw)};
    };
    const auto index = state.nodeNames.find(name);
    if (index == state.nodeNames.end()) return refusal(reason::kNodesUnavailable, "does not exist");
    const Node& node = state.nodes[index->second];
    if (const char* flaw = flawIn(node, filter)) return refusal(reason::kNodesUnavailable, flaw);
    if (job.shape.slotsIn(node.capacity, node.capacity) == 0)
      return refusal(reason::kTooLarge, "has only " + describe(node.capacity));
  }
  return std::nullopt;
}

template <class RoomOn>
bool fits(const State& state, const Job& job, RoomOn roomOn) {
  Tally tally(job.shape.need, job.group->nodes.size());
  for (std::size_t site = 0; site < job.group->nodes.size(); ++site) {
    const Node& node = state.nodes[job.group->nodes[site]];
    tally.set(site, job.shape.slotsIn(roomOn(node), node.capacity));
    if (std::cmp_equal(site + 1, job.shape.need.maxNodes) && tally.enough()) return true;
  }
  return tally.enough();
}

std::string request(const Shape& shape) {
  const Resources slot = shape.amount(1, {});
  const std::string each = shape.wholeMemory && slot.gpus == 0 ? countOf(slot.cpus, "CPU") : describe(slot);
  if (shape.mostPerNode == 1) return fmt::format("{} with {}", countOf(shape.need.slots, "node"), each);
  const auto& [slots, least, most, required] = shape.need;
  std::string nodes =
      least == most ? " on " + countOf(least, "node") : fmt::format(" on {} to {} nodes", least, most);
  if (least == 1 && most == slots) nodes.clear();
  if (shape.mostPerNode <= slots - least)
    nodes += fmt::format(", at most {} on each node", shape.mostPerNode);
  return fmt::format("{} of {}{}", countOf(slots, "task"), each, nodes);
}

Obstacle explainTooLarge(const State& state, const Job& job) {
  const std::string narrowed = narrowing(job.spec);
  if (job.group->nodes.empty()) {
    return {reason::kNodesUnavailable, narrowed.empty() ? "The cluster has no nodes."
                                                        : fmt::format("No node matches its {}.", narrowed)};
  }
  Resources largest;
  for (const NodeIndex index : job.group->nodes) {
    const Resources& capacity = state.nodes[index].capacity;
    largest = largest + capacity - largest.cappedAt(capacity);
  }
  return {reason::kTooLarge,
          fmt::format("It needs {}, but {}the cluster has {} of at most {}.", request(job.shape),
                      narrowed.empty() ? "" : "within its " + narrowed + " ",
                      countOf(std::ssize(job.group->nodes), "node"), describe(largest))};
}

}  // namespace

const NodeGroup& groupFor(State& state, const api::JobSpec& spec) { return groupOf(state, filterOf(spec)); }

bool steerClear(State& state, Job& job, std::set<std::string> nodes) {
  if (const auto avoided = state.avoidedNodes.find(job.metadata.space); avoided != state.avoidedNodes.end())
    nodes.insert(avoided->second.begin(), avoided->second.end());
  if (nodes.empty()) return true;
  NodeFilter filter = filterOf(job.spec);
  if (std::ranges::any_of(filter.named, [&](const std::string& name) { return nodes.contains(name); }))
    return false;
  filter.excluded.merge(nodes);
  const NodeGroup* whole = std::exchange(job.group, &groupOf(state, std::move(filter)));
  if (!checkSize(state, job)) return true;
  job.group = whole;
  return false;
}

void regroupNodes(State& state) {
  state.rankings.clear();
  std::set<const NodeGroup*> used;
  for (auto& [id, job] : state.jobs) {
    if (job.finished()) job.group = nullptr;
    used.insert(job.group);
  }
  std::erase_if(state.nodeGroups, [&](const auto& entry) { return !used.contains(&entry.second); });
  for (auto& [filter, group] : state.nodeGroups) fill(state, filter, group);
  state.totalCpus = 0;
  for (const Node& node : state.nodes) state.totalCpus += node.capacity.cpus;
}

Resources leastOf(const State& state, const Job& job) {
  const Shape& shape = job.shape;
  if (!shape.exclusive) return shape.perSlot * shape.need.slots + shape.perNode * shape.need.minNodes;
  std::vector<std::pair<const Node*, int>> nodes;  // with their slots
  for (const NodeIndex index : job.group->nodes) {
    const Node& node = state.nodes[index];
    const int slots = node.takesWork() ? shape.slotsIn(lastingLimit(job, node), node.capacity) : 0;
    if (slots > 0) nodes.emplace_back(&node, slots);
  }
  std::ranges::sort(nodes.begin() + shape.need.required, nodes.end(), {}, [](const auto& node) {
    return std::tuple(node.first->capacity.cpus, node.second, node.first->capacity.memory);
  });
  std::vector<int> offers(nodes.size());
  std::ranges::transform(nodes, offers.begin(), [](const auto& node) { return node.second; });
  const std::vector<int> taken = spread(shape.need, offers);
  Resources least;
  for (std::size_t node = 0; node < taken.size(); ++node) {
    if (taken[node] > 0) least += shape.amount(taken[node], nodes[node].first->capacity);
  }
  return least;
}

std::optional<Obstacle> checkSize(const State& state, const Job& job) {
  if (auto found = checkNamedNodes(state, job)) return found;
  const auto asGuest = [&](const Node& node) { return lastingLimit(job, node); };
  if (fits(state, job, [&](const Node& node) { return node.takesWork() ? asGuest(node) : Resources{}; }))
    return std::nullopt;
  if (fits(state, job, asGuest)) {
    const auto out = std::ranges::find_if(job.group->nodes,
                                          [&](NodeIndex node) { return !state.nodes[node].takesWork(); });
    const Node& node = state.nodes[*out];
    return Obstacle{reason::kNodesUnavailable,
                    fmt::format("It needs {}, but too few are in service: {} is {}.", request(job.shape),
                                node.name, node.spec.drain ? "drained" : "not ready")};
  }
  if (!fits(state, job, [](const Node& node) { return node.capacity; })) return explainTooLarge(state, job);
  if (!job.spec.reservation.empty()) {
    return Obstacle{reason::kTooLarge,
                    fmt::format("It needs {}, which is more than it can have in reservation {}.",
                                request(job.shape), job.spec.reservation)};
  }
  return Obstacle{
      reason::kTooLarge,
      fmt::format("It needs {}, which only other accounts' nodes have, and a guest of the tier {} may not "
                  "hold that there.",
                  request(job.shape), job.tier->name)};
}

}  // namespace giveway::scheduler
