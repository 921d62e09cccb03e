// The way that a job's tier has it give way. ladder.hpp has the further ways of a task that has started.
#pragma once

#include "operator/scheduler/model/calendar.hpp"

namespace giveway::scheduler {

inline Way wayOf(const Tier& tier) {
  switch (tier.spec.onPreemption) {
    case api::OnPreemption::Suspend:
      return {Action::Freeze};
    case api::OnPreemption::Requeue:
      return {Action::Requeue, tier.spec.gracePeriod};
    case api::OnPreemption::Cancel:
      return {Action::Cancel, tier.spec.gracePeriod};
    default:
      return {Action::None, tier.spec.gracePeriod};
  }
}

// A job that may not run again ends where its tier would requeue it.
inline Way wayOf(const Job& job) {
  const Way way = wayOf(*job.tier);
  return way.startsAgain() && !job.mayRunAgain() ? Way{Action::Cancel, way.notice} : way;
}

inline Way wayOf(const Task& task) { return wayOf(*task.job); }

// How it can be made to give up all that it holds, without a dump. A job that only freezes has no such way.
inline Way wayToLeave(const Job& job) {
  const Way way = wayOf(job);
  if (!way.keepsProcesses()) return way;
  const bool fallsBack = job.tier->spec.fallback == api::Fallback::Requeue && job.mayRunAgain();
  return {fallsBack ? Action::Requeue : Action::None, job.tier->spec.gracePeriod};
}

// How a run that started out of turn gives way: always so that it comes back, whatever its tier.
inline Way wayOutOfTurn(const Job& job) {
  const Way way = wayOf(job);
  return way.keepsProcesses() ? way : Way{Action::Requeue, way.notice};
}

// A job that a displacement would end does not take the risk.
inline bool isOpportunistic(const Job& job) {
  return job.spec.opportunistic && (job.mayRunAgain() || wayOf(job).keepsProcesses());
}

// An opportunistic job that has been displaced once is probably no short one, so only its first run may start
// in too short a gap.
inline bool wantsFirstTry(const Task& task) { return isOpportunistic(*task.job) && !task.hasEverStarted(); }

// The most that could stay taken of an amount that a task has, or is to have.
inline Resources leftBy(const Way& way, const Resources& amount) {
  return !way.isOffered() ? amount : way.keepsProcesses() ? amount.frozenAt(amount.memory) : Resources{};
}

inline double lostCpuSeconds(const Way& way, const Task& task, Time at) {
  return way.losesWork() ? static_cast<double>(task.total.cpus) * seconds(task.ranAt(at)) : 0;
}

inline bool canGiveWay(const Span& span) { return span.tag.use == Use::Running || span.tag.use == Use::Kept; }

}  // namespace giveway::scheduler
