// What limits and floors count.
#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>

#include "api/cluster.hpp"

namespace giveway::scheduler {

enum Measure : std::size_t { kCpus, kMemory, kGpus, kCount, kMeasures };  // the count is of jobs, or licences
using Measures = std::bitset<kMeasures>;

struct Amounts {
  std::array<std::int64_t, kMeasures> values{};

  bool operator==(const Amounts&) const = default;
  std::int64_t operator[](std::size_t measure) const { return values[measure]; }
  Amounts& operator+=(const Amounts& other) {
    for (std::size_t measure = 0; measure < kMeasures; ++measure) values[measure] += other[measure];
    return *this;
  }
  Amounts& operator-=(const Amounts& other) { return *this += other * -1; }
  friend Amounts operator+(Amounts a, const Amounts& b) { return a += b; }
  friend Amounts operator-(Amounts a, const Amounts& b) { return a -= b; }
  friend Amounts operator*(Amounts a, std::int64_t factor) {
    for (std::int64_t& value : a.values) value *= factor;
    return a;
  }

  Measures positive() const {
    Measures found;
    for (std::size_t measure = 0; measure < kMeasures; ++measure) found[measure] = values[measure] > 0;
    return found;
  }
  Amounts only(Measures measures) const {
    Amounts kept;
    for (std::size_t measure = 0; measure < kMeasures; ++measure)
      kept.values[measure] = measures[measure] ? values[measure] : 0;
    return kept;
  }
  Amounts raisedTo(const Amounts& other) const {
    return *this + (other - *this).only((other - *this).positive());
  }
  bool fitsIn(const Amounts& room) const { return (*this - room).positive().none(); }
};

// A limit or a floor.
struct Quota {
  Amounts most;
  Measures measures = 1 << kCpus;

  static std::optional<Quota> of(const std::optional<api::Bounds>& bounds) {
    if (!bounds) return std::nullopt;
    const auto& [cpus, memory, gpus, jobs] = *bounds;
    Quota quota{{cpus.value_or(0), memory.value_or(Bytes{}).count, gpus.value_or(0), jobs.value_or(0)}, {}};
    quota.measures.set(kCpus, cpus.has_value()).set(kMemory, memory.has_value());
    quota.measures.set(kGpus, gpus.has_value()).set(kCount, jobs.has_value());
    return quota;
  }

  // How far `total` is above it. Only what is asked for counts, so a lack of GPUs holds back no CPU job.
  Amounts excessOf(const Amounts& total, const Amounts& asked) const {
    return (total - most).only(measures & asked.positive()).raisedTo({});
  }
  bool covers(const Amounts& asked) const { return excessOf(asked, asked) == Amounts{}; }

  Quota narrowedTo(const Quota& other) const {
    Quota both{most, measures | other.measures};
    for (std::size_t measure = 0; measure < kMeasures; ++measure) {
      if (other.measures[measure] && (!measures[measure] || other.most[measure] < most[measure]))
        both.most.values[measure] = other.most[measure];
    }
    return both;
  }
};

}  // namespace giveway::scheduler
