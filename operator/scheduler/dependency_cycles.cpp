#include "operator/scheduler/dependency_cycles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "operator/scheduler/dependencies.hpp"

namespace giveway::scheduler {
namespace {

// A search from one job, along what it waits for or along what waits for it.
struct Walk {
  std::deque<JobId> frontier;
  std::set<JobId> seen;

  void step(const auto& neighboursOf) {
    for (const JobId id : neighboursOf(frontier.front())) {
      if (seen.insert(id).second) frontier.push_back(id);
    }
    frontier.pop_front();
  }
};

// Tarjan's search for strongly connected components. It keeps its own stack, since a chain may be very long.
class CycleSearch {
 public:
  explicit CycleSearch(State& state) : state_(state) {}

  void runFrom(JobId root) {
    if (!visits_.contains(root)) enter(root);
    while (!path_.empty()) {
      Visit& visit = *path_.back();
      if (visit.followed == visit.awaited.size()) {
        leave();
      } else if (const auto next = visits_.find(visit.awaited[visit.followed]); next == visits_.end()) {
        enter(visit.awaited[visit.followed]);
      } else {
        if (!next->second.component) visit.lowest = std::min(visit.lowest, next->second.lowest);
        ++visit.followed;
      }
    }
  }

 private:
  struct Visit {
    JobId id{};
    std::size_t order = 0;
    std::size_t lowest = 0;  // order that it can reach, among the visits that have no component yet
    std::vector<JobId> awaited;
    std::size_t followed = 0;
    std::optional<std::size_t> component;
  };

  void enter(JobId id) {
    const Job& job = state_.jobs.at(id);
    const std::size_t order = visits_.size();
    Visit& visit =
        visits_[id] = {id, order, order, job.finished() ? std::vector<JobId>() : awaitedBy(state_, job)};
    path_.push_back(&visit);
    unsettled_.push_back(&visit);
  }

  void leave() {
    const Visit& root = *path_.back();
    path_.pop_back();
    if (root.lowest != root.order) return;
    std::vector<const Visit*> members;
    for (; !unsettled_.empty() && unsettled_.back()->order >= root.order; unsettled_.pop_back()) {
      unsettled_.back()->component = root.order;
      members.push_back(unsettled_.back());
    }
    for (const Visit* member : members) {
      const auto next = std::ranges::find_if(
          member->awaited, [&](JobId id) { return visits_.at(id).component == root.order; });
      Job& job = state_.jobs.at(member->id);
      if (job.nextInCycle || next != member->awaited.end()) state_.toAdmit.insert(job.id);
      job.nextInCycle = next != member->awaited.end() ? std::optional(*next) : std::nullopt;
    }
  }

  State& state_;
  std::map<JobId, Visit> visits_;
  std::vector<Visit*> path_;
  std::vector<Visit*> unsettled_;
};

}  // namespace

// Both ways take turns, and the shorter decides. So a chain is cheap in whatever order its jobs come.
bool mayCloseCycle(const State& state, const Job& newJob) {
  if (newJob.spec.dependsOn.empty()) return false;
  Walk ahead{{newJob.id}};
  Walk behind{{newJob.id}};
  while (!ahead.seen.contains(newJob.id) && !behind.seen.contains(newJob.id)) {
    if (ahead.frontier.empty() || behind.frontier.empty()) return false;
    if (behind.seen.size() <= ahead.seen.size()) {
      behind.step([&](JobId id) { return dependentsOf(state, state.jobs.at(id)); });
    } else {
      ahead.step([&](JobId id) { return awaitedBy(state, state.jobs.at(id)); });
    }
  }
  return true;
}

void settleCycles(State& state) {
  CycleSearch search(state);
  for (const JobId id : std::exchange(state.cycleSuspects, {})) {
    if (state.jobs.contains(id)) search.runFrom(id);
  }
}

Obstacle explainCycle(const State& state, const Job& job) {
  constexpr std::size_t kMostNamed = 11;
  std::vector<std::string> names{job.metadata.name};
  for (const Job* link = &job; link->nextInCycle && std::ranges::count(names, names.back()) == 1;) {
    if (names.size() == kMostNamed) {
      names.emplace_back("...");
      break;
    }
    link = &state.jobs.at(*link->nextInCycle);
    names.push_back(link->metadata.name);
  }
  return {reason::kDependencyCycle,
          fmt::format("These jobs wait for each other, so none can start: {}.", fmt::join(names, " -> "))};
}

}  // namespace giveway::scheduler
