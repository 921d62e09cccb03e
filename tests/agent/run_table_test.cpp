#include "agent/daemon/run_table.hpp"

#include <gtest/gtest.h>

namespace giveway::agent {
namespace {

using api::Want;

// Remembers the last thing that any run was told.
struct Machine : Launcher {
  Duration now() const override { return clock; }
  std::vector<FoundRun> recover(OnStatus listener) override {
    onStatus = std::move(listener);
    return {};
  }
  void start(const Launch& launch) override { told = launch.command.order.want; }
  void command(const api::RunKey& /*key*/, const Command& command) override {
    told = command.order.want;
    granted = command.memoryGrant;
  }
  Ledger ledger() const override { return {}; }
  void settle(const Ledger& /*ledger*/) override {}

  Duration clock{};
  std::optional<Want> told;
  Bytes granted;
  OnStatus onStatus;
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

struct ConditionalThaw : Assignments {
  ConditionalThaw() {
    run.order.want = Want::Frozen;
    run.order.thawsAfter = preemptor.key;
    table.assign({"first", {run}, 5});
    machine.onStatus(run.key, {.state = {.phase = api::RunPhase::Frozen}, .serial = 1000});
    table.assign({"first", {run, preemptor}, 5});
    machine.told.reset();
  }
  void endPreemptor() {
    machine.onStatus(preemptor.key,
                     {.state = {.phase = api::RunPhase::Ended, .outcome = api::Outcome{}}, .serial = 1000});
  }

  api::AssignedRun preemptor{.key = {"b"}, .spec = run.spec};
};

TEST_F(ConditionalThaw, IsMadeAtThePreemptorsEndAndReportedWithIt) {
  endPreemptor();
  EXPECT_EQ(machine.told, Want::Running);
  EXPECT_EQ(table.report().runs.at(0).state.phase, api::RunPhase::Running);
}

TEST_F(ConditionalThaw, IsNotMadeOnceItIsWithdrawn) {
  run.order.thawsAfter.reset();
  table.assign({"first", {run, preemptor}, 5});
  endPreemptor();
  EXPECT_NE(machine.told, Want::Running);
}

TEST_F(ConditionalThaw, OfARunThatHadNotStartedHidesNoLaterFreeze) {
  api::AssignedRun late{.key = {"c"}, .order = run.order, .spec = run.spec};
  table.assign({"first", {preemptor, late}, 5});
  endPreemptor();
  late.order.thawsAfter.reset();
  table.assign({"first", {preemptor, late}, 5});
  machine.onStatus(late.key, {.state = {.phase = api::RunPhase::Frozen}, .serial = 1});
  EXPECT_EQ(table.report().runs.back().state.phase, api::RunPhase::Frozen);
}

TEST_F(ConditionalThaw, DoesNotOutlastItsConnection) {
  table.lostOperator();
  endPreemptor();
  EXPECT_NE(machine.told, Want::Running);
}

TEST(FrozenRun, GetsNoMemoryBackThatAnotherRunWaitsFor) {
  Machine machine;
  RunTable table{machine, {.capacity = {1, 16, 0}}, [] {}};
  api::AssignedRun frozen{.key = {"a"}, .spec = api::RunSpec{.parts = {{.resources = {1, 12, 0}}}}};
  table.assign({"first", {frozen}, 5});
  frozen.order = {.want = Want::Frozen, .serial = 1, .keep = Bytes{5}};
  table.assign({"first", {frozen}, 5});
  machine.onStatus(frozen.key,
                   {.state = {.phase = api::RunPhase::Frozen}, .serial = 1000, .keptMemory = Bytes{5}});

  frozen.order = {.want = Want::Frozen, .serial = 2, .keep = Bytes{12}};
  table.assign(
      {"first", {frozen, {.key = {"b"}, .spec = api::RunSpec{.parts = {{.resources = {1, 10, 0}}}}}}, 5});
  EXPECT_EQ(machine.granted, Bytes{6});
  EXPECT_EQ(machine.told, Want::Running);
}

}  // namespace
}  // namespace giveway::agent
