// A node's disk and processes, which outlive its agent. The supervisors here are a model of the real one.
#pragma once

#include <set>

#include "agent/daemon/launcher.hpp"
#include "tests/faults/world.hpp"

namespace giveway::faults {

using Task = std::pair<std::string, int>;  // a job's UID and an ordinal

inline const Resources kCapacity{4, 16 * kGibibyte, 0, {}, 6 * kGibibyte};

struct StoredDump {
  Duration progress{};
  bool isDamaged = false;
};

// What the jobs themselves would write down.
struct Evidence {
  std::map<std::pair<api::RunKey, std::string>, Duration> ranFor;  // by node
  std::set<std::string> calledOff;  // jobs that their users have ended, which a restore may undo
  std::map<api::RunKey, std::set<std::string>> started;    // on which nodes
  std::map<api::RunKey, std::set<std::string>> completed;  // likewise
  std::set<Task> hit;                                      // by the death of a supervisor or a machine
  double cpuSeconds = 0;                                   // weighted by usageFactor
  std::map<std::string, StoredDump> dumps;                 // the one store of all nodes
  std::set<std::string> restored;                          // dumps whose processes have gone on
  std::map<std::string, int> rungs;                        // how often each thing has happened
  std::string deletedNode;
  std::set<std::string> removedDumps;
  std::set<std::string> removedBeforeRestore;  // which may bring back a job that needs them
};

class Machine : public agent::Launcher {
 public:
  struct Run : agent::FoundRun {
    agent::Command command;
    std::optional<Duration> exitsAt;  // once it is told to stop
    int wakeUps = 0;
    Duration restoredWork{};
    std::int64_t swapped = 0;
    std::optional<Duration> writtenAt;  // of the swap, the dump or the restore that is under way

    bool executes() const { return status.counting || (exitsAt && !status.hasEnded()); }
  };

  Machine(World& world, Evidence& evidence, std::string name)
      : world_(world), evidence_(evidence), name_(std::move(name)) {}

  Duration now() const override { return world_.now() - bootedAt_; }
  std::vector<agent::FoundRun> recover(OnStatus onStatus) override;
  void start(const agent::Launch& launch) override;
  void command(const api::RunKey& key, const agent::Command& command) override;
  agent::Ledger ledger() const override { return ledger_; }
  void settle(const agent::Ledger& ledger) override;

  void agentDied() { onStatus_ = nullptr; }
  void noteOrders(const api::Assignment& assignment);
  void accountAll() {
    for (auto& [key, run] : runs_)
      if (!run.status.hasEnded()) account(run);
  }
  void killSupervisor();
  void noteWhatIsLeft() const;
  void reboot();
  void fillDisksFor(Duration length) { fullUntil_ = world_.now() + length; }  // swap and the store
  std::vector<std::string> dumps() const;
  void removeDumps(const std::vector<std::string>& names);
  const std::map<api::RunKey, Run>& runs() const { return runs_; }

 private:
  bool hookFails(const std::string& hook);
  void advance(const api::RunKey& key);
  void account(Run& run);
  bool advanceRestore(Run& run);
  void answerFreeze(Run& run);
  bool hasWritten(Run& run);
  void end(Run& run, const api::Outcome& outcome);
  void publish(const Run& run);

  World& world_;
  Evidence& evidence_;
  std::string name_;
  Duration bootedAt_ = -std::chrono::hours{5};
  std::map<api::RunKey, Run> runs_;
  std::set<api::RunKey> orderedFrozen_;
  agent::Ledger ledger_;
  OnStatus onStatus_;
  int agents_ = 0;
  Duration fullUntil_{};
};

}  // namespace giveway::faults
