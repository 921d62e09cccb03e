// Which nodes could have room now, so that a task is tried on those alone. In a full cluster they are few,
// and most waiting tasks are turned away here without a look at any node.
//
// Each node is seen as placement would see it, but through a stand-in that has the best chances of any task
// in its tier. So the answer is hopeful, though seldom in vain, and only nodes that have changed are looked
// at again.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "operator/scheduler/placement/opening.hpp"

namespace giveway::scheduler {

// What a task's rights depend on, away from its account's own nodes.
struct Reach {
  const Tier* tier = nullptr;
  bool hasFirstTry = false;
  bool inTurn = false;
  bool withinFloor = false;

  auto operator<=>(const Reach&) const = default;
};

// Room on one node from now on, for a task that ends by `until`.
struct Vacancy {
  Time until;
  Resources free;
  Resources withVictims;

  bool fits(const Resources& slot, Evict evict, Time end) const {
    return end <= until && slot.fitsIn(evict == Evict::Nobody ? free : withVictims);
  }
};

Want wantOf(const Task& task);
Duration shortestLength(const Tier& tier, Duration limit, const std::optional<Duration>& timeMin);

class Vacancies {
 public:
  Vacancies(const Scene& scene, std::int64_t& effort) : scene_(scene), effort_(effort) {}

  // Sites of the task's group, in rising order, for a start by `start`. The search stops once it has
  // `enough`.
  std::vector<std::size_t> sitesFor(const Bid& bid, Evict evict, Time start, std::size_t enough);
  // Whether a site is among those for a start now. It is good until the scene changes.
  std::function<bool(std::size_t site)> testFor(const Bid& bid, Evict evict);
  // Those to which it may have a better right than the stand-in, and those that its job names.
  std::vector<std::size_t> ownSitesOf(const Task& task) const;

  // For backfill, with victims if need be.
  std::vector<Vacancy> on(const std::vector<NodeIndex>& nodes, const Reach& reach);
  bool suffice(const Tier& tier, const Want& want, Duration limit);

 private:
  // All the nodes on which a slot fitted until `end`, when the index's news had that length.
  struct Answer {
    Time end;
    std::size_t newsSeen = 0;
    std::vector<NodeIndex> nodes;
  };
  using Question = std::tuple<decltype(Resources{}.key()), const NodeGroup*, Evict>;
  struct Index {
    Job job;
    Task standIn;
    std::vector<std::vector<Vacancy>> byNode;  // the shortest, and largest, first
    struct Open {
      NodeIndex node;
      std::int64_t freeCpus;
      std::int64_t mostCpus;
    };
    std::vector<Open> open;           // the nodes that have any, in no order
    std::vector<std::size_t> places;  // in `open`, by node
    std::vector<NodeIndex> news;      // where there is room after a change
    std::map<Question, Answer> answers;
    std::size_t changesSeen = 0;

    bool has(NodeIndex node, const Resources& slot, Evict evict, Time end) const {
      return std::ranges::any_of(byNode[node],
                                 [&](const Vacancy& each) { return each.fits(slot, evict, end); });
    }
  };

  Index& indexFor(const Bid& bid);
  Index& indexFor(const Reach& reach);
  void lookAt(NodeIndex node, const Reach& reach, Index& index);
  std::vector<NodeIndex> nodesFor(Index& index, const NodeGroup& group, const Resources& slot, Evict evict,
                                  Time end, std::size_t enough);

  const Scene& scene_;
  std::int64_t& effort_;
  Account stranger_;
  std::map<Reach, Index> indexes_;
  std::int64_t nodesVersion_ = -1;
};

}  // namespace giveway::scheduler
