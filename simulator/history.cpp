#include "simulator/history.hpp"

namespace giveway::simulator {
namespace {

// Shorter runs count as this long, or they would swamp the mean.
constexpr Duration kSlowdownBound = std::chrono::seconds{10};

double overlap(Time begin, Time end, Time from, Time until) {
  return seconds(std::max(std::min(end, until) - std::max(begin, from), Duration{}));
}

}  // namespace

double utilizationBetween(const History& history, Time from, Time until) {
  double offered = 0;
  double used = 0;
  for (const NodeEntry& node : history.nodes)
    offered += static_cast<double>(node.cpus) * overlap(node.added, until, from, until);
  for (const Segment& segment : history.segments) {
    for (const NodeShare& share : segment.shares)
      used += static_cast<double>(share.cpus) * overlap(segment.begin, segment.end, from, until);
  }
  return offered > 0 ? used / offered : 0;
}

Figures figuresOf(const History& history) {
  Figures figures{.jobs = history.jobs.size()};
  for (const JobEntry& job : history.jobs) figures.unfinished += job.unfinished.empty() ? 0 : 1;
  for (const Event& event : history.events) figures.preemptions += event.by ? 1 : 0;
  double completedCpuSeconds = 0;
  const auto count = static_cast<double>(history.completions.size());
  for (const auto& [wait, run, cpus] : history.completions) {
    figures.meanWaitSeconds += seconds(wait) / count;
    figures.maxWaitSeconds = std::max(figures.maxWaitSeconds, seconds(wait));
    figures.meanBoundedSlowdown +=
        std::max(1.0, seconds(wait + run) / seconds(std::max(run, kSlowdownBound))) / count;
    completedCpuSeconds += static_cast<double>(cpus) * seconds(run);
  }
  if (completedCpuSeconds > 0) figures.lostWork = history.lostCpuSeconds / completedCpuSeconds;
  if (history.events.empty()) return figures;
  const Time from = history.jobs.front().submitted;
  figures.span = history.events.back().time - from;
  figures.utilization = utilizationBetween(history, from, from + figures.span);
  return figures;
}

}  // namespace giveway::simulator
