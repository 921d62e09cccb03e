#include "operator/scheduler/dependencies.hpp"

#include <fmt/format.h>

#include "api/names.hpp"
#include "operator/scheduler/dependency_cycles.hpp"
#include "operator/scheduler/lifecycle.hpp"

namespace giveway::scheduler {
namespace {

using api::DependencyCondition;
using api::Phase;

// A whole job, or one task of an array. An array's own id, which is also its first task's, means all of it.
struct Target {
  const Job* job = nullptr;
  int ordinal = 0;

  std::optional<Phase> ending() const {
    const auto at = static_cast<std::size_t>(ordinal);
    if (ordinal > 0 && job->done[at]) return job->failed[at] ? Phase::Failed : Phase::Succeeded;
    return job->finished() ? std::optional(job->status.phase) : std::nullopt;
  }
  bool started() const {
    if (ordinal == 0) return job->status.startTime.has_value();
    const auto task = job->tasks.find(ordinal);
    return task != job->tasks.end() ? task->second.record.attempt > 0
                                    : job->done[static_cast<std::size_t>(ordinal)];
  }
  bool meets(DependencyCondition condition) const {
    switch (condition) {
      case DependencyCondition::Succeeded:
        return ending() == Phase::Succeeded;
      case DependencyCondition::Failed:
        return ending().value_or(Phase::Succeeded) != Phase::Succeeded;
      case DependencyCondition::Finished:
        return ending().has_value();
      case DependencyCondition::Started:
        return started();
    }
    return false;
  }
};

std::string targetName(const Job& job, const api::Dependency& dependency) {
  return job.metadata.space + "/" + dependency.job;
}

Target targetOf(const State& state, const Job& job, const api::Dependency& dependency) {
  if (!dependency.jobId) {
    const auto id = state.jobNames.find(targetName(job, dependency));
    return {id == state.jobNames.end() ? nullptr : &state.jobs.at(id->second)};
  }
  const auto next = state.jobs.upper_bound(*dependency.jobId);
  if (next == state.jobs.begin()) return {};
  const Job& other = std::prev(next)->second;
  const std::int64_t ordinal = number(*dependency.jobId) - number(other.id);
  if (ordinal >= other.taskCount() || other.metadata.space != job.metadata.space) return {};
  return {&other, static_cast<int>(ordinal)};
}

template <class Key>
void forget(std::map<Key, std::set<JobId>>& dependents, const Key& key, JobId id) {
  const auto waiting = dependents.find(key);
  if (waiting == dependents.end()) return;
  waiting->second.erase(id);
  if (waiting->second.empty()) dependents.erase(waiting);
}

void doubtCycleThrough(State& state, const Job& job) {
  if (!job.nextInCycle) return;
  state.cycleSuspects.insert({job.id, *job.nextInCycle});
  for (const JobId id : awaitedBy(state, job)) state.cycleSuspects.insert(id);
}

void markMet(State& state, Job& job, std::size_t position) {
  doubtCycleThrough(state, job);
  job.met[position] = true;
  job.status.metDependencies.push_back(static_cast<int>(position));
  state.changed.insert(job.id);
}

auto nameKeyOf(const Job& job) { return std::pair(job.metadata.space, job.spec.displayName); }

// It does not name the job in front, or each ending would change the status of every job behind it.
std::optional<Obstacle> checkSingleton(const State& state, const Job& job) {
  if (!job.spec.singleton || job.spec.displayName.empty() ||
      *state.namesakes.at(nameKeyOf(job)).begin() == job.id)
    return std::nullopt;
  return Obstacle{reason::kDependency, "Waits for the earlier jobs of the same name to end."};
}

std::string wish(const Job& job, const api::Dependency& dependency, const Target& target) {
  constexpr auto kVerbs = api::spelled("succeed", "fail", "finish", "start");
  std::string name =
      dependency.jobId ? fmt::format("job {}", number(*dependency.jobId)) : targetName(job, dependency);
  if (target.job != nullptr) name = target.job->name();
  if (target.ordinal > 0)
    name += fmt::format("[{}]", target.job->indices[static_cast<std::size_t>(target.ordinal)]);
  return fmt::format("{} to {}", name, kVerbs.at(static_cast<std::size_t>(dependency.condition)));
}

}  // namespace

std::set<JobId> dependentsOf(const State& state, const Job& job) {
  const auto byName = state.dependents.find(job.name());
  std::set<JobId> waiting = byName == state.dependents.end() ? std::set<JobId>{} : byName->second;
  const auto last = state.dependentsById.lower_bound(job.id + job.taskCount());
  for (auto byId = state.dependentsById.lower_bound(job.id); byId != last; ++byId)
    waiting.insert(byId->second.begin(), byId->second.end());
  return waiting;
}

std::vector<JobId> awaitedBy(const State& state, const Job& job) {
  std::vector<JobId> awaited;
  for (std::size_t position = 0; position < job.spec.dependsOn.size(); ++position) {
    const Job* target = job.met[position] ? nullptr : targetOf(state, job, job.spec.dependsOn[position]).job;
    if (target != nullptr && !target->finished()) awaited.push_back(target->id);
  }
  return awaited;
}

void watchDependencies(State& state, Job& job) {
  job.met.resize(job.spec.dependsOn.size());
  for (const int position : job.status.metDependencies) {
    if (position >= 0 && position < std::ssize(job.met)) job.met[static_cast<std::size_t>(position)] = true;
  }
  for (const api::Dependency& dependency : job.spec.dependsOn) {
    (dependency.jobId ? state.dependentsById[*dependency.jobId]
                      : state.dependents[targetName(job, dependency)])
        .insert(job.id);
  }
  if (job.finished()) return;
  if (mayCloseCycle(state, job)) state.cycleSuspects.insert(job.id);
  if (!job.spec.displayName.empty()) state.namesakes[nameKeyOf(job)].insert(job.id);
}

void stopWaiting(State& state, Job& job) {
  doubtCycleThrough(state, job);
  forget(state.namesakes, nameKeyOf(job), job.id);
  if (const auto others = state.namesakes.find(nameKeyOf(job)); others != state.namesakes.end())
    state.toAdmit.insert(*others->second.begin());
}

void unwatchDependencies(State& state, const Job& job) {
  for (const api::Dependency& dependency : job.spec.dependsOn) {
    if (dependency.jobId) {
      forget(state.dependentsById, *dependency.jobId, job.id);
    } else {
      forget(state.dependents, targetName(job, dependency), job.id);
    }
  }
}

void notifyDependents(State& state, const Job& job) { state.toAdmit.merge(dependentsOf(state, job)); }

void notifyDependents(State& state, const Task& task) {
  const auto waiting = state.dependentsById.find(task.id);
  if (waiting != state.dependentsById.end())
    state.toAdmit.insert(waiting->second.begin(), waiting->second.end());
}

void abandonDependents(State& state, const Job& job) {
  for (const JobId id : dependentsOf(state, job)) {
    Job& dependent = state.jobs.at(id);
    for (std::size_t position = 0; position < dependent.spec.dependsOn.size() && !dependent.finished();
         ++position) {
      const api::Dependency& dependency = dependent.spec.dependsOn[position];
      const Target target = targetOf(state, dependent, dependency);
      if (target.job != &job || dependent.met[position]) continue;
      if (target.meets(dependency.condition) || dependency.condition == DependencyCondition::Finished) {
        markMet(state, dependent, position);
      } else {
        finishJob(state, dependent,
                  {Phase::Failed, reason::kDependencyNeverSatisfied,
                   fmt::format("It waited for {}, but that job was deleted.",
                               wish(dependent, dependency, target))});
      }
    }
    state.toAdmit.insert(id);
  }
}

std::optional<Obstacle> checkDependencies(State& state, Job& job) {
  std::optional<Obstacle> first;
  for (std::size_t position = 0; position < job.spec.dependsOn.size(); ++position) {
    if (job.met[position]) continue;
    const api::Dependency& dependency = job.spec.dependsOn[position];
    const Target target = targetOf(state, job, dependency);
    if (target.job != nullptr && target.meets(dependency.condition)) {
      markMet(state, job, position);
    } else if (target.job != nullptr && target.ending()) {
      return Obstacle{reason::kDependencyNeverSatisfied,
                      fmt::format("It waited for {}, but that job ended as {}.",
                                  wish(job, dependency, target), api::nameOf(*target.ending()))};
    } else if (!first) {
      const char* missing =
          dependency.jobId ? "; no job in its namespace has that id" : "; no such job exists yet";
      first = {reason::kDependency, fmt::format("Waits for {}{}.", wish(job, dependency, target),
                                                target.job != nullptr ? "" : missing)};
    }
  }
  if (!first) return checkSingleton(state, job);
  return job.nextInCycle ? explainCycle(state, job) : first;
}

}  // namespace giveway::scheduler
