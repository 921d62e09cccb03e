// The ways of giving way. The rest of the core asks a Way what it frees, how long it takes and what it loses.
#pragma once

#include "operator/scheduler/model/calendar.hpp"

namespace giveway::scheduler {

// A freeze frees the CPUs and nothing else.
inline Resources keptByFreezing(const Resources& amount) { return amount.withoutCpus(); }

inline std::vector<Share> withWhatTheyKeep(std::vector<Share> shares) {
  for (Share& share : shares) share.kept = keptByFreezing(share.amount);
  return shares;
}

struct Way {
  api::OnPreemption action = api::OnPreemption::Never;
  Duration notice{};  // from being told until its room is free, at most

  bool isOffered() const { return action != api::OnPreemption::Never; }
  bool keepsProcesses() const { return action == api::OnPreemption::Suspend; }
  bool startsAgain() const { return action == api::OnPreemption::Requeue; }
  bool comesBack() const { return keepsProcesses() || startsAgain(); }

  Resources frees(const Span& span) const {
    return keepsProcesses() ? span.amount - span.tag.share->kept : span.amount;
  }
  // What would stay taken of an amount that a task has, or is to have.
  Resources leavesOf(const Resources& amount) const {
    return !isOffered() ? amount : keepsProcesses() ? keptByFreezing(amount) : Resources{};
  }
  double lostCpuSeconds(const Task& task, Time at) const {
    return keepsProcesses() ? 0 : static_cast<double>(task.total.cpus) * seconds(task.ranAt(at));
  }
};

inline Way wayOf(const Tier& tier) {
  const api::OnPreemption action = tier.spec.onPreemption;
  return {action, action == api::OnPreemption::Suspend ? Duration{} : tier.spec.gracePeriod};
}

// A job that may not run again ends where its tier would requeue it.
inline Way wayOf(const Job& job) {
  const Way way = wayOf(*job.tier);
  return way.startsAgain() && !job.mayRunAgain() ? Way{api::OnPreemption::Cancel, way.notice} : way;
}
inline Way wayOf(const Task& task) { return wayOf(*task.job); }

// How a run that started out of turn gives way: always so that it comes back, whatever its tier.
inline Way wayOutOfTurn(const Job& job) {
  const Way way = wayOf(job);
  return way.keepsProcesses() ? way : Way{api::OnPreemption::Requeue, way.notice};
}

// A job that a displacement would end does not take the risk.
inline bool isOpportunistic(const Job& job) {
  return job.spec.opportunistic && (job.mayRunAgain() || wayOf(job).keepsProcesses());
}

// A frozen task whose tier requeues or cancels can still be made to let go of what it keeps.
inline bool canGiveWay(const Span& span) {
  if (span.tag.use != Use::Kept) return span.tag.use == Use::Running;
  const Way way = wayOf(*span.tag.task);
  return !span.tag.task->holdsCpus && way.isOffered() && !way.keepsProcesses();
}

}  // namespace giveway::scheduler
