// What a job asks for, as slots to be found on nodes. With spec.tasks a slot is one of those, and a node may
// take several. Otherwise a slot is all that the job needs of one node.
#pragma once

#include <compare>
#include <cstddef>
#include <span>
#include <tuple>
#include <vector>

#include "api/job.hpp"

namespace giveway::scheduler {

struct SlotCount {
  int slots = 1;
  int minNodes = 1;
  int maxNodes = 1;
  int required = 0;  // the job names this many nodes; they come first, and each must have a slot
  auto operator<=>(const SlotCount&) const = default;
};

struct Shape {
  SlotCount need;
  int mostPerNode = 1;
  int spareNodes = 0;  // it takes up to this many more, with a slot each, if they are free
  int tasksPerSlot = 1;
  Resources perSlot;
  Resources perNode;
  bool exclusive = false;    // it takes all the CPUs of each node
  bool wholeMemory = false;  // and all its memory
  std::string gpuType;

  bool operator==(const Shape&) const = default;

  Resources least() const { return perSlot * need.slots + perNode * need.minNodes; }
  int mostNodes() const { return need.maxNodes + spareNodes; }
  Resources amount(int slots, const Resources& capacity) const;
  int slotsIn(const Resources& room, const Resources& capacity) const;
  // The GPUs that it would take of that room, on a node that has several types. Nothing if they are lacking.
  std::optional<NamedAmounts> gpusByType(const Resources& room, const Resources& capacity) const;

  auto key() const {
    return std::tuple(need, mostPerNode, spareNodes, perSlot.key(), perNode.key(), exclusive, wholeMemory);
  }
};

Shape shapeOf(const api::JobSpec& spec, std::optional<Bytes> memoryPerCpu = {});

// Whether `wanted` is one or more whole words of a GPU's type, as a100 is of nvidia-a100-sxm4-80gb.
bool isOfGpuType(const std::string& type, const std::string& wanted);

// Counts the slots on each site while they change. A site is a position in a list of nodes.
class Tally {
 public:
  Tally(SlotCount need, std::size_t sites) : need_(need), slots_(sites) {}

  void set(std::size_t site, int slots);
  int at(std::size_t site) const { return slots_[site]; }
  bool enough() const;
  int missingSlots() const { return static_cast<int>(std::max<std::int64_t>(need_.slots - total_, 0)); }
  int missingNodes() const { return std::max(need_.minNodes - usable_, 0); }

 private:
  SlotCount need_;
  std::vector<int> slots_;
  std::int64_t total_ = 0;
  int usable_ = 0;
};

// How many slots to take of each offer, on as few nodes as may be and then evenly. Earlier offers are
// preferred, and the required ones come first. Empty if they are not enough.
std::vector<int> spread(SlotCount need, std::span<const int> offers);

}  // namespace giveway::scheduler
