// Plays the nodes and the clock for the real scheduler core.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "operator/scheduler/scheduler.hpp"
#include "simulator/history.hpp"

namespace giveway::simulator {

struct Behaviour {
  std::optional<Duration> runtime;  // the work that it needs; default: its time limit
  Duration stopDelay{};
  std::optional<Bytes> memoryUsed;  // on each node; default: its request
  std::string user;                 // for the report; default: its namespace's
};

// One that kube-scheduler has put on a node.
struct BoundPod {
  api::Metadata metadata;
  api::Pod pod;
};

class Simulation {
 public:
  explicit Simulation(const scheduler::Settings& settings);

  // Plays all that happens before `time`. What is applied next happens at `time`, together with what ends
  // then.
  void runUntil(Time time);
  void settle();  // makes the decisions that are due now
  void runToEnd();

  void apply(const api::Tier& tier);
  void apply(api::Account account);
  void apply(const api::UnixUser& user);
  void apply(api::Node node, Bytes writeRate = {});  // a second, to swap and to dumps; 0 takes no time
  void apply(const api::Reservation& reservation);
  void apply(const api::Pool& pool);
  void apply(const api::License& license);
  void apply(const BoundPod& bound);                     // a known name replaces that pod
  void apply(api::Job job, const Behaviour& behaviour);  // a known name replaces that job's spec

  // Gives a new scheduler only what the API server would have stored, as a restart of the operator does.
  void restartScheduler();
  void forgetFinishedJobs() { forgets_ = true; }
  void afterEachRound(std::function<void(const scheduler::Round&)> observer) {
    observer_ = std::move(observer);
  }

  scheduler::Scheduler& core() { return *core_; }
  JobId idOf(const std::string& qualifiedName) const { return ids_.at(qualifiedName); }
  const History& history() const { return history_; }

 private:
  struct Submitted {
    api::Job object;
    Behaviour behaviour;
    std::size_t entry = 0;  // in history_.jobs
  };
  enum class Happening { Completes, ReachesLimit, IsSwappedOut, IsDumped, IsGone };
  using Agenda = std::multimap<Time, std::pair<scheduler::TaskKey, Happening>>;
  struct Run {
    Duration work{};
    std::optional<Agenda::iterator> next;
    std::optional<std::size_t> openSegment;
    bool frozen = false;
    std::vector<api::MemoryUse> memory;  // by part
    Bytes dumped;
  };

  void deliver(scheduler::TaskKey key, Happening happening);
  void showNode(const api::Node& node);
  bool play(const scheduler::Decision& decision);
  void begin(const scheduler::Decision& decision, Run& run);
  void freeze(const scheduler::Decision& decision, Run& run);
  void finishSwap(scheduler::TaskKey key, Run& run);
  void setMemory(Run& run, std::vector<api::MemoryUse> memory, Bytes dumped);
  void reportMemory(scheduler::TaskKey key, const Run& run);
  void expect(scheduler::TaskKey key, Time at, Happening happening);
  void expectEnd(scheduler::TaskKey key, const api::TaskRecord& record);
  void openSegment(const scheduler::Decision& decision);
  void closeSegment(Run& run, SegmentEnd end);
  void finish(const scheduler::Decision& decision, api::Phase phase);
  Event& noteEvent(const scheduler::Decision& decision, EventKind kind,
                   std::optional<JobId> by = std::nullopt);
  std::vector<NodeShare> sharesOf(const api::TaskRecord& record) const;
  void forget(JobId id);

  scheduler::Settings settings_;
  std::unique_ptr<scheduler::Scheduler> core_;
  std::map<std::string, api::Tier> tiers_;
  std::map<std::string, api::Account> accounts_;
  std::map<std::string, api::Node> nodes_;
  std::map<std::string, Bytes> writeRates_;
  std::map<std::string, std::map<std::string, api::Pod>> pods_;  // by node, and then by name
  std::unordered_map<std::string, std::size_t> nodeEntries_;     // in history_.nodes
  std::map<std::string, api::Reservation> reservations_;
  std::map<std::string, api::UnixUser> users_;
  std::map<std::string, api::Pool> pools_;
  std::map<std::string, api::License> licenses_;
  std::map<JobId, Submitted> jobs_;
  std::map<std::string, JobId> ids_;
  JobId nextId_{1};

  std::map<scheduler::TaskKey, Run> runs_;
  Agenda agenda_;
  Time wake_ = kNever;
  bool nodesHaveSwap_ = false;
  bool unsettled_ = false;
  bool respecified_ = false;
  bool forgets_ = false;
  bool inputEnded_ = false;
  std::vector<JobId> toForget_;
  std::function<void(const scheduler::Round&)> observer_;
  History history_;
};

}  // namespace giveway::simulator
