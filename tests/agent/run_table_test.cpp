#include "agent/daemon/run_table.hpp"

#include <gtest/gtest.h>

namespace giveway::agent {
namespace {

using api::Want;

// Remembers what its one run was last told.
struct Machine : Launcher {
  Duration now() const override { return clock; }
  std::vector<FoundRun> recover(OnStatus /*onStatus*/) override { return {}; }
  void start(const Launch& launch) override { told = launch.command.order.want; }
  void command(const api::RunKey& /*key*/, const Command& command) override { told = command.order.want; }
  Ledger ledger() const override { return {}; }
  void settle(const Ledger& /*ledger*/) override {}

  Duration clock{};
  std::optional<Want> told;
};

struct Assignments : testing::Test {
  Assignments() { table.assign({"first", {run}, 5}); }

  Machine machine;
  RunTable table{machine, {.capacity = {1, 0, 0}}, [] {}};
  api::AssignedRun run{.key = {"a"}, .spec = api::RunSpec{.parts = {{.resources = {1, 0, 0}}}}};
};

TEST_F(Assignments, ADeposedLeaderIsIgnoredButARestoredStoreIsNotForLong) {
  EXPECT_FALSE(table.assign({"first", {}, 4}));
  EXPECT_EQ(machine.told, Want::Running);
  machine.clock += std::chrono::minutes{3};
  EXPECT_TRUE(table.assign({"first", {}, 4}));
  EXPECT_EQ(machine.told, Want::Stopped);
}

TEST_F(Assignments, AnOlderOperatorIsToldSoAndTheRunsGoOn) {
  table.assign({"first", {run}, 5, api::kProtocol - 1});
  EXPECT_EQ(table.report().problem, "The operator is older than its agent; upgrade the operator.");
  EXPECT_EQ(machine.told, Want::Running);
  table.assign({"first", {run}, 6, api::kProtocol});
  EXPECT_EQ(table.report().problem, "");
}

TEST_F(Assignments, ARunThatANewInstallationDoesNotKnowIsFrozen) {
  table.assign({"second", {}, 1});
  EXPECT_EQ(machine.told, Want::Frozen);
}

TEST_F(Assignments, ARunThatANewInstallationHasTakenUpCanBeStopped) {
  table.assign({"second", {run}, 1});
  EXPECT_EQ(machine.told, Want::Running);
  table.assign({"second", {}, 1});
  EXPECT_EQ(machine.told, Want::Stopped);
}

}  // namespace
}  // namespace giveway::agent
