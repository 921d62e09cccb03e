// Who may displace whom, and whose plans come first. Every rule of precedence is here.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

enum class Right {
  None,
  Owner,  // it has first call on the node, and the other is a guest
  Tier,   // its tier preempts the other's
  Floor,  // it is within its account's floor, and the other's account stays at or above its own
  Turn,   // the other is opportunistic and started out of turn
};

// An opportunistic run may be displaced for another's first try once it has had its own, and while it is
// young.
inline constexpr Duration kFirstTry = std::chrono::seconds{60};
inline constexpr Duration kYoung = std::chrono::minutes{10};
inline constexpr Duration kYoungInShortGap = std::chrono::hours{1};  // such a run may well be lost anyway

// A frozen task that its tier would requeue or cancel can still be made to let go of its memory and GPUs.
inline bool isDisplaceable(const Span& span) {
  if (span.tag.use != Use::Kept) return span.tag.use == Use::Running;
  const Task& task = *span.tag.task;
  return !task.holdsCpus && task.tier().preemptible() &&
         task.tier().spec.onPreemption != api::OnPreemption::Suspend;
}

Right rightToDisplace(const State& state, const Task& task, const Task& other, NodeIndex node, Time at);

// What displacing it does: an opportunistic task whose tier is never preempted is requeued.
api::OnPreemption displacementOf(const Task& task, Right right);

// When a running task may first be told to go, and how long it may then take.
Time protectedUntil(const State& state, const Task& victim, Right right);
Duration noticeFor(const Task& victim);

// Whether a task that starts at `start` may run into a plan, because the plan's holder could displace it in
// time.
bool mayYieldTo(const State& state, const Task& task, const Span& planned, NodeIndex node, Time start);

// Whether a waiting task's plan does not bind this task.
bool outranks(const State& state, const Task& task, const Task& holder, NodeIndex node, Time at);

// No more CPUs than these can be had by displacing others. It is a quick way to rule a search out.
std::int64_t mostDisplaceableCpus(const State& state, const Task& task);

}  // namespace giveway::scheduler
