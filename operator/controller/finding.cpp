// Finding and counting jobs, for commands and metrics.
#include "operator/controller/jobs.hpp"

namespace giveway::controller {
namespace {

// Nothing for a job that waits for its user, another job, or a limit of its account.
std::optional<Time> waitingForRoomSince(const api::Job& job) {
  using enum scheduler::Reason;
  constexpr std::array kForRoom{Resources, Priority, Preempted, NodeLost, NodesUnavailable, Reservation};
  if (job.status.phase != api::Phase::Pending && job.status.phase != api::Phase::Suspended)
    return std::nullopt;
  if (std::ranges::count(kForRoom, scheduler::reasonNamed(job.status.reason)) == 0) return std::nullopt;
  std::optional<Time> since = std::max(job.metadata.creationTimestamp, job.spec.notBefore);
  for (const api::TaskRecord& task : job.status.tasks) since = std::max(since, task.since);
  return since;
}

}  // namespace

const api::Job* Jobs::find(const std::string& qualifiedName) const {
  const auto uid = uidByName_.find(qualifiedName);
  return uid != uidByName_.end() ? &entries_.at(uid->second).object : nullptr;
}

const api::Job* Jobs::withUid(const std::string& uid) const {
  const auto entry = entries_.find(uid);
  return entry != entries_.end() ? &entry->second.object : nullptr;
}

void Jobs::visitFrom(JobId id, const std::string& space,
                     const std::function<bool(const Listed&)>& visit) const {
  if (space.empty()) {
    for (auto next = byId_.lower_bound(id); next != byId_.end() && visit(next->second->listed());) ++next;
    return;
  }
  const auto end = bySpace_.upper_bound({space, JobId{INT64_MAX}});
  for (auto next = bySpace_.lower_bound({space, id}); next != end && visit(next->second->listed());) ++next;
}

const api::Job* Jobs::withId(JobId id) const {
  const auto entry = byId_.find(id);
  return entry != byId_.end() ? &entry->second->object : nullptr;
}

const api::Job* Jobs::withTask(JobId id) const {
  const auto next = byId_.upper_bound(id);
  if (next == byId_.begin()) return nullptr;
  const auto& [first, entry] = *std::prev(next);
  return id < first + std::max(static_cast<int>(entry->indices.size()), 1) ? &entry->object : nullptr;
}

bool Jobs::isOutdated(const api::Job& job) const {
  const std::optional<JobId> id = entries_.at(job.metadata.uid).id;
  if (!id) return false;
  const api::JobStatus latest = context_.core.status(*id);
  const std::optional<Outlook>& outlook = listed(job).outlook;
  return latest.phase != job.status.phase ||
         latest.reason != (outlook ? outlook->reason : job.status.reason) || latest.array != job.status.array;
}

manifest::Backlog Jobs::backlogOf(const std::string& space) const {
  const auto found = backlogs_.find(space);
  return found != backlogs_.end() ? found->second : manifest::Backlog{};
}

api::Loads Jobs::loads() const {
  api::Loads loads;
  for (const api::Job* job : withTasks_) loads.add(*job);
  return loads;
}

void Jobs::count(Gauges& gauges) const {
  for (const auto& [id, entry] : byId_) {
    const api::JobStatus& status = entry->object.status;
    const std::string tier = context_.tiers.contains(status.tier) ? status.tier : "";
    ++gauges.jobs[{tier, status.phase}];
    gauges.keptJobs +=
        api::isFinal(status.phase) && entry->isApplied && !entry->object.spec.ttlAfterFinished ? 1 : 0;
    if (!status.reason.empty() &&
        (status.phase == api::Phase::Pending || status.phase == api::Phase::Suspended))
      ++gauges.waiting[entry->outlook ? entry->outlook->reason : status.reason];
    if (const std::optional<Time> since = waitingForRoomSince(entry->object)) {
      gauges.longestWaits[tier] = std::max(gauges.longestWaits[tier], context_.core.now() - *since);
      auto& [count, longest] = gauges.accountWaits[entry->object.account()];
      ++count;
      longest = std::max(longest, context_.core.now() - *since);
    }
    for (const api::TaskRecord& task : status.tasks) {
      if (task.phase == api::Phase::Suspended) continue;
      for (const api::Part& part : task.parts) gauges.tierCpus[tier] += part.resources.cpus;
    }
  }
}

}  // namespace giveway::controller
