#include "operator/scheduler/policy/dependencies.hpp"

#include "operator/scheduler/policy/dependency_cycles.hpp"

namespace giveway::scheduler {
namespace {

bool hasStarted(const Target& target) {
  if (target.ordinal == 0) return target.job->status.startTime.has_value();
  const auto task = target.job->tasks.find(target.ordinal);
  return task != target.job->tasks.end() ? task->second.hasEverStarted() : target.job->isDone(target.ordinal);
}

Cause waitFor(const Job& job, const api::Dependency& dependency, const Target& target) {
  Cause cause{.kind = Because::Dependency, .condition = dependency.condition};
  if (target.job != nullptr) {
    cause.job = target.name();
  } else if (dependency.jobId) {
    cause.kind = Because::DependencyUnknownId;
    cause.count = number(*dependency.jobId);
  } else {
    cause.kind = Because::DependencyNotYetMade;
    cause.job = targetName(job, dependency);
  }
  return cause;
}

}  // namespace

std::optional<api::Phase> Target::ending() const {
  if (ordinal > 0 && job->isDone(ordinal))
    return job->failed[static_cast<std::size_t>(ordinal)] ? api::Phase::Failed : api::Phase::Succeeded;
  return job->finished ? std::optional(job->status.phase) : std::nullopt;
}

bool Target::meets(api::DependencyCondition condition) const {
  switch (condition) {
    case api::DependencyCondition::Succeeded:
      return ending() == api::Phase::Succeeded;
    case api::DependencyCondition::Failed:
      return ending().value_or(api::Phase::Succeeded) != api::Phase::Succeeded;
    case api::DependencyCondition::Finished:
      return ending().has_value();
    case api::DependencyCondition::Started:
      return hasStarted(*this);
  }
  return false;
}

Target targetOf(const Jobs& jobs, const Job& job, const api::Dependency& dependency) {
  if (!dependency.jobId) return {jobs.find(targetName(job, dependency))};
  const Job* other = jobs.withTask(*dependency.jobId);
  if (other == nullptr || other->metadata.space != job.metadata.space) return {};
  return {other, static_cast<int>(number(*dependency.jobId) - number(other->id))};
}

std::vector<JobId> awaitedBy(const Jobs& jobs, const Job& job) {
  std::vector<JobId> awaited;
  for (std::size_t position = 0; position < job.spec.dependsOn.size(); ++position) {
    const Job* target = job.met[position] ? nullptr : targetOf(jobs, job, job.spec.dependsOn[position]).job;
    if (target != nullptr && !target->finished) awaited.push_back(target->id);
  }
  return awaited;
}

DependencyCheck checkDependencies(const Jobs& jobs, const Job& job) {
  DependencyCheck check;
  for (std::size_t position = 0; position < job.spec.dependsOn.size(); ++position) {
    if (job.met[position]) continue;
    const api::Dependency& dependency = job.spec.dependsOn[position];
    const Target target = targetOf(jobs, job, dependency);
    if (target.job != nullptr && target.meets(dependency.condition)) {
      check.newlyMet.push_back(position);
    } else if (target.job != nullptr && target.ending()) {
      check.obstacle = {.kind = Because::DependencyEnded,
                        .job = target.name(),
                        .condition = dependency.condition,
                        .phase = *target.ending()};
      return check;
    } else if (!check.obstacle) {
      check.obstacle = waitFor(job, dependency, target);
    }
  }
  if (check.obstacle && job.nextInCycle) check.obstacle = cycleThrough(jobs, job);
  // The cause does not name the job in front, or each ending would change the status of every job behind it.
  if (!check.obstacle && job.spec.singleton && jobs.firstNamesakeOf(job).value_or(job.id) != job.id)
    check.obstacle = {Because::Singleton};
  return check;
}

}  // namespace giveway::scheduler
