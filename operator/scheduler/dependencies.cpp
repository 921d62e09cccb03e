#include "operator/scheduler/dependencies.hpp"

#include <fmt/format.h>

#include "api/names.hpp"
#include "operator/scheduler/lifecycle.hpp"

namespace giveway::scheduler {
namespace {

using api::DependencyCondition;
using api::Phase;

std::string targetName(const Job& job, const api::Dependency& dependency) {
  return job.metadata.space + "/" + dependency.job;
}

const Job* targetOf(const State& state, const Job& job, const api::Dependency& dependency) {
  const auto id = state.jobNames.find(targetName(job, dependency));
  return id == state.jobNames.end() ? nullptr : &state.jobs.at(id->second);
}

bool meets(const Job& target, DependencyCondition condition) {
  switch (condition) {
    case DependencyCondition::Succeeded:
      return target.status.phase == Phase::Succeeded;
    case DependencyCondition::Failed:
      return target.finished() && target.status.phase != Phase::Succeeded;
    case DependencyCondition::Finished:
      return target.finished();
    case DependencyCondition::Started:
      return target.status.startTime.has_value();
  }
  return false;
}

bool isMet(const Job& job, std::size_t position) {
  return std::ranges::find(job.status.metDependencies, static_cast<int>(position)) !=
         job.status.metDependencies.end();
}

void markMet(State& state, Job& job, std::size_t position) {
  job.status.metDependencies.push_back(static_cast<int>(position));
  state.changed.insert(job.id);
}

std::string wish(const Job& job, const api::Dependency& dependency) {
  constexpr auto kVerbs = api::spelled("succeed", "fail", "finish", "start");
  return fmt::format("{} to {}", targetName(job, dependency),
                     kVerbs.at(static_cast<std::size_t>(dependency.condition)));
}

}  // namespace

void watchDependencies(State& state, const Job& job) {
  for (const api::Dependency& dependency : job.spec.dependsOn)
    state.dependents[targetName(job, dependency)].insert(job.id);
}

void unwatchDependencies(State& state, const Job& job) {
  for (const api::Dependency& dependency : job.spec.dependsOn) {
    const auto waiting = state.dependents.find(targetName(job, dependency));
    if (waiting == state.dependents.end()) continue;
    waiting->second.erase(job.id);
    if (waiting->second.empty()) state.dependents.erase(waiting);
  }
}

void notifyDependents(State& state, const Job& job) {
  const auto waiting = state.dependents.find(job.name());
  if (waiting != state.dependents.end()) state.toAdmit.insert(waiting->second.begin(), waiting->second.end());
}

void abandonDependents(State& state, const Job& job) {
  const auto waiting = state.dependents.find(job.name());
  if (waiting == state.dependents.end()) return;
  for (const JobId id : waiting->second) {
    Job& dependent = state.jobs.at(id);
    for (std::size_t position = 0; position < dependent.spec.dependsOn.size() && !dependent.finished();
         ++position) {
      const api::Dependency& dependency = dependent.spec.dependsOn[position];
      if (dependency.job != job.metadata.name || isMet(dependent, position)) continue;
      if (meets(job, dependency.condition) || dependency.condition == DependencyCondition::Finished) {
        markMet(state, dependent, position);
      } else {
        finishJob(state, dependent,
                  {Phase::Failed, reason::kDependencyNeverSatisfied,
                   fmt::format("It waited for {}, but that job was deleted.", wish(dependent, dependency))});
      }
    }
    state.toAdmit.insert(id);
  }
}

std::optional<Obstacle> checkDependencies(State& state, Job& job) {
  std::optional<Obstacle> first;
  for (std::size_t position = 0; position < job.spec.dependsOn.size(); ++position) {
    if (isMet(job, position)) continue;
    const api::Dependency& dependency = job.spec.dependsOn[position];
    const Job* target = targetOf(state, job, dependency);
    if (target != nullptr && meets(*target, dependency.condition)) {
      markMet(state, job, position);
    } else if (target != nullptr && target->finished()) {
      return Obstacle{reason::kDependencyNeverSatisfied,
                      fmt::format("It waited for {}, but that job ended as {}.", wish(job, dependency),
                                  api::nameOf(target->status.phase))};
    } else if (!first) {
      first = {reason::kDependency, fmt::format("Waits for {}{}.", wish(job, dependency),
                                                target != nullptr ? "" : "; no such job exists yet")};
    }
  }
  return first;
}

std::optional<Obstacle> findCycle(const State& state, const Job& job) {
  std::map<const Job*, const Job*> reachedFrom;
  std::deque<const Job*> frontier{&job};
  for (; !frontier.empty() && !reachedFrom.contains(&job); frontier.pop_front()) {
    const Job& from = *frontier.front();
    for (std::size_t position = 0; position < from.spec.dependsOn.size(); ++position) {
      const Job* target =
          isMet(from, position) ? nullptr : targetOf(state, from, from.spec.dependsOn[position]);
      if (target != nullptr && !target->finished() && reachedFrom.try_emplace(target, &from).second)
        frontier.push_back(target);
    }
  }
  if (!reachedFrom.contains(&job)) return std::nullopt;
  constexpr std::size_t kMostNamed = 10;
  std::deque<std::string> names{job.metadata.name};
  for (const Job* link = reachedFrom[&job]; link != &job; link = reachedFrom[link])
    names.push_front(link->metadata.name);
  if (names.size() > kMostNamed) names.insert(names.erase(names.begin() + kMostNamed, names.end()), "...");
  return Obstacle{reason::kDependencyCycle,
                  fmt::format("These jobs wait for each other, so none can start: {} -> {}.",
                              job.metadata.name, fmt::join(names, " -> "))};
}

}  // namespace giveway::scheduler
