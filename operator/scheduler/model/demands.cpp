#include "operator/scheduler/model/demands.hpp"

namespace giveway::scheduler {

bool Demands::mayReachLimit(const Holder& member) const {
  const auto found = members_.find(&member);
  return member.limit && found != members_.end() && found->second.mayReachLimit;
}

std::set<JobId> Demands::note(const Job& job) {
  constexpr std::int64_t kMostCounted = 1000;  // so that sums cannot overflow
  const Holder& member = *job.member;
  if (mayReachLimit(member) && jobs_.contains(job.id) && jobs_.at(job.id).first == &member) return {};
  forget(job.id);
  if (!member.limit) return {};
  OfMember& own = members_[&member];
  own.jobs.insert(job.id);
  Amounts& most = (jobs_[job.id] = {&member, {}}).second;
  if (own.mayReachLimit) return {};

  const std::int64_t factor =
      std::int64_t{job.taskCount()} * (job.shape.mostNodes() - job.shape.need.minNodes + 1);
  if (factor <= kMostCounted) most = member.amountOf(job, job.least).only(member.limit->measures) * factor;
  own.total += most;
  // What it holds counts too, because a running job may not have come by here.
  own.mayReachLimit =
      factor > kMostCounted || job.shape.exclusive || !member.limit->covers(own.total + member.held());
  return own.mayReachLimit ? own.jobs : std::set<JobId>();
}

void Demands::forget(JobId id) {
  const auto job = jobs_.extract(id);
  if (job.empty()) return;
  const auto& [member, most] = job.mapped();
  OfMember& own = members_.at(member);
  own.jobs.erase(id);
  own.total -= most;
  if (own.jobs.empty()) members_.erase(member);
}

}  // namespace giveway::scheduler
