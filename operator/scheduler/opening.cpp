#include "operator/scheduler/opening.hpp"

#include <utility>

#include "operator/scheduler/rooms.hpp"

namespace giveway::scheduler {
namespace {

bool freezes(const Task& task) { return task.tier().spec.onPreemption == api::OnPreemption::Suspend; }

// One task's view of the spans on one node.
class View {
 public:
  View(const State& state, const Query& query, NodeIndex node, bool ownView)
      : state_(state), query_(query), task_(query.task), node_(node), ownView_(ownView) {}

  // What a span takes from the task, if nobody is displaced.
  Resources burden(const Span& span, Time at) const {
    switch (span.tag.use) {
      case Use::Room:
        return {};
      case Use::Leaving:
        return query_.evict == Evict::FromNow ? Resources{} : span.amount;
      case Use::Planned:
        return span.tag.task == &task_ || passesOver(span, at) ? Resources{} : span.amount;
      default:
        return span.amount;
    }
  }

  std::pair<Resources, Right> relief(const Span& span, Time at) const {
    if (query_.evict == Evict::Nobody || !isDisplaceable(span)) return {};
    const Task& victim = *span.tag.task;
    const Right right = rightToDisplace(state_, task_, victim, node_, at);
    if (right == Right::None) return {};
    const Duration notice = query_.evict == Evict::ByThen ? noticeFor(victim) : Duration{};
    if (protectedUntil(state_, victim, right) + notice > at) return {};
    // The holder tells its victims at this very moment, and counts on nobody whom it has not told.
    if (!ownView_ && notice > Duration{} && state_.now() + notice == at) return {};
    if (!freezes(victim) || query_.freezingFreesAll) return {span.amount, right};
    if (memoryIsPromised(victim, span.end)) return {};
    return {span.amount.onlyCpus(), right};
  }

  bool passesOver(const Span& planned, Time at) const {
    const Task& holder = *planned.tag.task;
    const Time start = std::exchange(at, std::max(at, planned.begin));
    if (holder.frozen() && !task_.frozen()) {
      // A right that runs out meanwhile counts, or a victim's thaw would undo the claim that froze it.
      const bool hasRight = rightToDisplace(state_, task_, holder, node_, at) != Right::None ||
                            rightToDisplace(state_, task_, holder, node_, start) == Right::Owner;
      return hasRight && !memoryIsPromised(holder, holder.keptUntil);
    }
    // A plan that waits for this frozen task to end cannot also hold it up.
    if (task_.frozen() && !holder.frozen() && !holder.plan->claim && planned.begin >= task_.keptUntil)
      return true;
    return outranks(state_, task_, holder, node_, at);
  }

  // What is left when a plan begins, as its holder sees it.
  Resources leftBeside(const Span& planned) const {
    const Query holder{.task = *planned.tag.task, .evict = Evict::ByThen};
    const View view(state_, holder, node_, false);
    Resources left = state_.nodes[node_].capacity - planned.amount;
    for (const Span& span : state_.timeline.spans(node_)) {
      if (span.tag.task == &task_ && span.tag.use == Use::Planned) continue;
      if (state_.timeline.covers(span, planned.begin)) {
        left -= view.burden(span, planned.begin) - view.relief(span, planned.begin).first;
      }
    }
    return left;
  }

 private:
  // Victims are judged one by one but frozen together, so all that a plan expects to be gone counts.
  Resources freezableBefore(NodeIndex node, Time at, const Task& except) const {
    Resources amount;
    for (const Span& span : state_.timeline.spans(node)) {
      const bool held = span.tag.use == Use::Running || span.tag.use == Use::Kept;
      if (held && span.tag.task != &except && span.end <= at && freezes(*span.tag.task))
        amount += span.amount;
    }
    return amount;
  }

  // Keeping a task frozen puts off the moment that its memory is free. If a plan that binds us waits for that
  // memory, a stream of small jobs could put it off for ever.
  bool memoryIsPromised(const Task& victim, Time end) const {
    if (!ownView_) return false;
    for (const Share& share : victim.shares) {
      const View there(state_, query_, share.node, false);
      for (const Span& span : state_.timeline.spans(share.node)) {
        if (span.tag.use != Use::Planned || span.begin < end || span.tag.task == &task_ ||
            span.tag.task->frozen())
          continue;
        if (there.passesOver(span, span.begin)) continue;
        const Resources left = there.leftBeside(span);
        const Resources atStake = freezableBefore(share.node, span.begin, victim) + share.amount;
        if (atStake.memory > left.memory || atStake.gpus > left.gpus) return true;
      }
    }
    return false;
  }

  const State& state_;
  const Query& query_;
  const Task& task_;
  NodeIndex node_;
  bool ownView_;  // false while looking through the eyes of a plan's holder, which must not recurse
};

}  // namespace

Resources Opening::roomWith(const Resources& freeAtStart) const {
  const Resources room = freeAtStart.cappedAt(limit);
  // A shortage of something that the task does not ask for is no obstacle.
  return {std::max<std::int64_t>(room.cpus, 0), std::max<std::int64_t>(room.memory, 0),
          std::max<std::int64_t>(room.gpus, 0)};
}

Opening openingOn(const State& state, const Query& query, NodeIndex node, Time from, Time until) {
  const View view(state, query, node, true);
  const Task& task = query.task;
  const Resources& capacity = state.nodes[node].capacity;
  Opening opening{.free = capacity, .limit = capacity};
  if (!state.nodes[node].rooms.empty())
    opening.limit = guestLimit(state, task, node, from, until, query.yields);
  if (!task.job->spec.reservation.empty())
    opening.limit = opening.limit.cappedAt(reservedLimit(state, task, node, from, until));

  for (const Span& span : state.timeline.spans(node)) {
    if (state.timeline.covers(span, from)) {
      opening.free -= view.burden(span, from);
      opening.displaceable += view.relief(span, from).first;
    }
    if (span.tag.use != Use::Planned || span.tag.task == &task || span.end <= from) continue;
    if (view.passesOver(span, from)) {
      opening.disturbs = opening.disturbs || span.begin < until;
    } else if (span.begin > from) {
      opening.nextPlan = std::min(opening.nextPlan, span.begin);
      if (span.begin >= until) continue;
      const bool yields = query.yields && mayYieldTo(state, task, span, node, from);
      if (yields && !freezes(task)) continue;
      Resources left = view.leftBeside(span);
      if (yields) left.cpus = capacity.cpus;
      opening.limit = opening.limit.cappedAt(left);
    }
  }
  return opening;
}

std::pair<Resources, Right> reliefFrom(const State& state, const Query& query, const Span& span,
                                       NodeIndex node, Time at) {
  if (!state.timeline.covers(span, at)) return {};
  return View(state, query, node, true).relief(span, at);
}

}  // namespace giveway::scheduler
