// A simulated cluster with the standard tiers and the account "default". Its nodes are n1, n2, ...
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/builders.hpp"

namespace giveway::test {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class Cluster {
 public:
  explicit Cluster(const scheduler::Settings& settings = {});

  void nodes(int count, int cpus, int memory = 128, int gpus = 0);
  void addNode(const api::NodeStatus& status, Bytes writeRate = {});
  void node(const std::string& name, const api::NodeSpec& spec);
  void label(const std::string& node, const std::string& key, const std::string& value);
  void tier(const std::string& name, const std::function<void(api::TierSpec&)>& change);
  void account(const std::string& name, api::AccountSpec spec = {});  // its namespace has the same name
  void reservation(const std::string& name, const api::ReservationSpec& spec);
  void pool(const std::string& name, const api::PoolSpec& spec) {
    simulation.apply(api::Pool{{.name = name}, spec});
  }
  void license(const std::string& name, int count) {
    simulation.apply(api::License{{.name = name}, {count}});
  }

  // Plays all that happens before that second. What is applied next happens then.
  void at(std::int64_t second) { simulation.runUntil(moment(second)); }
  void submit(const JobBuilder& job);          // a known name replaces that job's spec
  void submitMany(int count, JobBuilder job);  // the name with 1, 2, ... after it
  void restart() { simulation.restartScheduler(); }
  void finish() { simulation.runToEnd(); }

  // These make the decisions that are due first.
  std::string story(const std::string& name);  // "Started 0, Preempted 10"
  double start(const std::string& name);       // of the first attempt, or -1
  api::JobStatus status(const std::string& name);
  std::string why(const std::string& name);    // "Reason: message"
  double forecast(const std::string& name);    // the start time, or -1
  std::string parts(const std::string& name);  // "n1:4 n2:2", in CPUs
  std::vector<std::string> victims();          // all so far, in order

  JobId idOf(const std::string& name) const { return simulation.idOf(qualified_.at(name)); }
  scheduler::Scheduler& core() { return simulation.core(); }

  simulator::Simulation simulation;

 private:
  std::map<std::string, api::TierSpec> tiers_ = standardTiers();
  std::map<std::string, api::Node> nodes_;
  std::map<std::string, std::string> qualified_;
};

struct ClusterTest : testing::Test, Cluster {};

}  // namespace giveway::test
