// Chooses the running jobs that must give way. It sees only amounts and harms, and acts on nothing.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "operator/scheduler/model/amounts.hpp"
#include "operator/scheduler/model/shape.hpp"

namespace giveway::scheduler {

struct Relief {
  std::size_t site = 0;
  Resources amount;
};

// A part of one of the problem's allowances or shortfalls.
struct Draw {
  std::size_t position = 0;
  Amounts amount;
};

// One rung of one task's ladder, with what it frees beyond the rungs above. A task's rungs stand in a row,
// and one can be chosen only with all before it.
//
// Harm is compared tier by tier from the highest, so a lower tier always gives way first. Within a tier it is
// the CPU time thrown away, then the memory dumped, the memory swapped out, the CPUs idled, and the number of
// rungs. The youngest job breaks a tie.
struct Candidate {
  JobId id{};
  int priority = 0;
  double lostCpuSeconds = 0;
  std::int64_t dumped = 0;
  std::int64_t swapped = 0;
  std::int64_t cpus = 0;
  std::vector<Relief> frees;
  std::optional<Draw> draws;      // a floor lets a task displace only so much of another account's work
  std::vector<Draw> underLimits;  // what it frees of the preemptor's limits
};

struct VictimProblem {
  SlotCount need;
  std::vector<Resources> free;  // on each site, with no victim
  std::function<int(std::size_t site, const Resources& free)> slotsIn;
  std::vector<Candidate> candidates;
  std::vector<Amounts> allowances;
  std::vector<Amounts> shortfalls;  // under the preemptor's limits
};

// Positions in `candidates`, none of which could be spared; nothing if no choice makes room.
// It is the least harm there is among up to kMostForExactSearch candidates. Above that it is a greedy choice,
// which still takes nobody from a tier if lower ones are enough.
std::optional<std::vector<std::size_t>> chooseVictims(const VictimProblem& problem);

inline constexpr std::size_t kMostForExactSearch = 14;

}  // namespace giveway::scheduler
