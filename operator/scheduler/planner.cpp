#include "operator/scheduler/planner.hpp"

#include "operator/scheduler/rooms.hpp"
#include "operator/scheduler/shortlist.hpp"

namespace giveway::scheduler {
namespace {

// The time that a task must be given room for, at its full limit.
Duration fullLength(const State& state, const Task& task) {
  return task.frozen() ? task.remainingAt(state.now()) : task.job->limit + task.tier().spec.overtime;
}

bool canYield(const Task& task) { return task.tier().preemptible() || task.job->isOpportunistic(); }

// The lengths, longest first, at which a task with timeMin would just fill a gap that opens at `start`.
std::vector<Duration> gapLengths(const State& state, const Task& task, Time start) {
  const auto& timeMin = task.job->spec.timeMin;
  if (!timeMin || task.frozen()) return {};
  std::set<Duration, std::greater<>> lengths;
  for (const NodeIndex node : task.job->group->nodes) {
    const Room* own = roomOf(state.nodes[node], task.job->spec.reservation);
    for (const Span& span : state.timeline.spans(node)) {
      const bool isOwnRoom = span.tag.use == Use::Room && span.tag.room == own;
      const Time closes = isOwnRoom ? span.end : span.begin;
      if (closes <= start) continue;
      const Duration length = std::chrono::floor<std::chrono::seconds>(closes - start);
      if (length >= *timeMin + task.tier().spec.overtime && length < fullLength(state, task))
        lengths.insert(length);
    }
  }
  return {lengths.begin(), lengths.end()};
}

Plan granting(const Task& task, Plan plan, Duration length) {
  plan.granted = task.frozen() ? task.record.granted : length - task.tier().spec.overtime;
  plan.end = plan.start + length;
  return plan;
}

// Tries, for a task that starts by `start`: its full limit in peace, the longest gap that timeMin allows, and
// its full limit at the risk of being displaced.
std::optional<Plan> planBy(const State& state, const Task& task, const Demand& demand, Evict evict,
                           Time start) {
  const auto attempt = [&](Duration length, bool yields) -> std::optional<Plan> {
    auto plan = tryShortlists(state, task, demand, evict, state.now(), [&](const Demand& nodes) {
      return place(state, {task, evict, yields}, nodes, state.now(), start + length);
    });
    if (!plan) return std::nullopt;
    plan->overstays = yields;
    return granting(task, std::move(*plan), length);
  };
  if (auto plan = attempt(fullLength(state, task), false)) return plan;
  for (const Duration length : gapLengths(state, task, start)) {
    if (auto plan = attempt(length, false)) return plan;
  }
  return canYield(task) ? attempt(fullLength(state, task), true) : std::nullopt;
}

class EarliestSearch {
 public:
  EarliestSearch(const State& state, const Task& task, const Demand& demand)
      : state_(state),
        query_{.task = task, .evict = Evict::ByThen, .yields = task.frozen()},
        demand_(demand),
        length_(fullLength(state, task)),
        tally_(demand_.need(), demand_.size()) {}

  std::size_t size() const { return demand_.size(); }
  NodeIndex lane(std::size_t site) const { return demand_.node(site); }
  bool promising() const { return tally_.enough(); }

  template <class Note>
  void moments(const Span& span, const Note& note) const {
    if (span.tag.use == Use::Room) note(span.begin);
    if (!isDisplaceable(span)) return;
    const Task& victim = *span.tag.task;
    if (!victim.tier().preemptible() && !victim.record.outOfTurn) return;
    note(state_.now() + noticeFor(victim));
    if (victim.tier().spec.minRuntime > Duration{})
      note(protectedUntil(state_, victim, Right::Tier) + noticeFor(victim));
  }

  void measure(std::size_t site, Time at) {
    if (!demand_.isOpen(site)) return;
    const Opening opening = openingOn(state_, query_, lane(site), at, at + length_);
    tally_.set(site, demand_.slotsIn(site, opening.roomWith(opening.free + opening.displaceable)));
  }

  std::optional<Plan> attempt(Time at) const {
    auto plan = place(state_, query_, demand_, at, at + length_);
    if (!plan) return std::nullopt;
    return granting(query_.task, std::move(*plan), length_);
  }

 private:
  const State& state_;
  Query query_;
  const Demand& demand_;
  Duration length_;
  Tally tally_;
};

}  // namespace

std::optional<Plan> planStart(const State& state, const Task& task, bool onlyOwnRoom) {
  if (task.cpus > state.totalCpus - state.heldCpus) return std::nullopt;
  Demand demand(state, task);
  if (onlyOwnRoom) demand.keepToOwnRoom();
  return planBy(state, task, demand, Evict::Nobody, state.now());
}

std::optional<Plan> planClaim(const State& state, const Task& task) {
  const std::int64_t displaceable = mostDisplaceableCpus(state, task);
  if (displaceable == 0 || task.cpus > state.totalCpus - state.heldCpus + state.leavingCpus + displaceable) {
    return std::nullopt;
  }
  // How long the victims take is known only once they are chosen, and the room must last that much longer.
  const Demand demand(state, task);
  for (Time start = state.now();;) {
    auto plan = planBy(state, task, demand, Evict::FromNow, start);
    if (!plan || plan->start <= start) return plan;
    start = plan->start;
  }
}

std::optional<Plan> confirmClaim(const State& state, const Task& task) {
  const Plan& claim = *task.plan;
  const Duration length = task.frozen() ? fullLength(state, task) : claim.granted + task.tier().spec.overtime;
  // Victims that are late must not cost it the claim, so it asks for no later end than it had.
  const Time until = std::min(claim.end, state.now() + length);
  auto plan = place(state, {task, Evict::FromNow, claim.overstays}, Demand(state, task, claim.shares),
                    state.now(), until);
  // That may delay other plans a little, but it is no reason to run into room that is kept.
  const auto trespasses = [&](const Share& share) {
    const Time end = state.now() + length;
    const Opening opening{.limit = guestLimit(state, task, share.node, state.now(), end, claim.overstays)};
    return !share.amount.fitsIn(opening.roomWith(reservedLimit(state, task, share.node, state.now(), end)));
  };
  if (!plan || std::ranges::any_of(claim.shares, trespasses)) return std::nullopt;
  plan->granted = claim.granted;
  plan->overstays = claim.overstays;
  plan->end = plan->victims.empty() ? std::max(claim.end, state.now() + Duration{1}) : plan->start + length;
  return plan;
}

bool isFreeNow(const State& state, const std::vector<Share>& shares) {
  return std::ranges::all_of(shares, [&](const Share& share) {
    const Opening opening{.limit = state.nodes[share.node].capacity};
    return share.amount.fitsIn(opening.roomWith(opening.limit - state.timeline.underWay(share.node)));
  });
}

std::optional<Plan> planEarliest(const State& state, const Task& task, Time notBefore) {
  return tryShortlists(state, task, Demand(state, task), Evict::ByThen, notBefore, [&](const Demand& nodes) {
    EarliestSearch search(state, task, nodes);
    return state.timeline.earliestFit(notBefore, search);
  });
}

std::vector<TaskKey> victimsIfFreezingFreedAll(const State& state, const Task& task) {
  if (mostDisplaceableCpus(state, task) == 0) return {};
  const Query query{.task = task, .evict = Evict::FromNow, .freezingFreesAll = true};
  const auto plan =
      tryShortlists(state, task, Demand(state, task), query.evict, state.now(), [&](const Demand& nodes) {
        return place(state, query, nodes, state.now(), state.now() + fullLength(state, task));
      });
  return plan ? plan->victims : std::vector<TaskKey>{};
}

}  // namespace giveway::scheduler
