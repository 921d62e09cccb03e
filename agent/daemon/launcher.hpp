// All that the agent's logic needs of its machine.
#pragma once

#include <functional>
#include <vector>

#include "agent/state/records.hpp"

namespace giveway::agent {

struct FoundRun {
  Launch launch;
  Status status;
  std::optional<api::Fate> fate;
};

// After a restore of etcd, only its node may know that such a run was stopped in order to go on later.
inline bool isWorthStoring(const api::Fate& fate, const Launch& launch) {
  return fate.next == api::Phase::Pending && (!launch.spec.mayRequeue || !fate.record.empty());
}

class Launcher {
 public:
  using OnStatus = std::function<void(const api::RunKey&, const Status&)>;

  virtual ~Launcher() = default;

  virtual Duration now() const = 0;  // since boot

  // Takes up the runs of an earlier agent. `onStatus` is never called from inside a call on the launcher.
  virtual std::vector<FoundRun> recover(OnStatus onStatus) = 0;
  virtual void start(const Launch& launch) = 0;  // throws if nothing was started
  virtual void command(const api::RunKey& key, const Command& command) = 0;

  virtual Ledger ledger() const = 0;
  // Stores the ledger, and then erases the runs in its `justSettled`. Throws if it cannot.
  virtual void settle(const Ledger& ledger) = 0;
};

}  // namespace giveway::agent
