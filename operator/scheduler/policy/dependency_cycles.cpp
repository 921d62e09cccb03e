#include "operator/scheduler/policy/dependency_cycles.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "operator/scheduler/policy/dependencies.hpp"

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
  explicit CycleSearch(const Jobs& jobs) : jobs_(jobs) {}

  std::vector<CycleLink> takeLinks() { return std::move(links_); }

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
    const Job& job = jobs_.at(id);
    const std::size_t order = visits_.size();
    Visit& visit =
        visits_[id] = {id, order, order, job.finished ? std::vector<JobId>() : awaitedBy(jobs_, job)};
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
      if (next != member->awaited.end()) {
        links_.push_back({member->id, *next});
      } else if (jobs_.at(member->id).nextInCycle) {
        links_.push_back({member->id});
      }
    }
  }

  const Jobs& jobs_;
  std::vector<CycleLink> links_;
  std::map<JobId, Visit> visits_;
  std::vector<Visit*> path_;
  std::vector<Visit*> unsettled_;
};

}  // namespace

// It searches forwards and backwards by turns, and stops when either search ends. So a chain is cheap in
// whatever order its jobs come.
bool mayCloseCycle(const Jobs& jobs, const Job& newJob) {
  if (newJob.spec.dependsOn.empty()) return false;
  Walk ahead{{newJob.id}};
  Walk behind{{newJob.id}};
  while (!ahead.seen.contains(newJob.id) && !behind.seen.contains(newJob.id)) {
    if (ahead.frontier.empty() || behind.frontier.empty()) return false;
    if (behind.seen.size() <= ahead.seen.size()) {
      behind.step([&](JobId id) { return jobs.dependentsOf(jobs.at(id)); });
    } else {
      ahead.step([&](JobId id) { return awaitedBy(jobs, jobs.at(id)); });
    }
  }
  return true;
}

std::vector<CycleLink> findCycles(const Jobs& jobs, const std::set<JobId>& suspects) {
  CycleSearch search(jobs);
  for (const JobId id : suspects) {
    if (jobs.find(id) != nullptr) search.runFrom(id);
  }
  return search.takeLinks();
}

Cause cycleThrough(const Jobs& jobs, const Job& job) {
  constexpr std::size_t kMostNamed = 11;
  std::vector<std::string> names{job.metadata.name};
  for (const Job* link = &job; link->nextInCycle && std::ranges::count(names, names.back()) == 1;) {
    if (names.size() == kMostNamed) {
      names.emplace_back("...");
      break;
    }
    link = &jobs.at(*link->nextInCycle);
    names.push_back(link->metadata.name);
  }
  return {.kind = Because::DependencyCycle, .names = names};
}

}  // namespace giveway::scheduler
