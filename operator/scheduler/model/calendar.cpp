#include "operator/scheduler/model/calendar.hpp"

namespace giveway::scheduler {
namespace {

bool haveSameTerms(const Plan& one, const Plan& other) {
  return std::tie(one.claim, one.overstays, one.footing, one.victims) ==
         std::tie(other.claim, other.overstays, other.footing, other.victims);
}

}  // namespace

const Plan* Calendar::planOf(const Task& task) const {
  const auto found = plans_.find(&task);
  return found == plans_.end() ? nullptr : found->second.plan.get();
}

const TaskSet& Calendar::plannedIn(const Holder& holder) const {
  static const TaskSet kNone;
  const auto found = planned_.find(&holder);
  return found == planned_.end() ? kNone : found->second;
}

Time Calendar::keptUntil(const Task& frozen) const {
  const auto found = keptUntil_.find(&frozen);
  if (found != keptUntil_.end()) return found->second;
  const Time ends = frozen.frozen() ? frozen.parkedUntil() : kNever;
  return ends < kNever ? ends + frozen.tier().spec.gracePeriod : kNever;
}

// Whether a task of several nodes may be frozen depends on the plans on all of them.
std::vector<NodeIndex> Calendar::changedSince(std::size_t count) const {
  std::vector<NodeIndex> nodes = timeline_.changedSince(count);
  TaskSet wide;
  for (const NodeIndex node : nodes) {
    for (const Span& span : timeline_.spans(node)) {
      const Task* task = span.tag.task;
      if (span.begin == kUnderWay && task != nullptr && task->shares.size() > 1 &&
          task->tier().spec.onPreemption == api::OnPreemption::Suspend)
        wide.insert(task);
    }
  }
  for (const Task* task : wide) {
    for (const Share& share : task->shares) {
      if (!timeline_.hasChangedSince(count, share.node)) nodes.push_back(share.node);
    }
  }
  return nodes;
}

std::optional<std::size_t> Calendar::confirmationOf(const Task& task) const {
  const auto found = plans_.find(&task);
  return found == plans_.end() ? std::nullopt : found->second.confirmation;
}

void Calendar::advanceTo(Time now) {
  timeline_.advanceTo(now);
  for (; !toTouch_.empty() && toTouch_.begin()->first <= now; toTouch_.erase(toTouch_.begin())) {
    for (const NodeIndex node : toTouch_.begin()->second) timeline_.touch(node);
  }
}

void Calendar::touch(const Task& task) {
  for (const Share& share : task.shares) timeline_.touch(share.node);
  const Plan* plan = planOf(task);
  if (plan == nullptr) return;
  for (const Share& share : plan->shares) timeline_.touch(share.node);
}

void Calendar::touchAt(Time time, const Task& task) {
  std::vector<NodeIndex>& nodes = toTouch_.emplace(time, task.shares.size())->second;
  std::ranges::transform(task.shares, nodes.begin(), &Share::node);
}

void Calendar::showSetAsides(NodeIndex index, const Node& node) {
  timeline_.remove(index, [](const SpanTag& tag) { return tag.use == Use::SetAside; });
  for (const SetAside& each : node.setAsides)
    timeline_.add(index, {each.begin, each.end, each.amount, {.use = Use::SetAside, .setAside = &each}});
}

void Calendar::showStrays(NodeIndex index, const Node& node) {
  timeline_.remove(index, [](const SpanTag& tag) { return tag.use == Use::Leaving && tag.task == nullptr; });
  for (const Stray& stray : node.strays)
    timeline_.add(index, {kUnderWay, stray.until, stray.amount, {Use::Leaving}});
}

void Calendar::showPods(NodeIndex index, const Node& node) {
  timeline_.remove(index, [](const SpanTag& tag) { return tag.use == Use::Pods; });
  if (node.hasPassingPods()) timeline_.add(index, {kUnderWay, kNever, node.pods->passing, {Use::Pods}});
}

void Calendar::occupy(const Task& task) {
  const Time since = *task.record.since;
  const Time graceEnds = since + task.tier().spec.gracePeriod;
  for (const Share& share : task.shares) {
    const auto add = [&](Use use, const Resources& amount, Time end) {
      timeline_.add(share.node, {kUnderWay, end, amount, {use, &task, &share}});
    };
    const Resources held = task.holdsCpus ? share.heldRunning() : share.heldFrozen();
    if (task.running()) {
      add(Use::Running, held, task.expectedEnd());
    } else if (task.record.dumping) {
      add(Use::Leaving, held, share.memory.writtenAt);
    } else if (task.frozen()) {
      add(Use::Kept, share.kept(), keptUntil(task));
      if (held != share.kept())
        add(Use::Leaving, held - share.kept(), std::max(since, share.memory.writtenAt));
    } else {
      // Plans count on a task's room from its time limit on, so one that is stopped there is overdue at once.
      add(Use::Leaving, held, task.holdsCpus && task.record.ranFor >= task.allowed() ? since : graceEnds);
    }
  }
}

void Calendar::vacate(const Task& task) {
  for (const Share& share : task.shares)
    timeline_.remove(share.node,
                     [&](const SpanTag& tag) { return tag.task == &task && tag.use != Use::Planned; });
}

// A wide promise often trades a few nodes for others, and then only those have changed.
void Calendar::book(const Task& task, std::optional<Plan> given) {
  const auto before = plans_.extract(&task);
  const Plan* old = before ? before.mapped().plan.get() : nullptr;
  const auto isOld = [old](const SpanTag& tag) { return tag.use == Use::Planned && tag.plan == old; };
  const Time end = given ? given->end : kNever;
  if (given) {
    const Plan& plan = *(plans_[&task].plan = std::make_shared<Plan>(std::move(*given)));
    const bool hasSameTerms = old != nullptr && !task.frozen() && haveSameTerms(*old, plan);
    const Time begin = plan.claim ? timeline_.now() : plan.start;
    for (const Share& share : plan.shares) {
      const Span span{begin, end, share.amount, {Use::Planned, &task, &share, &plan}};
      hasSameTerms ? timeline_.renew(share.node, span, isOld) : timeline_.add(share.node, span);
    }
  }
  if (old != nullptr) {
    for (const Share& share : old->shares) timeline_.remove(share.node, isOld);
  }
  if (given && old == nullptr)
    forEachHolder(*task.job, [&](const Holder& holder) { planned_[&holder].insert(&task); });
  if (!given && old != nullptr)
    forEachHolder(*task.job, [&](const Holder& holder) { planned_[&holder].erase(&task); });
  if (task.frozen()) expectKeptUntil(task, end);
}

void Calendar::expectKeptUntil(const Task& frozen, Time until) {
  if (until == kNever ? !keptUntil_.contains(&frozen) : keptUntil(frozen) == until) return;
  vacate(frozen);
  until == kNever ? void(keptUntil_.erase(&frozen)) : void(keptUntil_[&frozen] = until);
  occupy(frozen);
}

void Calendar::refilePlans() {
  planned_.clear();
  for (const auto& entry : plans_)
    forEachHolder(*entry.first->job, [&](const Holder& holder) { planned_[&holder].insert(entry.first); });
}

}  // namespace giveway::scheduler
