// An account's limit as room, and what a lowered limit does to frozen jobs.
#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

struct AccountLimits : ClusterTest {
  void limitTo(int cpus) { account("lab", {.limit = api::Bounds{cpus}}); }
};

TEST_F(AccountLimits, AnAccountsOwnScavengerGivesWayUnderItsLimit) {
  nodes(2, 8);
  limitTo(8);
  submit(scavenger("s").of("lab").cpus(8).limit(43'200));
  at(10);
  submit(high("h").of("lab").cpus(8));
  at(200);
  EXPECT_EQ(story("h"), "Started 10, Succeeded 110");
  EXPECT_EQ(story("s"), "Started 0, Preempted 10, Started 110");
}

TEST_F(AccountLimits, ThePreemptorWaitsForItsVictimOnAnotherNode) {
  nodes(2, 8);
  limitTo(8);
  submit(scavenger("s").of("lab").on("n1").cpus(8).limit(43'200).stopsIn(20));
  at(10);
  submit(high("h").of("lab").on("n2").cpus(8));
  EXPECT_EQ(why("h"), "Preempting: Starts as soon as lab/s has given way on n1.");
  restart();
  at(200);
  EXPECT_EQ(start("h"), 30);
}

TEST_F(AccountLimits, OneVictimMakesRoomBothOnTheNodeAndUnderTheLimit) {
  nodes(2, 8);
  limitTo(8);
  submit(stateful("own").of("lab").cpus(8).limit(1000));
  submit(scavenger("other").cpus(8).limit(1000));
  at(10);
  submit(high("h").of("lab").cpus(8));
  finish();
  EXPECT_THAT(victims(), ElementsAre("own"));
  EXPECT_EQ(story("own"), "Started 0, Suspended 10, Resumed 110, Succeeded 1100");
}

TEST_F(AccountLimits, NobodyGivesWayIfTheLimitWouldStillBeInTheWay) {
  nodes(2, 8);
  limitTo(8);
  submit(normal("n").of("lab").cpus(4).limit(1000));
  submit(scavenger("s").of("lab").cpus(4).limit(2000));
  at(10);
  submit(high("h").of("lab").cpus(8));
  EXPECT_EQ(why("h"), "AccountLimit: Account lab may run at most 8 CPUs at once.");
  EXPECT_THAT(victims(), ElementsAre());
  finish();
  EXPECT_EQ(start("h"), 1000);
}

TEST_F(AccountLimits, AFrozenJobFaresAsARunningOneWhenLimitsAreLowered) {
  for (const bool restarts : {false, true}) {
    Cluster cluster;
    cluster.nodes(1, 8);
    cluster.account("lab");
    cluster.submit(stateful("f").of("lab").cpus(8).limit(1000));
    cluster.at(10);
    cluster.submit(high("h").cpus(8));
    cluster.at(20);
    cluster.account("lab", {.limit = api::Bounds{4}});
    cluster.tier("stateful", [](auto& spec) { spec.maxTimeLimit = secs(60); });
    if (restarts) cluster.restart();
    cluster.finish();
    EXPECT_EQ(cluster.story("f"), "Started 0, Suspended 10, Resumed 110, Succeeded 1100");
  }
}

TEST_F(AccountLimits, WhatKeepsAJobFrozenAfterItsPreemptorIsNamed) {
  nodes(2, 8);
  limitTo(8);
  submit(stateful("f").of("lab").on("n1").cpus(8).limit(1000));
  at(10);
  submit(high("h").on("n1").cpus(8));
  at(20);
  submit(normal("n").of("lab").on("n2").cpus(8).limit(500));
  at(200);
  EXPECT_EQ(why("f"), "AccountLimit: Account lab may run at most 8 CPUs at once.");
  reservation("repair", {.nodes = {"n1"}});
  at(600);
  EXPECT_EQ(story("f"), "Started 0, Suspended 10, Resumed 520");  // not parked there for the reboot
}

TEST_F(AccountLimits, APromiseFarAheadLeavesTheLimitToJobsThatEndBeforeIt) {
  nodes(2, 8);
  limitTo(8);
  submit(normal("blocker").on("n1").cpus(8).limit(86'400));
  at(1);
  submit(normal("large").of("lab").on("n1").cpus(8));
  at(10);
  submit(normal("short").of("lab").on("n2").limit(60));
  submit(normal("long").of("lab").on("n2").limit(90'000));
  finish();
  EXPECT_EQ(std::tuple(start("short"), start("large"), start("long")), std::tuple(10.0, 86'400.0, 86'500.0));
}

TEST_F(AccountLimits, APlanThatWaitsForAFrozenJobsMemoryDoesNotKeepItFrozen) {
  nodes(1, 8);
  limitTo(12);
  submit(stateful("f").of("lab").cpus(8).memory(100).limit(1000));
  at(10);
  submit(high("x").cpus(8).memory(1).limit(50));
  submit(high("h").of("lab").cpus(8).memory(100).notBefore(60));
  finish();
  EXPECT_EQ(story("f"), "Started 0, Suspended 10, Resumed 60, Succeeded 1050");
  EXPECT_EQ(start("h"), 1050);
}

TEST_F(AccountLimits, ItsAccountsOtherWorkDoesNotKeepItFrozenUnderALoweredLimit) {
  nodes(2, 8);
  limitTo(16);
  submit(stateful("f").of("lab").on("n1").cpus(8).limit(1000));
  submit(normal("small").of("lab").on("n2").limit(86'400));
  at(10);
  submit(high("h").on("n1").cpus(8));
  at(20);
  limitTo(4);
  finish();
  EXPECT_EQ(story("f"), "Started 0, Suspended 10, Resumed 110, Succeeded 1100");
}

}  // namespace
}  // namespace giveway::test
