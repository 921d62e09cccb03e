#include "operator/scheduler/explain/backlog.hpp"

namespace giveway::scheduler {
namespace {

constexpr std::size_t kMostGroups = 100;  // each costs a look at the nodes for each forecast

}  // namespace

void Backlog::add(const Task& task) { add(*task.job, 1); }

void Backlog::addRestOfArray(const Task& task) {
  const Job& job = *task.job;
  if (job.spec.array && task.record.ordinal + 1 == job.nextOrdinal)
    add(job, job.taskCount() - job.doneCount - static_cast<int>(job.tasks.size()));
}

void Backlog::add(const Job& job, int tasks) {
  std::int64_t slots = 0;
  for (const auto& [capacity, count] : model_.nodes().membersOf(*job.group).sizesInService)
    slots += std::int64_t{job.shape.slotsIn(capacity, capacity)} * count;
  const std::int64_t byNodes = slots / job.shape.need.slots;
  std::int64_t byLimit = byNodes;
  const Holder* tightest = nullptr;
  forEachHolder(job, [&](const Holder& holder) {
    const Amounts each =
        holder.limit ? holder.amountOf(job, job.least).only(holder.limit->measures) : Amounts{};
    for (std::size_t measure = 0; measure < kMeasures; ++measure) {
      if (each[measure] > 0 && holder.limit->most[measure] / each[measure] < byLimit)
        std::tie(byLimit, tightest) = std::pair(holder.limit->most[measure] / each[measure], &holder);
    }
  });
  const std::int64_t atOnce = std::min(byNodes, byLimit);
  // An array that keeps itself smaller than that leaves room for others.
  if (atOnce == 0 || (job.spec.array && job.spec.array->maxParallel.value_or(atOnce) < atOnce)) return;
  const double length = seconds(job.limit) * tasks / static_cast<double>(atOnce);
  if (byLimit < byNodes) {
    limitSeconds_[tightest] += length;
  } else if (groupSeconds_.size() < kMostGroups || groupSeconds_.contains(job.group.get())) {
    groupSeconds_[job.group.get()] += length;
  }
}

Duration Backlog::delayFor(const Job& job) const {
  Duration onNodes{};
  const auto rounded = [](double length) {
    return std::chrono::ceil<std::chrono::seconds>(std::chrono::duration<double>(std::min(length, 1e12)));
  };
  for (const auto& [group, length] : groupSeconds_) {
    if (cannotAvoid(job, *group)) onNodes += rounded(length);
  }
  Duration delay = onNodes;
  forEachHolder(job, [&](const Holder& holder) {
    if (limitSeconds_.contains(&holder))
      delay = std::max<Duration>(delay, rounded(limitSeconds_.at(&holder)));
  });
  return delay;
}

bool Backlog::cannotAvoid(const Job& job, const NodeGroup& group) const {
  if (job.group.get() == &group) return true;
  const Nodes& nodes = model_.nodes();
  const Members& theirs = nodes.membersOf(group);
  int lacking = job.shape.need.minNodes;
  for (const NodeIndex node : nodes.membersOf(*job.group).nodes) {
    if (theirs.siteOf(node) == Members::kNone && nodes[node].takesWork() && --lacking == 0) return false;
  }
  return true;
}

}  // namespace giveway::scheduler
