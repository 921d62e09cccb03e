// Keeps the cost of a decision from growing with the cluster. In a large group a task is tried on the most
// promising nodes first, and on more only while those left out could change whether or when it starts, or
// spare a higher tier.
#pragma once

#include <functional>
#include <limits>
#include <map>
#include <set>

#include "operator/scheduler/placement/placement.hpp"
#include "operator/scheduler/placement/vacancies.hpp"

namespace giveway::scheduler {

// How soon and how cheaply a node can offer one kind of slot to one tier. It is hopeful.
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

struct RankingKey {
  const NodeGroup* group = nullptr;
  const Tier* tier = nullptr;  // none for room that is free
  std::int64_t cpus = 0;       // of one slot, like the next two
  std::int64_t memory = 0;
  std::int64_t gpus = 0;
  bool exclusive = false;
  bool withinFloor = false;
  auto operator<=>(const RankingKey&) const = default;
};

class Shortlists {
 public:
  using Attempt = std::function<std::optional<Plan>(const Demand&)>;

  Shortlists(const Scene& scene, Vacancies& vacancies, std::int64_t& effort)
      : scene_(scene), vacancies_(vacancies), effort_(effort) {}

  bool canServe(const Bid& bid, const Demand& demand, Evict evict) const;
  bool mayHaveRoomBefore(const Bid& bid, const Demand& demand,
                         Time time);  // away from its account's own nodes
  // `attempt` places the task, by `evict`, at `from` or (for Evict::ByThen) as soon after as it can.
  std::optional<Plan> tryInTurn(const Bid& bid, const Demand& demand, Evict evict, Time from,
                                const Attempt& attempt);

 private:
  struct Ranking {
    std::set<Standing> standings;
    std::vector<std::optional<Standing>> ofSite;
    std::size_t changesSeen = 0;  // of the timeline's
  };

  const std::set<Standing>& standingsFor(const Bid& bid, Evict evict);

  const Scene& scene_;
  Vacancies& vacancies_;
  std::int64_t& effort_;
  std::map<RankingKey, Ranking> rankings_;
  std::int64_t nodesVersion_ = -1;
};

}  // namespace giveway::scheduler
