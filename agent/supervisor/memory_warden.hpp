// Measures a run's memory, and holds a frozen run to what it keeps.
#pragma once

#include "agent/isolation/memory_cgroup.hpp"
#include "api/memory.hpp"

namespace giveway::agent {

class MemoryWarden {
 public:
  MemoryWarden(MemoryCgroup& cgroup, Bytes request);

  const api::MemoryUse& use() const { return shown_; }  // it changes only when that is worth a report
  std::optional<Bytes> lowerLimit() const { return isHolding_ ? std::optional(shown_.kept) : std::nullopt; }

  Bytes peak() const { return peak_; }  // the most that a sample has found resident, without files

  void sample();  // of a run that runs

  // For a frozen run: `keep` is the order's, and `grant` the agent's. Each call does a short piece of the
  // work, so that a thaw need not wait. Returns when to call it again, if there is more to do.
  std::optional<Duration> hold(std::optional<Bytes> keep, Bytes grant, Duration now);

  void releaseToExit(Bytes grant);  // before it is thawed to be stopped
  void release();                   // before it is thawed to go on

 private:
  api::MemoryUse useFrom(const MemoryReading& reading) const;

  MemoryCgroup& cgroup_;
  std::int64_t request_;
  MemoryReading lastSample_;
  Bytes peak_;
  api::MemoryUse use_;
  api::MemoryUse shown_ = use_;
  Duration shownAt_{};
  bool isHolding_ = false;
  std::optional<Bytes> keep_;      // as last ordered
  std::int64_t leastCharged_ = 0;  // under that order
  Duration progressAt_{};
  bool isDone_ = false;
};

}  // namespace giveway::agent
