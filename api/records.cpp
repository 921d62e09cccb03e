#include "api/records.hpp"

namespace giveway::api {

Duration Attempt::suspended(Time now) const {
  Duration total = earlierPauses;
  for (const Pause& pause : pauses) total += std::max(pause.until.value_or(now) - pause.from, Duration{});
  return total;
}

Duration Attempt::runningWithin(Time from, Time until, Time now) const {
  const auto overlap = [&](Time begin, Time finish) {
    return std::max(std::min(finish, until) - std::max(begin, from), Duration{});
  };
  Duration total = start ? overlap(*start, end.value_or(now)) : Duration{};
  for (const Pause& pause : pauses) total -= overlap(pause.from, pause.until.value_or(now));
  return std::max(total, Duration{});
}

Duration Attempt::elapsed(Time now) const {
  if (!end || uses.empty()) return std::max(runningWithin(Time{}, kNever, now) - earlierPauses, Duration{});
  std::map<int, Duration> longest;
  for (const PartUse& use : uses) longest[use.restores] = std::max(longest[use.restores], use.ranFor);
  Duration total{};
  for (const auto& [restores, ranFor] : longest) total += ranFor;
  return total;
}

double Attempt::heldCpuSeconds(Time now) const {
  if (!end || uses.empty()) return static_cast<double>(resources.cpus) * seconds(elapsed(now));
  double total = 0;
  for (const PartUse& use : uses) total += static_cast<double>(use.cpus) * seconds(use.ranFor);
  return total;
}

double Attempt::usedCpuSeconds() const {
  double total = 0;
  for (const PartUse& use : uses) total += use.cpuSeconds;
  return total;
}

Bytes Attempt::peakMemory() const {
  Bytes peak;
  for (const PartUse& use : uses) peak = std::max(peak, use.peakMemory);
  return peak;
}

void Sum::add(const Sum& other) {
  cpuSeconds += other.cpuSeconds;
  chargedCpuSeconds += other.chargedCpuSeconds;
  gpuSeconds += other.gpuSeconds;
  lostCpuSeconds += other.lostCpuSeconds;
  starts += other.starts;
  preemptions += other.preemptions;
  waitSeconds += other.waitSeconds;
  longestWaitSeconds = std::max(longestWaitSeconds, other.longestWaitSeconds);
}

}  // namespace giveway::api
