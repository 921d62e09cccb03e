#include "operator/scheduler/shortlist.hpp"

#include <bit>

namespace giveway::scheduler {
namespace {

constexpr std::size_t kMostRankings = 128;
constexpr std::size_t kNoSite = std::numeric_limits<std::size_t>::max();

// Memory is rounded down, so that few rankings serve many shapes.
RankingKey keyOf(const Task& task) {
  const Shape& shape = task.job->shape;
  const Resources slot = shape.amount(1, {});
  return {task.job->group, &task.tier(),
          slot.cpus,       static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(slot.memory))),
          slot.gpus,       shape.exclusive};
}

// When the run would have begun, had it never been frozen.
Time virtualStart(const Task& task) { return *task.record.since - task.record.ranFor; }

class Assessor {
 public:
  Assessor(const State& state, const RankingKey& key, NodeIndex node)
      : key_(key),
        node_(state.nodes[node]),
        spans_(state.timeline.spans(node)),
        slot_{key.exclusive ? std::max(key.cpus, node_.capacity.cpus) : key.cpus, key.memory, key.gpus},
        room_(node_.capacity - state.timeline.underWay(node)) {}

  std::optional<Standing> run() {
    if (!node_.takesWork()) return std::nullopt;
    if (fits()) return whenIdle();
    std::vector<const Span*> victims;
    std::vector<const Span*> others;
    for (const Span& span : spans_) {
      if (span.begin != kUnderWay) continue;
      if (span.tag.use == Use::Leaving) {
        room_ += span.amount;
      } else {
        (mayGiveWay(span) ? victims : others).push_back(&span);
      }
    }
    if (fits()) return Standing{.victims = Standing::kLeaving};
    if (auto standing = withVictims(victims)) return standing;
    std::ranges::sort(others, {}, &Span::end);
    for (const Span* span : others) {
      room_ += span->amount;
      if (fits()) return Standing{span->end};
    }
    return std::nullopt;
  }

 private:
  bool fits() const { return slot_.fitsIn(Opening{.limit = node_.capacity}.roomWith(room_)); }

  bool mayGiveWay(const Span& span) const {
    const Task* task = span.tag.task;
    return task != nullptr &&
           (task->record.outOfTurn || std::ranges::count(key_.tier->preempts, &task->tier()) > 0);
  }

  // A kind for each thing that placement prefers a node by.
  Standing whenIdle() const {
    Time nextPlan = kNever;
    for (const Span& span : spans_) {
      if (span.tag.use == Use::Planned) nextPlan = std::min(nextPlan, span.begin);
    }
    constexpr std::int64_t kMost = 1 << 20;
    const std::int64_t flags = (node_.rooms.empty() ? 0 : 2) + (nextPlan < kNever ? 0 : 1);
    return {.kind = (flags * kMost + room_.gpus) * kMost + room_.cpus,
            .order = nextPlan.time_since_epoch().count()};
  }

  // Lost work grows by the victims' CPUs each second, so those make the kind.
  std::optional<Standing> withVictims(std::vector<const Span*>& victims) {
    std::ranges::sort(victims, {}, [](const Span* span) {
      const Task& task = *span->tag.task;
      return std::tuple(task.priority(), Time{} - virtualStart(task), task.id);
    });
    Standing standing;
    for (const Span* span : victims) {
      const Task& task = *span->tag.task;
      standing.victims = task.priority();
      standing.kind += task.cpus;
      standing.order -= task.cpus * virtualStart(task).time_since_epoch().count();
      room_ += span->amount;
      if (fits()) return standing;
    }
    return std::nullopt;
  }

  const RankingKey& key_;
  const Node& node_;
  const std::vector<Span>& spans_;
  Resources slot_;
  Resources room_;
};

const Ranking& rankingFor(const State& state, const Task& task) {
  const RankingKey key = keyOf(task);
  if (state.rankings.size() >= kMostRankings && !state.rankings.contains(key)) {
    state.rankings.erase(std::ranges::min_element(
        state.rankings, {}, [](const auto& entry) { return entry.second.changesSeen; }));
  }
  const auto [entry, isNew] = state.rankings.try_emplace(key);
  Ranking& ranking = entry->second;
  const std::vector<NodeIndex>& nodes = key.group->nodes;
  const auto assess = [&](NodeIndex node) {
    const std::size_t site = node < ranking.siteOfNode.size() ? ranking.siteOfNode[node] : kNoSite;
    if (site == kNoSite) return;
    std::optional<Standing>& standing = ranking.ofSite[site];
    if (standing) ranking.standings.erase(*standing);
    standing = Assessor(state, key, node).run();
    if (!standing) return;
    standing->site = site;
    ranking.standings.insert(*standing);
  };
  if (isNew) {
    ranking.ofSite.resize(nodes.size());
    ranking.siteOfNode.assign(state.nodes.size(), kNoSite);
    for (std::size_t site = 0; site < nodes.size(); ++site) ranking.siteOfNode[nodes[site]] = site;
  }
  const auto changed = state.timeline.changedSince(ranking.changesSeen);
  std::ranges::for_each(isNew || !changed ? std::span<const NodeIndex>(nodes) : *changed, assess);
  ranking.changesSeen = state.timeline.changeCount();
  return ranking;
}

struct Shortlist {
  std::vector<std::size_t> sites;
  std::optional<Standing> bestLeftOut;
};

// The first `quota` of each kind that could serve now, and as many of those that could serve later.
Shortlist draw(const Ranking& ranking, Evict evict, std::size_t quota, int required) {
  Shortlist list;
  for (int site = 0; site < required; ++site) list.sites.push_back(static_cast<std::size_t>(site));
  const auto end = ranking.standings.end();
  const auto isEligible = [&](const Standing& standing) {
    return evict == Evict::ByThen || (standing.freeAt == Standing::kNow &&
                                      (evict == Evict::FromNow || standing.victims == Standing::kIdle));
  };
  for (auto next = ranking.standings.begin(); next != end && isEligible(*next);) {
    const auto kindEnd = next->freeAt != Standing::kNow
                             ? end
                             : ranking.standings.lower_bound({next->freeAt, next->victims, next->kind + 1,
                                                              std::numeric_limits<std::int64_t>::min()});
    for (std::size_t taken = 0; next != kindEnd && taken < quota; ++taken)
      list.sites.push_back((next++)->site);
    if (next != kindEnd && !list.bestLeftOut) list.bestLeftOut = *next;
    next = kindEnd;
  }
  std::ranges::sort(list.sites);
  list.sites.erase(std::unique(list.sites.begin(), list.sites.end()), list.sites.end());
  return list;
}

bool cannotBeBeaten(const State& state, const Plan& plan, const Standing& leftOut, Evict evict, Time from) {
  if (evict == Evict::ByThen) return plan.start <= std::max(from, leftOut.freeAt);
  return std::ranges::all_of(plan.victims, [&](TaskKey key) {
    return state.jobs.at(key.job).tier->spec.priority <= leftOut.victims;
  });
}

}  // namespace

std::optional<Plan> tryShortlists(const State& state, const Task& task, const Demand& demand, Evict evict,
                                  Time from, const Attempt& attempt) {
  // A ranking knows the rights of tiers, not those of owners and floors.
  const bool hasOtherRights = task.account().hasRoom || (task.withinFloor && evict != Evict::Nobody);
  if (task.frozen() || hasOtherRights || demand.size() <= state.settings.mostNodesScanned)
    return attempt(demand);
  const Ranking& ranking = rankingFor(state, task);
  const Shape& shape = task.job->shape;
  for (std::size_t quota = shape.spareNodes > 0 ? demand.size()
                                                : static_cast<std::size_t>(shape.need.maxNodes);
       ; quota *= 4) {
    const Shortlist list = draw(ranking, evict, quota, shape.need.required);
    const bool isEnough = std::cmp_greater_equal(list.sites.size(), shape.need.minNodes);
    std::optional<Plan> plan = isEnough ? attempt(demand.narrowedTo(list.sites)) : std::nullopt;
    if (!list.bestLeftOut || (plan && cannotBeBeaten(state, *plan, *list.bestLeftOut, evict, from)))
      return plan;
  }
}

}  // namespace giveway::scheduler
