#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

using Backfill = ClusterTest;

// n1 is busy until 1000, and then "large" has both nodes.
void openAGap(Cluster& cluster) {
  cluster.nodes(2, 1);
  cluster.submit(normal("blocker").limit(1000));
  cluster.submit(normal("large").nodes(2));
}

TEST_F(Backfill, ALargeJobStartsWhenItWasPromisedWhileSmallOnesKeepComing) {
  nodes(4, 1);
  for (const int end : {25, 50, 75, 100}) submit(normal("busy" + std::to_string(end)).limit(end));
  at(1);
  submit(normal("b").nodes(4));
  for (int second = 2; second < 100; second += 4) {
    at(second);
    submit(normal("short" + std::to_string(second)).limit(20));
    submit(normal("long" + std::to_string(second)).limit(200));
    if (second == 50) restart();
    EXPECT_EQ(forecast("b"), 100);
  }
  finish();
  EXPECT_EQ(start("b"), 100);
  EXPECT_EQ(start("short2"), 25);
  for (int second = 2; second < 100; second += 4) {
    const double began = start("short" + std::to_string(second));
    EXPECT_TRUE(began <= 80 || began >= 200) << began;
    EXPECT_GE(start("long" + std::to_string(second)), 200);
  }
}

TEST_F(Backfill, TheShortestJobGetsTheGapFirst) {
  openAGap(*this);
  submit(normal("longer").limit(900));
  submit(normal("shorter").limit(200));
  finish();
  EXPECT_EQ(start("shorter"), 0);
  EXPECT_EQ(start("longer"), 1100);
}

TEST(BackfillSettings, InQueueOrderTheOlderJobGetsTheGap) {
  Cluster cluster({.backfillOrder = scheduler::BackfillOrder::QueueOrder});
  openAGap(cluster);
  cluster.submit(normal("longer").limit(900));
  cluster.submit(normal("shorter").limit(200));
  EXPECT_EQ(cluster.start("longer"), 0);
}

TEST(BackfillSettings, ASecondReservationProtectsTheSecondBlockedJob) {
  for (const auto& [reservations, start] : {std::pair(1, 500), std::pair(2, 200)}) {
    Cluster cluster({.promises = reservations});
    cluster.nodes(3, 1);
    cluster.submit(normal("blocker").nodes(2));
    cluster.submit(normal("first").nodes(2));
    cluster.submit(normal("second").nodes(3));
    cluster.submit(normal("filler").limit(500));
    cluster.finish();
    EXPECT_EQ(cluster.start("second"), start);
  }
}

TEST(BackfillSettings, ALateConfirmationDoesNotCostTheFirstReservationItsPlace) {
  Cluster cluster({.promises = 2});
  cluster.nodes(1, 2);
  cluster.submit(normal("blocker").cpus(2).needs(500).stopsIn(1));
  cluster.submit(normal("first").cpus(2));
  cluster.submit(normal("second"));
  cluster.finish();
  EXPECT_EQ(cluster.start("first"), 101);
  EXPECT_EQ(cluster.start("second"), 201);
}

TEST_F(Backfill, TimeMinTakesTheWholeGapAndTheJobIsToldSo) {
  openAGap(*this);
  at(100);
  submit(normal("tooLong").limit(5000).atLeast(901));
  submit(normal("elastic").limit(5000).atLeast(60));
  EXPECT_EQ(status("elastic").timeLimit, secs(900));
  EXPECT_EQ(status("elastic").message, "It was given 15m, to fit a gap.");
  finish();
  EXPECT_EQ(start("large"), 1000);
  EXPECT_EQ(status("tooLong").timeLimit, secs(5000));
}

TEST_F(Backfill, AJobWithNoLimitHasItsTiersDefault) {
  openAGap(*this);
  submit(normal("unlimited").noLimit().needs(10));
  finish();
  EXPECT_EQ(start("unlimited"), 1100);
  EXPECT_EQ(status("unlimited").timeLimit, secs(86400));
}

TEST_F(Backfill, OvertimeCountsAgainstTheGap) {
  tier("normal", [](auto& spec) { spec.overtime = secs(50); });
  openAGap(*this);
  submit(normal("filler").limit(1001));
  EXPECT_EQ(forecast("large"), 1050);
  EXPECT_EQ(start("filler"), -1);
}

TEST_F(Backfill, PreemptibleWorkKeepsDrainingNodesBusyAndLeavesInTime) {
  openAGap(*this);
  submit(scavenger("s").limit(5000).stopsIn(30));
  finish();
  EXPECT_THAT(story("s"), StartsWith("Started 0, Preempted 970,"));
  EXPECT_EQ(start("large"), 1000);
}

TEST_F(Backfill, ACancelTierJobIsNotStartedOnlyToBeCancelled) {
  tier("scavenger", [](auto& spec) { spec.onPreemption = api::OnPreemption::Cancel; });
  openAGap(*this);
  submit(scavenger("s").limit(5000));
  finish();
  EXPECT_EQ(story("s"), "Started 1100, Succeeded 6100");
}

TEST_F(Backfill, AReservationMovesUpWhenItsBlockerEndsEarly) {
  nodes(2, 1);
  submit(normal("blocker").limit(1000).needs(50));
  submit(normal("large").nodes(2));
  finish();
  EXPECT_EQ(start("large"), 50);
}

using Opportunistic = ClusterTest;

TEST_F(Opportunistic, AJobThatIsShorterThanItsLimitFinishesInTheGap) {
  openAGap(*this);
  submit(normal("o").limit(5000).needs(300).opportunistic());
  EXPECT_THAT(why("o"), HasSubstr("out of turn"));
  finish();
  EXPECT_EQ(story("o"), "Started 0, Succeeded 300");
}

TEST_F(Opportunistic, AJobThatOverstaysIsDisplacedAndKeepsItsPlace) {
  openAGap(*this);
  submit(normal("o").limit(5000).opportunistic());
  submit(normal("younger").nodes(2));
  finish();
  EXPECT_EQ(story("o"), "Started 0, Preempted 970, Started 1100, Succeeded 6100");
  EXPECT_EQ(start("large"), 1000);
  EXPECT_EQ(start("younger"), 6100);
}

TEST_F(Opportunistic, EqualsInAGapBeforeAHigherTierDoNotDisplaceEachOtherWithoutEnd) {
  nodes(1, 32);
  submitMany(3, scavenger("o").cpus(16).memory(40).limit(6000).opportunistic());
  at(100);
  submitMany(3, normal("large").cpus(4).memory(120).limit(1000).needs(500).opportunistic());
  at(200);
  submit(high("half").cpus(4).memory(60).limit(500).opportunistic());
  at(1100);
  for (const char* name : {"o1", "o2", "o3"}) EXPECT_LE(status(name).preemptions, 2) << name;
}

TEST_F(Opportunistic, InASuspendTierItIsFrozenInstead) {
  nodes(2, 1);
  submit(stateful("blocker").limit(1000));
  submit(stateful("large").nodes(2));
  submit(stateful("o").limit(5000).opportunistic());
  finish();
  EXPECT_EQ(story("o"), "Started 0, Suspended 1000, Resumed 1100, Succeeded 5100");
}

TEST_F(Opportunistic, AYoungRunGivesAnUntriedJobItsFirstTry) {
  openAGap(*this);
  submit(normal("tried").limit(5000).opportunistic());
  at(10);
  submit(normal("untried").limit(5000).needs(20).opportunistic());
  finish();
  EXPECT_THAT(story("tried"), StartsWith("Started 0, Preempted 60,"));
  EXPECT_EQ(story("untried"), "Started 60, Succeeded 80");
}

TEST_F(Opportunistic, AClaimForAFirstTryLetsNobodyIntoThePromise) {
  nodes(1, 4);
  submit(normal("blocker").limit(1000));
  submit(normal("large").cpus(4));
  submit(normal("tried").cpus(3).limit(5000).opportunistic());
  at(10);
  submit(normal("untried").cpus(2).limit(5000).needs(20).opportunistic());
  submit(normal("long").limit(2000));
  finish();
  EXPECT_EQ(start("untried"), 60);
  EXPECT_EQ(start("large"), 1000);
}

TEST_F(Opportunistic, AJobWhoseTurnHasComeIsSafe) {
  nodes(1, 1);
  submit(normal("first").limit(500).opportunistic());
  at(100);
  submit(normal("untried").opportunistic());
  finish();
  EXPECT_EQ(story("first"), "Started 0, Succeeded 500");
}

using Maintenance = ClusterTest;

TEST_F(Maintenance, OnlyJobsThatEndInTimeStartBeforeIt) {
  nodes(1, 2);
  reservation("repair", {.nodes = {"n1"}, .start = moment(100), .end = moment(200)});
  submit(normal("long").limit(101));
  submit(normal("short").limit(100));
  EXPECT_EQ(
      why("long"),
      "Resources: Reservation repair takes n1 at 1970-01-01T00:01:40Z, before its 1m41s would be over; a "
      "time limit of 1m would fit.");
  EXPECT_EQ(forecast("long"), 200);
  finish();
  EXPECT_EQ(start("short"), 0);
  EXPECT_EQ(start("long"), 200);
}

TEST_F(Maintenance, ItRequeuesWhatItCanAndFreezesNothing) {
  nodes(1, 2);
  submit(scavenger("s").limit(500));
  submit(stateful("l").limit(500));
  at(10);
  reservation("repair", {.nodes = {"n1"}, .start = moment(100), .end = moment(200)});
  finish();
  EXPECT_EQ(story("s"), "Started 0, Preempted 70, Started 200, Succeeded 700");
  EXPECT_EQ(story("l"), "Started 0, Succeeded 500");  // a freeze would not survive the reboot
}

TEST_F(Maintenance, ADrainedNodeFinishesItsWorkAndTakesNoMore) {
  nodes(1, 2);
  submit(normal("running"));
  at(10);
  node("n1", {.drain = true});
  submit(normal("new"));
  EXPECT_THAT(why("new"), HasSubstr("n1 is drained"));
  at(300);
  node("n1", {});
  EXPECT_EQ(story("running"), "Started 0, Succeeded 100");
  EXPECT_EQ(start("new"), 300);
}

using Forecasts = ClusterTest;

TEST_F(Forecasts, AHigherTierMovesAPromise) {
  nodes(2, 1);
  submit(normal("filler").nodes(2));
  submit(normal("a").nodes(2));
  EXPECT_EQ(forecast("a"), 100);
  at(90);
  submit(high("h").nodes(2).limit(500));
  EXPECT_EQ(forecast("a"), 600);
  EXPECT_THAT(why("a"), StartsWith("Priority: Waits behind default/h"));
  finish();
  EXPECT_EQ(start("a"), 600);
}

TEST_F(Forecasts, JobsBehindTheReservationAreForeseenInTurn) {
  nodes(1, 1);
  submitMany(60, normal("j"));
  EXPECT_EQ(forecast("j4"), 300);
  EXPECT_THAT(why("j4"), StartsWith("Priority: Waits behind default/j3"));
  EXPECT_EQ(forecast("j60"), -1);
  EXPECT_EQ(why("j60"), "Priority: Waits behind other jobs in the queue.");
}

TEST_F(Forecasts, TheyAreNotRewrittenAsTimePasses) {
  nodes(1, 1);
  submitMany(5, normal("j"));
  EXPECT_EQ(forecast("j5"), 400);
  at(50);
  EXPECT_TRUE(core().refreshForecasts().empty());
}

TEST_F(Forecasts, AHeldJobShowsWhatReleasingItWouldDo) {
  account("physics", {.budget = api::Budget{secs(150)}});
  nodes(1, 2);
  submit(scavenger("s").cpus(2).limit(1000).stopsIn(30));
  at(10);
  submit(normal("small").of("physics").hold());
  submit(normal("large").of("physics").cpus(2).hold());
  EXPECT_EQ(status("small").reason, "Held");
  EXPECT_EQ(status("small").forecast, (api::Forecast{moment(40), {"default/s"}, 0.25, true, "n1"}));
  EXPECT_EQ(status("large").forecast->withinBudget, false);
  EXPECT_THAT(victims(), ElementsAre());
  submit(normal("small").of("physics"));
  finish();
  EXPECT_EQ(start("small"), 40);
  EXPECT_EQ(start("large"), -1);
}

}  // namespace
}  // namespace giveway::test
