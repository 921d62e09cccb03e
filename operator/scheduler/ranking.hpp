// The nodes of a group, in the order in which they can offer one kind of slot to one tier.
#pragma once

#include <limits>
#include <optional>
#include <set>
#include <vector>

#include "api/units.hpp"

namespace giveway::scheduler {

// It is hopeful: later plans, kept rooms and minRuntime can only make a node worse than it stands here.
struct Standing {
  static constexpr Time kNow = Time::min();
  static constexpr int kIdle = std::numeric_limits<int>::min();
  static constexpr int kLeaving = kIdle + 1;

  Time freeAt = kNow;
  int victims = kIdle;     // the highest priority that must give way
  std::int64_t kind = 0;   // nodes of one kind keep their order as time passes
  std::int64_t order = 0;  // within the kind, the best first
  std::size_t site = 0;
  auto operator<=>(const Standing&) const = default;
};

struct Ranking {
  std::set<Standing> standings;
  std::vector<std::optional<Standing>> ofSite;
  std::vector<std::size_t> siteOfNode;
  std::size_t changesSeen = 0;  // of the timeline's
};

}  // namespace giveway::scheduler
