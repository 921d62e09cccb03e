#include "operator/scheduler/placement/opening.hpp"

#include <utility>

#include "operator/scheduler/policy/set_asides.hpp"

namespace giveway::scheduler {
namespace {

// A task that may not share a node with another sees that one hold more CPUs than any node has. So it fits
// only once all such have left or are frozen, and victims are chosen as ever.
constexpr std::int64_t kBeyondAnyNode = 1 << 24;

bool isShunnedBy(const Task& task, const Span& span) {
  return (span.tag.closesNode || task.job->spec.exclusiveUser) && span.tag.task != nullptr &&
         span.amount.cpus > 0 && task.job->shunsUserOf(*span.tag.task->job);
}

Resources asSeenBy(const Task& task, const Span& span, Resources amount) {
  if (amount.cpus > 0 && isShunnedBy(task, span)) amount.cpus += kBeyondAnyNode;
  return amount;
}

// One task's view of the spans on one node.
class View {
 public:
  // To learn what another task's plan needs, a view is taken through that task's eyes. Such a view takes no
  // further ones.
  enum class Eyes { Own, Borrowed };

  View(const Scene& scene, const Query& query, NodeIndex node, Eyes eyes)
      : scene_(scene), query_(query), task_(query.bid.task), node_(node), eyes_(eyes) {}

  // Whether the span takes its amount from the task, if nobody is displaced.
  bool isBurden(const Span& span, Time at) const {
    switch (span.tag.use) {
      case Use::SetAside:
        return false;
      case Use::Leaving:
        return query_.evict != Evict::FromNow;
      case Use::Planned:
        return span.tag.task != &task_ && !passesOver(span, at);
      default:
        return true;
    }
  }

  Gain gain(const Span& span, Time at) const {
    if (query_.evict == Evict::Nobody || !canGiveWay(span)) return {};
    const Task& victim = *span.tag.task;
    const Right right = rightToDisplace(scene_, query_.bid, victim, node_, at);
    if (right == Right::None) return {};
    Gain gain{ladderOf(scene_.model, victim, right, &task_)};
    if (gain.ladder[kFreeze].isOffered() && !query_.freezingFreesAll && memoryIsAwaited(victim, span.end))
      return {};
    const Time tellFrom = protectedUntil(scene_.now(), victim, right);
    for (Way& way : gain.ladder) {
      const Duration notice = query_.evict == Evict::ByThen ? way.notice : Duration{};
      // The plan's task has told its victims at this very moment, and will tell no others.
      const bool isTooLate = eyes_ == Eyes::Borrowed && notice > Duration{} && scene_.now() + notice == at;
      if (tellFrom + notice > at || isTooLate) way = {};
      if (way.isOffered()) gain.right = right;
    }
    return gain;
  }

  Resources mostGain(const Span& span, Time at) const {
    const Gain found = gain(span, at);
    return found.right == Right::None ? Resources{} : amountOf(scene_, query_, span, found);
  }

  // Whether the task need not respect that plan.
  bool passesOver(const Span& planned, Time start) const {
    const Task& other = *planned.tag.task;
    const Time at = std::max(start, planned.begin);
    if (other.frozen() && !task_.frozen()) {
      // An owner's right that runs out meanwhile counts, or a victim's thaw would undo the claim that froze
      // it.
      const Right right = rightToDisplace(scene_, query_.bid, other, node_, at);
      const bool hasRight = (right != Right::None && right != Right::Harmless) ||
                            rightToDisplace(scene_, query_.bid, other, node_, start) == Right::Owner;
      return hasRight && !memoryIsAwaited(other, planned.end);
    }
    // A plan that waits for this frozen task to end cannot also hold it up.
    const bool mayNeedItsMemory = !other.frozen() || planned.amount.memory > 0;
    if (task_.frozen() && mayNeedItsMemory && !planned.tag.plan->claim &&
        planned.begin >= scene_.calendar.keptUntil(task_))
      return true;
    return outranks(scene_, query_.bid, planned, node_, at);
  }

  // What is left when a plan begins, as its task sees it.
  Resources leftBeside(const Span& planned) const {
    const Query theirs{.bid = planned.tag.bid(), .evict = Evict::ByThen};
    const View view(scene_, theirs, node_, Eyes::Borrowed);
    Resources left = scene_.node(node_).capacity - planned.amount;
    Resources gained;
    for (const Span& span : scene_.spans(node_)) {
      const bool isOwnPlan = span.tag.task == &task_ && span.tag.use == Use::Planned;
      if (isOwnPlan || !scene_.covers(span, planned.begin) || !view.isBurden(span, planned.begin)) continue;
      left -= span.amount;
      if (isShunnedBy(theirs.bid.task, span)) left.cpus -= kBeyondAnyNode;
      const bool wouldThaw = span.tag.task == &task_ && wayOf(task_).keepsProcesses();
      if (!wouldThaw) gained += view.mostGain(span, planned.begin);
    }
    left.swap = std::max<std::int64_t>(left.swap, 0);
    return withinSwap(left + gained);
  }

 private:
  // Victims are judged one by one but frozen together, so all that a plan expects to be gone counts.
  Resources freezableBefore(NodeIndex node, Time at, const Task& except) const {
    Resources amount;
    for (const Span& span : scene_.spans(node)) {
      const bool held = span.tag.use == Use::Running || span.tag.use == Use::Kept;
      if (held && span.tag.task != &except && span.end <= at && wayOf(*span.tag.task).keepsProcesses())
        amount += span.tag.share->staying();
    }
    return amount;
  }

  // A freeze puts off the moment at which the victim's memory is free. If a plan that this task must respect
  // waits for that memory, a stream of small jobs could put it off for ever.
  bool memoryIsAwaited(const Task& victim, Time end) const {
    if (eyes_ == Eyes::Borrowed) return false;
    for (const Share& share : victim.shares) {
      const View there(scene_, query_, share.node, Eyes::Borrowed);
      for (const Span& span : scene_.spans(share.node)) {
        if (span.tag.use != Use::Planned || span.begin < end || span.tag.task == &task_ ||
            span.tag.task->frozen())
          continue;
        if (there.passesOver(span, span.begin)) continue;
        const Resources atStake = freezableBefore(share.node, span.begin, victim) + share.staying();
        const Resources left = there.leftBeside(span);
        if (!atStake.fitsIn(left.frozenAt(left.memory))) return true;
      }
    }
    return false;
  }

  const Scene& scene_;
  const Query& query_;
  const Task& task_;
  NodeIndex node_;
  Eyes eyes_;
};

}  // namespace

Opening openingOn(const Scene& scene, const Query& query, NodeIndex node, Time from, Time until) {
  const View view(scene, query, node, View::Eyes::Own);
  const Task& task = query.bid.task;
  const Resources& capacity = scene.node(node).capacity;
  Opening opening{.free = capacity, .limit = capacity};
  if (!scene.node(node).setAsides.empty())
    opening.limit = guestLimit(scene, task, node, from, until, query.yields);
  if (!task.job->spec.reservation.empty()) opening.limit.capAt(reservedLimit(scene, task, node, from, until));
  // It would close the whole node, and so the part that is set aside for others.
  if (task.job->spec.exclusiveUser && opening.limit.cpus < capacity.cpus) opening.limit.cpus = 0;

  for (const Span& span : scene.spans(node)) {
    if (scene.covers(span, from) && view.isBurden(span, from)) {
      opening.free -= span.amount;
      if (isShunnedBy(task, span)) opening.free.cpus -= kBeyondAnyNode;
      if (query.evict != Evict::Nobody) opening.displaceable += view.mostGain(span, from);
    }
    if (span.tag.use != Use::Planned || span.tag.task == &task || span.end <= from) continue;
    if (view.passesOver(span, from)) {
      opening.disturbs = opening.disturbs || span.begin < until;
    } else if (span.begin > from) {
      opening.nextPlan = std::min(opening.nextPlan, span.begin);
      if (span.begin >= until) continue;
      const bool yields = query.yields && mayYieldTo(scene, query.bid, span, node, from);
      if (yields && !wayOf(task).keepsProcesses()) continue;
      Resources left = view.leftBeside(span);
      if (isShunnedBy(task, span)) left.cpus = 0;
      if (yields) left.cpus = capacity.cpus;  // it would be frozen by then, and keep only the rest
      opening.limit.capAt(left);
    }
  }
  opening.free.swap = std::max<std::int64_t>(opening.free.swap, 0);  // --swap may have been lowered
  return opening;
}

Resources amountOf(const Scene& scene, const Query& query, const Span& span, const Gain& gain, Rung rung) {
  if (query.freezingFreesAll && gain.ladder[kFreeze].isOffered())
    return asSeenBy(query.bid.task, span, span.amount);
  return asSeenBy(query.bid.task, span, freedDownTo(rung, gain.ladder, scene, span, &query.bid.task));
}

bool isShunned(const Scene& scene, const Task& task, NodeIndex node) {
  return std::ranges::any_of(scene.spans(node), [&](const Span& span) {
    return span.begin == kUnderWay && isShunnedBy(task, span);
  });
}

Gain gainForPods(const Scene& scene, const Span& span) {
  const Right right = canGiveWay(span) ? rightOfPodsOver(*span.tag.task, scene.now()) : Right::None;
  if (right == Right::None) return {};
  const Ladder ladder = ladderOf(scene.model, *span.tag.task, right, nullptr);
  return std::ranges::any_of(ladder, &Way::isOffered) ? Gain{ladder, right} : Gain{};
}

Gain gainFrom(const Scene& scene, const Query& query, const Span& span, NodeIndex node, Time at) {
  return scene.covers(span, at) ? View(scene, query, node, View::Eyes::Own).gain(span, at) : Gain{};
}

}  // namespace giveway::scheduler
