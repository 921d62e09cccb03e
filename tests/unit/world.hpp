// An API server and nodes for the properties. Unlike the simulator's, its nodes can be slow to confirm, its
// jobs can be deleted, and a new scheduler gets only the statuses that the old one asked to have recorded.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "operator/scheduler/scheduler.hpp"

namespace giveway::test {

// A rule of the scheduler that does not hold.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class World {
 public:
  enum class Mishap { None, SwapStalls, DumpFails, DumpIsLost };

  struct Job {
    api::Job object;  // with its status as last recorded
    Duration work{};
    Duration stopDelay{};
    // The rest counts only where nodes measure memory.
    int percentReported = 100;
    int percentUsed = 100;  // which only a freeze shows
    Mishap mishap = Mishap::None;
  };
  // What a node holds, kept apart from the scheduler's own books.
  struct Run {
    api::TaskRecord record;
    bool holdsCpus = true;
    bool savedItsWork = false;           // it was requeued at its limit, and will finish next time
    int limitAtStart = 0;                // its account's, in CPUs
    Time due = kNever;                   // of its next report
    std::vector<api::MemoryUse> memory;  // by part, where nodes measure it

    Resources heldOf(std::size_t part) const;
  };

  World(const scheduler::Settings& settings, Duration lateness);

  void set(const api::Tier& tier);
  void set(const api::Account& account);
  void set(const api::Node& node);
  void set(const api::Reservation& reservation);

  void set(const api::License& license);
  void removeReservation(const std::string& name);
  void submit(Job job);
  void update(JobId id, const api::JobSpec& spec);
  void remove(JobId id);
  void restart();

  // Schedules, and plays all that happens up to `time`. Throws Violation if that never ends.
  void runUntil(Time time);
  void refreshForecasts();
  scheduler::Round scheduleFully();
  Time now() const { return core->now(); }
  Duration lateness() const { return lateness_; }
  const api::TierSpec& tierOf(JobId id) const { return tiers.at(jobs.at(id).object.spec.tier).spec; }
  const api::Account& accountOf(JobId id) const { return accounts.at(jobs.at(id).object.metadata.space); }
  void note(const std::string& line);

  std::unique_ptr<scheduler::Scheduler> core;
  std::map<std::string, api::Tier> tiers;
  std::map<std::string, api::Account> accounts;  // each has the namespace of its own name
  std::map<std::string, api::Node> nodes;
  std::map<std::string, api::Reservation> reservations;

  std::map<std::string, api::License> licenses;
  std::map<JobId, Job> jobs;
  std::map<scheduler::TaskKey, Run> runs;
  std::map<std::string, std::vector<scheduler::Stray>> strays;

  std::function<void(const scheduler::Decision&)> afterDecision = [](const scheduler::Decision&) {};
  std::function<void(const scheduler::Round&)> afterRound = [](const scheduler::Round&) {};
  std::function<void()> afterRestart = [] {};
  std::string log;  // every input and decision
  bool measuresMemory = false;

 private:
  void schedule();
  void play(const scheduler::Decision& decision);
  void expectEnd(scheduler::TaskKey key, Run& run);
  void report(scheduler::TaskKey key);
  void measure(scheduler::TaskKey key, int percent);
  void reportOnFrozen(scheduler::TaskKey key);
  void tellMemory(scheduler::TaskKey key);
  Duration delay(scheduler::TaskKey key) const;
  Duration workOf(scheduler::TaskKey key) const;

  scheduler::Settings settings_;
  Duration lateness_;
  JobId nextId_{1};
  Time wake_ = kNever;
};

}  // namespace giveway::test
