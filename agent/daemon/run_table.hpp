// Makes a node's runs match what the operator wants, within the node's capacity. It does no I/O of its own.
#pragma once

#include <map>
#include <optional>

#include <algorithm>
#include "agent/daemon/allotment.hpp"
#include "agent/daemon/launcher.hpp"

namespace giveway::agent {

struct Hardware {
  Resources capacity;
  std::vector<int> cores;  // in the machine's topological order; empty with --cpus
  std::string gpuType;
  std::string problem;  // a sentence on why no run may start
  std::vector<std::string> abilities;
  std::optional<api::DumpStore> checkpoints;
  std::vector<std::string> unenforced;
  Gpus gpus;
  int threadsPerCore = 1;
  std::vector<std::vector<int>> wholeCores;  // `cores` by the core that they share, if any do
  api::Build build;
};

class RunTable {
 public:
  RunTable(Launcher& launcher, Hardware hardware, std::function<void()> onChange);

  void connected(const std::string& nodeUid, const std::string& address);
  void lostOperator();
  bool assign(const api::Assignment& assignment);  // false, and without effect, if it is a deposed leader's
  void extendLease(const api::Pong& pong);
  bool stopAll();  // false, and without effect, before the first assignment
  void settle();   // stores the usage of all forgotten runs, and erases their files

  void signal(const api::SendSignal& signal);
  void setIllness(const std::string& words);  // what the health check has found; empty if nothing

  api::Report report();  // a result that only waits to be stored is in one report of each connection
  const api::Witness& witness() const { return ledger_.witness; }
  bool has(const api::RunKey& key) const { return runs_.contains(key); }
  bool isInformed() const { return informed_; }  // there has been an assignment on this connection
  bool operatorIsOlder() const { return operatorIsOlder_; }
  bool isCharging() const;
  bool isEmpty() const { return runs_.empty(); }
  bool hasProcesses() const {
    return std::ranges::any_of(runs_, [](const auto& run) { return !run.second.status.hasEnded(); });
  }
  bool hasForgottenRuns() const { return !ledger_.justSettled.empty(); }

 private:
  struct Run {
    Launch launch;
    Status status;
    Command wanted;
    std::optional<Command> sent;  // by this agent
    bool started = false;
    bool listed = true;            // in the last assignment
    bool assigned = false;         // there has been an assignment since this agent started
    std::int64_t thawSerial = -1;  // of the last command that let it run
    std::pair<std::int64_t, Bytes> lastGrant{-1, {}};  // with its serial
    std::optional<api::Fate> fate;
    std::optional<api::RunKey> thawsAfter;
    std::int64_t unaskedSerial = -1;  // of the last command that thawed it unasked
    bool isThawedUnasked = false;     // and its order still lets it be
    bool told = false;                // of its result, since it was last listed, and on this connection
    bool stored = false;              // by the history

    bool isOver() const { return !listed && status.hasEnded() && !status.lingering; }

    const Resources& resources() const { return launch.spec.part().resources; }
    bool isThawing() const {
      return sent && status.state.phase == api::RunPhase::Frozen && status.serial <= unaskedSerial;
    }
    Resources held() const;
    api::Usage usage(Duration now) const;
  };

  bool isFromDeposedLeader(const api::Assignment& assignment);
  void raiseWitness(const api::Witness& heard);
  void believe(const api::Assignment& assignment);
  void forgetResults();
  void heard(const api::RunKey& key, const Status& status);
  void follow(Run& run, api::Order order);
  void thawVictimsOf(const Run& ended);
  void reconcile();
  void reconcile(Run& run, Resources& free);
  Bytes grantFor(const Run& run, std::int64_t free) const;
  void start(Run& run, Resources& free);
  void answerBeforeStart(Run& run);
  void end(Run& run, api::Ending ending, const std::string& message);
  Taken taken() const;
  std::vector<int> freeCores(const Run& run) const;
  void addToLedger(const Run& run, double sign);

  Launcher& launcher_;
  Hardware hardware_;
  std::function<void()> onChange_;
  Ledger ledger_;
  std::map<api::RunKey, Run> runs_;
  std::string installation_;
  std::int64_t term_ = 0;
  std::optional<Duration> doubtingSince_;
  bool informed_ = false;
  bool operatorIsOlder_ = false;
  std::string address_;
  std::string illness_;
  Duration leaseUntil_{};
  Duration leaseLength_{};
  Duration inTouchSince_ = kNotInTouch;
};

}  // namespace giveway::agent
