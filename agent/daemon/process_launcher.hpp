// The Launcher of a real node: a folder and a supervisor for each run.
#pragma once

#include <map>
#include <memory>

#include "agent/daemon/launcher.hpp"
#include "agent/daemon/nursery.hpp"
#include "net/channel.hpp"

namespace giveway::agent {

class ProcessLauncher final : public Launcher {
 public:
  ProcessLauncher(net::EventLoop& loop, Nursery& nursery, Site site);

  Duration now() const override { return sinceBoot(); }
  std::vector<FoundRun> recover(OnStatus onStatus) override;
  void start(const Launch& launch) override;
  void command(const api::RunKey& key, const Command& command) override;
  Ledger ledger() const override;
  void settle(const Ledger& ledger) override;

 private:
  struct Run : FoundRun {
    std::unique_ptr<net::Channel> supervisor;
    std::unique_ptr<net::Timer> burial;
    Duration orphanedAt{};
    bool toldOfLingering = false;
  };

  void attach(Run& run, Descriptor socket);
  void supervisorGone(Run& run);
  void bury(Run& run);
  void buryAfter(Duration delay, Run& run);
  api::RunState lost(const Run& run) const;

  net::EventLoop& loop_;
  Nursery& nursery_;
  Site site_;
  StateFolder state_;
  OnStatus onStatus_;
  std::map<api::RunKey, Run> runs_;
};

}  // namespace giveway::agent
