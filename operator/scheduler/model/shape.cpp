#include "operator/scheduler/model/shape.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace giveway::scheduler {

Resources Shape::amount(int slots, const Resources& capacity) const {
  Resources total = perNode + perSlot * slots;
  if (exclusive) total.cpus = std::max(total.cpus, capacity.cpus);
  if (wholeMemory) total.memory = capacity.memory;
  return total;
}

int Shape::slotsIn(const Resources& room, const Resources& capacity) const {
  const bool isPlain = !exclusive && !wholeMemory && perNode == Resources{};
  if (isPlain ? !perSlot.fitsIn(room) : !amount(1, capacity).fitsIn(room)) return 0;
  if (!capacity.extra.empty() && !gpusByType(room, capacity)) return 0;
  if (mostPerNode == 1) return 1;
  return static_cast<int>(std::min<std::int64_t>(mostPerNode, perSlot.timesIn(room - perNode)));
}

// One type if that is enough, and the commonest first.
std::optional<NamedAmounts> Shape::gpusByType(const Resources& room, const Resources& capacity) const {
  std::int64_t lacking = perNode.gpus + perSlot.gpus;
  std::vector<std::tuple<bool, std::int64_t, std::string>> types;
  bool isMixed = false;
  for (const auto& [name, count] : capacity.extra.all()) {
    if (lacking == 0 || !name.starts_with(kGpuPrefix)) continue;
    isMixed = true;
    if (gpuType.empty() || isOfGpuType(name.substr(kGpuPrefix.size()), gpuType))
      types.emplace_back(room.extra.of(name) < lacking, -count, name);
  }
  std::ranges::sort(types);
  NamedAmounts::Map taken;
  for (const auto& [isTooFew, rarity, name] : types)
    lacking -= taken[name] = std::clamp<std::int64_t>(room.extra.of(name), 0, lacking);
  return isMixed && lacking > 0 ? std::nullopt : std::optional(NamedAmounts(std::move(taken)));
}

bool isOfGpuType(const std::string& type, const std::string& wanted) {
  const auto betweenDashes = [](std::string words) {
    for (char& letter : words) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return "-" + words + "-";
  };
  return betweenDashes(type).find(betweenDashes(wanted)) != std::string::npos;
}

Shape shapeOf(const api::JobSpec& spec, std::optional<Bytes> memoryPerCpu) {
  const auto& [cpus, memory, gpus, gpuType, extra] = spec.resources;
  Shape shape{.exclusive = spec.exclusive,
              .wholeMemory = spec.exclusive && !memory && !(spec.tasks && spec.tasks->memory),
              .gpuType = gpuType};
  const std::int64_t unstatedPerCpu = shape.wholeMemory ? 0 : memoryPerCpu.value_or(Bytes{kGibibyte}).count;
  const int named = static_cast<int>(std::set(spec.nodeNames.begin(), spec.nodeNames.end()).size());
  const int nodes = std::max(spec.nodes.value_or(1), named);
  if (const auto& tasks = spec.tasks) {
    const int most = std::min(spec.maxNodes.value_or(spec.nodes.value_or(tasks->count)), tasks->count);
    shape.need = {tasks->count, nodes, std::max(most, nodes), named};
    shape.mostPerNode =
        std::min(tasks->count - shape.need.minNodes + 1, tasks->maxPerNode.value_or(tasks->count));
    const Bytes unstated{memory ? 0 : tasks->cpus * unstatedPerCpu};
    shape.perSlot = {tasks->cpus, tasks->memory.value_or(unstated).count, 0};
    shape.perNode = {0, memory.value_or(Bytes{}).count, gpus, extra};
    return shape;
  }
  shape.need = {nodes, nodes, nodes, named};
  shape.spareNodes = std::max(spec.maxNodes.value_or(nodes) - nodes, 0);
  shape.tasksPerSlot = spec.tasksPerNode.value_or(1);
  const int cpusOnNode = cpus.value_or(shape.tasksPerSlot);
  shape.perSlot = {cpusOnNode, memory.value_or(Bytes{cpusOnNode * unstatedPerCpu}).count, gpus, extra};
  return shape;
}

void Tally::set(std::size_t site, int slots) {
  total_ += slots - slots_[site];
  usable_ += static_cast<int>(slots > 0) - static_cast<int>(slots_[site] > 0);
  slots_[site] = slots;
}

bool Tally::enough() const {
  if (total_ < need_.slots || usable_ < need_.minNodes) return false;
  if (std::count(slots_.begin(), slots_.begin() + need_.required, 0) > 0) return false;
  if (usable_ <= need_.maxNodes || need_.maxNodes == need_.slots) return true;
  std::vector<int> largest = slots_;
  const auto last = largest.begin() + need_.maxNodes;
  std::nth_element(largest.begin() + need_.required, last, largest.end(), std::greater{});
  return std::accumulate(largest.begin(), last, std::int64_t{0}) >= need_.slots;
}

namespace {

// The most preferred offers if the fewest nodes allowed will do; otherwise the largest.
std::vector<std::size_t> pick(SlotCount need, std::span<const int> offers) {
  const auto fewest = static_cast<std::size_t>(need.minNodes);
  if (offers.size() < fewest) return {};
  std::vector<std::size_t> order(offers.size());
  std::iota(order.begin(), order.end(), 0);
  if (std::accumulate(offers.begin(), offers.begin() + need.minNodes, std::int64_t{0}) >= need.slots) {
    order.resize(fewest);
    return order;
  }
  std::ranges::stable_sort(order.begin() + need.required, order.end(), std::greater{},
                           [&](std::size_t offer) { return offers[offer]; });
  std::int64_t found = 0;
  for (std::size_t count = 1; count <= order.size() && std::cmp_less_equal(count, need.maxNodes); ++count) {
    found += offers[order[count - 1]];
    if (count >= fewest && found >= need.slots) {
      order.resize(count);
      return order;
    }
  }
  return {};
}

}  // namespace

std::vector<int> spread(SlotCount need, std::span<const int> offers) {
  std::vector<std::size_t> chosen = pick(need, offers);
  if (chosen.empty()) return {};
  // The smallest offers are served first, so that what they cannot take is shared among the rest.
  std::ranges::sort(chosen, [&](std::size_t a, std::size_t b) {
    return std::pair(offers[a], b) < std::pair(offers[b], a);
  });
  std::vector<int> taken(offers.size());
  int left = need.slots;
  int nodesLeft = static_cast<int>(chosen.size());
  for (const std::size_t offer : chosen) {
    taken[offer] = std::min(offers[offer], left / nodesLeft--);
    left -= taken[offer];
  }
  return taken;
}

}  // namespace giveway::scheduler
