#include "operator/scheduler/placement/shortlist.hpp"

#include <bit>

namespace giveway::scheduler {
namespace {

constexpr std::size_t kMostRankings = 128;
constexpr std::int64_t kMuchForOneCpu = 4 * kGibibyte;  // with less, it is seldom memory that a job waits for

// Each ranking must hear of every change, so few serve many shapes: slots are rounded down, and one serves
// all that start in free room.
RankingKey keyOf(const Bid& bid, Evict evict) {
  const Task& task = bid.task;
  if (evict == Evict::Nobody) return {.group = task.job->group.get(), .cpus = 1};
  const Shape& shape = task.job->shape;
  const Resources slot = shape.amount(1, {});
  const auto roundedDown = [](std::int64_t amount) {
    return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(amount)));
  };
  const std::int64_t cpus = roundedDown(slot.cpus);
  return {task.job->group.get(),
          &task.tier(),
          cpus,
          slot.memory >= cpus * kMuchForOneCpu ? roundedDown(slot.memory) : 0,
          slot.gpus,
          shape.exclusive,
          bid.footing.withinFloor && task.tier().preemptible()};
}

// When the run would have begun, had it never been frozen.
Time virtualStart(const Task& task) { return *task.record.since - task.record.ranFor; }

class Assessor {
 public:
  Assessor(const Scene& scene, const RankingKey& key, NodeIndex node)
      : key_(key),
        node_(scene.node(node)),
        spans_(scene.spans(node)),
        slot_{key.exclusive ? std::max(key.cpus, node_.capacity.cpus) : key.cpus, key.memory, key.gpus},
        room_(scene.idleOn(node)) {}

  std::optional<Standing> run() {
    const auto keepsGuestsOut = [&](const SetAside& setAside) {
      return setAside.reservation.empty() && key_.tier != nullptr && !key_.tier->preemptible();
    };
    if (!node_.takesWork() || std::ranges::any_of(node_.setAsides, keepsGuestsOut)) return std::nullopt;
    if (fits()) return whenIdle();
    if (key_.tier == nullptr) return std::nullopt;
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
      if (fits() && span->tag.use != Use::Pods) return Standing{span->end};
    }
    return std::nullopt;
  }

 private:
  bool fits() const { return slot_.fitsIn(usable(room_)); }

  bool mayGiveWay(const Span& span) const {
    const Task* task = span.tag.task;
    return task != nullptr &&
           (task->record.outOfTurn || task->record.parkedSince || key_.tier->preempts(task->tier()) ||
            (key_.withinFloor && key_.tier == &task->tier()));
  }

  // Idle nodes are of one kind if they agree in all that placement prefers a node by.
  Standing whenIdle() const {
    Time nextPlan = kNever;
    for (const Span& span : spans_) {
      if (span.tag.use == Use::Planned) nextPlan = std::min(nextPlan, span.begin);
    }
    constexpr std::int64_t kMost = 1 << 20;
    const std::int64_t flags =
        node_.scarcity * 4 + (node_.setAsides.empty() ? 0 : 2) + (nextPlan < kNever ? 0 : 1);
    return {.kind = (flags * kMost + room_.gpus) * kMost + room_.cpus,
            .order = nextPlan.time_since_epoch().count()};
  }

  // The work that victims would lose grows with their CPUs, so nodes whose victims have as many are of one
  // kind.
  std::optional<Standing> withVictims(std::vector<const Span*>& victims) {
    std::ranges::sort(victims, {}, [](const Span* span) {
      const Task& task = *span->tag.task;
      return std::tuple(task.priority(), Time{} - virtualStart(task), task.id);
    });
    Standing standing;
    for (const Span* span : victims) {
      const Task& task = *span->tag.task;
      standing.victims = task.priority();
      standing.kind += task.total.cpus;
      standing.order -= task.total.cpus * virtualStart(task).time_since_epoch().count();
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

struct Shortlist {
  std::vector<std::size_t> sites;
  std::optional<Standing> bestLeftOut;
};

// The first `quota` of each kind that could serve now, and as many of those that could serve later.
Shortlist draw(const std::set<Standing>& standings, Evict evict, std::size_t quota,
               std::vector<std::size_t> always, const std::function<bool(std::size_t site)>& mayFit) {
  Shortlist list{std::move(always)};
  const auto end = standings.end();
  const auto isEligible = [&](const Standing& standing) {
    return evict == Evict::ByThen || (standing.freeAt == Standing::kNow &&
                                      (evict == Evict::FromNow || standing.victims == Standing::kIdle));
  };
  for (auto next = standings.begin(); next != end && isEligible(*next);) {
    const auto kindEnd = next->freeAt != Standing::kNow
                             ? end
                             : standings.lower_bound({next->freeAt, next->victims, next->kind + 1,
                                                      std::numeric_limits<std::int64_t>::min()});
    for (const std::size_t full = list.sites.size() + quota; next != kindEnd && list.sites.size() < full;
         ++next) {
      if (mayFit(next->site)) list.sites.push_back(next->site);
    }
    if (next != kindEnd && !list.bestLeftOut) list.bestLeftOut = *next;
    next = kindEnd;
  }
  std::ranges::sort(list.sites);
  list.sites.erase(std::unique(list.sites.begin(), list.sites.end()), list.sites.end());
  return list;
}

bool cannotBeBeaten(const Scene& scene, const Plan& plan, const Standing& leftOut, Evict evict, Time from) {
  if (evict == Evict::ByThen) return plan.start <= std::max(from, leftOut.freeAt);
  return std::ranges::all_of(plan.victims, [&](const Victim& victim) {
    return scene.model.jobs().at(victim.task.job).tier->spec.priority <= leftOut.victims;
  });
}

}  // namespace

// A ranking knows nothing of switches or pieces.
bool Shortlists::canServe(const Bid& bid, const Demand& demand, Evict evict) const {
  const bool caresForSwitches = scene_.model.nodes().knowsSwitches() && demand.need().maxNodes > 1 &&
                                (evict == Evict::Nobody || bid.task.job->spec.switches);
  return !demand.isFixed() && bid.task.job->arrangements.empty() && !caresForSwitches &&
         demand.size() > scene_.model.settings().mostNodesScanned;
}

const std::set<Standing>& Shortlists::standingsFor(const Bid& bid, Evict evict) {
  const std::int64_t version = scene_.model.nodes().version();
  if (std::exchange(nodesVersion_, version) != version) rankings_.clear();
  const RankingKey key = keyOf(bid, evict);
  if (rankings_.size() >= kMostRankings && !rankings_.contains(key))
    rankings_.erase(
        std::ranges::min_element(rankings_, {}, [](const auto& entry) { return entry.second.changesSeen; }));
  Ranking& ranking = rankings_[key];
  const Members& members = scene_.membersFor(*bid.task.job);
  const auto assess = [&](NodeIndex node) {
    const std::uint32_t site = members.siteOf(node);
    if (site == Members::kNone) return;
    std::optional<Standing>& standing = ranking.ofSite[site];
    if (standing) ranking.standings.erase(*standing);
    standing = Assessor(scene_, key, node).run();
    effort_ += 3;
    if (!standing) return;
    standing->site = site;
    ranking.standings.insert(*standing);
  };
  ranking.ofSite.resize(members.nodes.size());
  std::ranges::for_each(scene_.timeline().changedSince(ranking.changesSeen), assess);
  ranking.changesSeen = scene_.timeline().changeCount();
  return ranking.standings;
}

bool Shortlists::mayHaveRoomBefore(const Bid& bid, const Demand& demand, Time time) {
  const SlotCount need = demand.need();
  int nodes = 0;
  std::int64_t slots = 0;
  const auto isEnough = [&] { return nodes >= need.minNodes && slots >= need.slots; };
  for (const Standing& standing : standingsFor(bid, Evict::ByThen)) {
    if (standing.freeAt >= time || isEnough()) break;
    ++nodes;
    slots += demand.slotsIn(standing.site, scene_.node(demand.node(standing.site)).capacity);
  }
  effort_ += nodes / 8;
  return isEnough();
}

std::optional<Plan> Shortlists::tryInTurn(const Bid& bid, const Demand& demand, Evict evict, Time from,
                                          const Attempt& attempt) {
  const std::set<Standing>& standings = standingsFor(bid, evict);
  const Shape& shape = bid.task.job->shape;
  const std::vector<std::size_t> always =
      vacancies_.ownSitesOf(bid.task);  // a ranking sees it as a guest everywhere
  const std::function<bool(std::size_t)> mayFit =
      evict == Evict::ByThen ? [](std::size_t /*site*/) { return true; } : vacancies_.testFor(bid, evict);
  for (std::size_t quota = shape.spareNodes > 0 ? demand.size()
                                                : static_cast<std::size_t>(shape.need.maxNodes);
       ; quota *= 4) {
    const Shortlist list = draw(standings, evict, quota, always, mayFit);
    const bool isEnough = std::cmp_greater_equal(list.sites.size(), shape.need.minNodes);
    std::optional<Plan> plan = isEnough ? attempt(demand.narrowedTo(list.sites)) : std::nullopt;
    if (!list.bestLeftOut || (plan && cannotBeBeaten(scene_, *plan, *list.bestLeftOut, evict, from)))
      return plan;
  }
}

}  // namespace giveway::scheduler
