#include "agent/steps/allocation.hpp"

#include <numeric>

#include <fmt/format.h>

#include "api/hostlist.hpp"

namespace giveway::agent::steps {
namespace {

constexpr int kLargestCount = 1'000'000;

int dividedUp(int total, int among) { return (total + among - 1) / among; }

const char* extrasOf(const Demand& demand) {
  const bool gpus = demand.gpusPerNode + demand.gpusPerTask > 0;
  if (demand.memoryPerNode + demand.memoryPerCpu == 0) return gpus ? ", with those GPUs," : "";
  return gpus ? ", with that memory and those GPUs," : ", with that memory,";
}

void requireSane(const Shape& shape) {
  for (const int count : {shape.tasks, shape.nodes, shape.tasksPerNode, shape.cpusPerTask, shape.gpus,
                          shape.gpusPerNode, shape.gpusPerTask}) {
    if (count < 0 || count > kLargestCount)
      throw InputError(fmt::format("{} is not a possible count", count));
  }
}

}  // namespace

Allocation::Allocation(const api::RunSpec& run) : run_(run) {
  for (const api::Part& part : run.parts) {
    Room& room = whole_.emplace_back(
        Room{.cpus = static_cast<int>(part.resources.cpus), .memory = part.resources.memory});
    for (int slot = 0; slot < part.resources.gpus; ++slot) room.gpuSlots.insert(slot);
  }
  free_ = whole_;
}

std::set<int> Allocation::ranksOf(const std::string& hostlist, bool mustBelong) const {
  std::set<int> ranks;
  for (const std::string& name : api::expandHostlist(hostlist)) {
    // mpirun asks for b.example.org as b.
    const auto isShortFor = [&](const api::Part& part) { return part.node.starts_with(name + "."); };
    auto part = std::ranges::find(run_.parts, name, &api::Part::node);
    if (part == run_.parts.end() && std::ranges::count_if(run_.parts, isShortFor) == 1)
      part = std::ranges::find_if(run_.parts, isShortFor);
    if (part != run_.parts.end()) {
      ranks.insert(static_cast<int>(part - run_.parts.begin()));
    } else if (mustBelong) {
      throw InputError(name + " is not one of this job's nodes");
    }
  }
  return ranks;
}

Demand Allocation::resolve(const Shape& shape) const {
  requireSane(shape);
  Demand demand{.required = ranksOf(shape.included, true),
                .gpusPerTask = shape.gpusPerTask,
                .overlap = shape.overlap != 0,
                .memoryPerNode = std::max(shape.mebibytesPerNode, 0) * kMebibyte,
                .memoryPerCpu = std::max(shape.mebibytesPerCpu, 0) * kMebibyte};
  const std::set<int> excluded = ranksOf(shape.excluded, false);
  const bool onlyRequired = !demand.required.empty() && shape.nodes <= std::ssize(demand.required);
  std::vector<int> ownTasks;
  for (int rank = 0; rank < std::ssize(run_.parts); ++rank) {
    if (excluded.contains(rank) || (onlyRequired && !demand.required.contains(rank))) continue;
    demand.candidates.push_back(rank);
    ownTasks.push_back(run_.parts.at(static_cast<std::size_t>(rank)).tasks);
  }
  const int available = static_cast<int>(demand.candidates.size());
  if (std::max(shape.nodes, 1) > available) {
    throw InputError(fmt::format("the step needs {}, and the job has {} for it",
                                 countOf(std::max(shape.nodes, 1), "node"), available));
  }
  demand.nodes = shape.nodes > 0 ? shape.nodes : available;
  if (shape.tasks > 0) demand.nodes = std::min(demand.nodes, shape.tasks);
  if (shape.nodes == 0 && shape.tasks > 0 && shape.tasksPerNode > 0)
    demand.nodes = std::min(demand.nodes, dividedUp(shape.tasks, shape.tasksPerNode));
  const int own = std::reduce(ownTasks.begin(), ownTasks.begin() + demand.nodes);
  const auto perNode = static_cast<int>(
      std::min<std::int64_t>(std::int64_t{shape.tasksPerNode} * demand.nodes, kLargestCount));
  demand.tasks = shape.tasks > 0 ? shape.tasks : (perNode > 0 ? perNode : own);
  demand.mostTasksPerNode = shape.tasksPerNode > 0 ? shape.tasksPerNode : demand.tasks;
  demand.gpusPerNode = std::max(shape.gpusPerNode, dividedUp(shape.gpus, demand.nodes));
  const bool asTheRun =
      demand.nodes == std::ssize(run_.parts) && demand.tasks == own && shape.tasksPerNode == 0;

  // The run's own layout and CPUs for each task are defaults, which yield if the step cannot have them.
  const int ownCpus = run_.spec.tasks ? run_.spec.tasks->cpus : 1;
  for (const int cpus : {ownCpus, 1}) {
    demand.cpusPerTask = shape.cpusPerTask > 0 ? shape.cpusPerTask : cpus;
    for (const bool fixed : {asTheRun, false}) {
      demand.fixedTasks = fixed ? ownTasks : std::vector<int>();
      if (fit(demand, whole_)) return demand;
    }
  }
  const Resources total =
      std::transform_reduce(run_.parts.begin(), run_.parts.end(), Resources{}, std::plus<>(),
                            [](const api::Part& part) { return part.resources; });
  throw InputError(fmt::format("{} of {} on {}{} cannot fit in this job, which has {} on {}",
                               countOf(demand.tasks, "task"), countOf(demand.cpusPerTask, "CPU"),
                               countOf(demand.nodes, "node"), extrasOf(demand), describe(total),
                               countOf(std::ssize(run_.parts), "node")));
}

std::optional<Layout> Allocation::fit(const Demand& demand, const std::vector<Room>& rooms) {
  const auto capacity = [&](int rank) {
    const Room& room = rooms.at(static_cast<std::size_t>(rank));
    const int gpus = static_cast<int>(room.gpuSlots.size());
    if (gpus < demand.gpusPerNode || room.memory < demand.memoryPerNode) return 0;
    int tasks = std::min(room.cpus / demand.cpusPerTask, demand.mostTasksPerNode);
    if (demand.gpusPerTask > 0) tasks = std::min(tasks, gpus / demand.gpusPerTask);
    if (demand.memoryPerCpu > 0)
      tasks = static_cast<int>(
          std::min<std::int64_t>(tasks, room.memory / demand.memoryPerCpu / demand.cpusPerTask));
    return demand.fixedTasks.empty() ? tasks
                                     : std::min(tasks, demand.fixedTasks.at(static_cast<std::size_t>(rank)));
  };
  std::vector<int> ranks = demand.candidates;
  std::ranges::stable_sort(ranks, std::greater<>(), [&](int rank) {
    return std::pair(demand.required.contains(rank), capacity(rank));
  });
  ranks.resize(static_cast<std::size_t>(demand.nodes));
  std::ranges::sort(ranks);

  Layout layout;
  int room = 0;
  for (const int rank : ranks) {
    if (capacity(rank) == 0) return std::nullopt;
    room += capacity(rank);
    layout.push_back({rank});
  }
  if (room < demand.tasks) return std::nullopt;
  for (int left = demand.tasks; left > 0;) {
    for (Share& share : layout) {
      if (left == 0 || share.tasks == capacity(share.rank)) continue;
      ++share.tasks;
      --left;
    }
  }
  for (Share& share : layout) {
    share.cpus = demand.overlap ? 0 : share.tasks * demand.cpusPerTask;
    share.memory = demand.memoryPerNode + demand.memoryPerCpu * share.cpus;
    const std::set<int>& slots = rooms.at(static_cast<std::size_t>(share.rank)).gpuSlots;
    share.gpuSlots.assign(
        slots.begin(),
        std::next(slots.begin(), std::max(demand.gpusPerNode, share.tasks * demand.gpusPerTask)));
  }
  return layout;
}

std::optional<Layout> Allocation::take(const Demand& demand) {
  if (demand.overlap) return fit(demand, whole_);
  std::optional<Layout> layout = fit(demand, free_);
  if (!layout) return layout;
  for (const Share& share : *layout) {
    Room& room = free_.at(static_cast<std::size_t>(share.rank));
    room.cpus -= share.cpus;
    room.memory -= share.memory;
    for (const int slot : share.gpuSlots) room.gpuSlots.erase(slot);
  }
  return layout;
}

void Allocation::giveBack(const Layout& layout) {
  for (const Share& share : layout) {
    if (share.cpus == 0) continue;  // it overlapped
    Room& room = free_.at(static_cast<std::size_t>(share.rank));
    room.cpus += share.cpus;
    room.memory += share.memory;
    room.gpuSlots.insert(share.gpuSlots.begin(), share.gpuSlots.end());
  }
}

}  // namespace giveway::agent::steps
