// The two orders in which a pass takes the lines of one priority.
#pragma once

#include <map>
#include <queue>
#include <variant>

#include "operator/scheduler/placement/planner.hpp"
#include "operator/scheduler/policy/order.hpp"

namespace giveway::scheduler {

using Lines = std::vector<const Line*>;

// By the rank of their heads. Most passes need only the first of all, which the queue knows. Once a line has
// been left out the others are ranked: a start can only make ranks worse, so each is worked out again only
// when it comes to the front. Lines of a single member keep their order, and count as one.
class LinesInOrder {
 public:
  LinesInOrder(const Model& model, int priority) : model_(model), priority_(priority) {}

  const Line* takeFirst();
  void putBack();  // the last that was taken
  std::int64_t takeEffort() { return std::exchange(effort_, 0); }

 private:
  using Entry = std::pair<QueueRank, Lines*>;

  const Line* firstOfAll() const;
  void rankTheRest();
  QueueRank rankOf(const Lines& group) const;

  const Model& model_;
  int priority_;
  bool isRanked_ = false;
  std::map<const void*, Lines> groups_;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> order_;
  const Line* taken_ = nullptr;
  Lines* takenFrom_ = nullptr;
  std::int64_t effort_ = 0;
};

// For backfill: by nice and, if the shortest go first, by time limit. A sleeping line is in its batch only if
// a node in `news` had room for it, and there is enough room still.
class LinesInBatches {
 public:
  LinesInBatches(Planner& planner, int priority, const std::vector<NodeIndex>& news);

  Lines takeBatch();  // empty at the end

 private:
  using Batch = std::pair<int, Duration>;
  struct Sleepers {
    const Tier* tier;
    Want want;
    Duration limit;  // those with a shorter one have had their turn
  };

  Batch batchOf(int nice, Duration limit) const;
  void takeFrom(Sleepers sleepers, Lines& lines);

  Planner& planner_;
  const Model& model_;
  std::multimap<Batch, std::variant<const Line*, Sleepers>> ahead_;
};

}  // namespace giveway::scheduler
