#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

using api::CpuCount;
using api::OnExhaustion;
constexpr int kWeek = 604'800;

using FairShare = ClusterTest;

TEST_F(FairShare, TheAccountThatHasUsedLessGoesFirstEvenAfterARestart) {
  account("light");
  nodes(1, 1);
  submit(normal("past").limit(1000));
  at(1);
  submit(normal("heavy"));
  submit(normal("heavier"));
  at(2);
  submit(normal("fresh").of("light"));
  at(500);
  restart();
  finish();
  EXPECT_EQ(start("fresh"), 1000);
  EXPECT_EQ(start("heavy"), 1100);
}

TEST_F(FairShare, RunningJobsCountAgainstShares) {
  account("a", {.shares = 3});
  account("b", {.shares = 1});
  nodes(1, 8);
  submitMany(8, normal("a").of("a"));
  submitMany(8, normal("b").of("b"));
  simulation.settle();
  EXPECT_EQ(core().accountFigures("a").runningCpus, 6);
  EXPECT_EQ(core().accountFigures("b").runningCpus, 2);
}

TEST_F(FairShare, UsageHalvesInAHalfLifeButTheTotalStays) {
  nodes(1, 2);
  submit(normal("j").cpus(2));
  at(100 + kWeek);
  EXPECT_NEAR(core().accountFigures("default").usage, 100, 0.1);
  EXPECT_DOUBLE_EQ(core().accountFigures("default").spent.cpuSeconds, 200);
}

TEST_F(FairShare, ScavengingCostsNoPriority) {
  nodes(1, 1);
  submit(scavenger("s"));
  finish();
  EXPECT_EQ(core().accountFigures("default").fairShare, 1);
}

using Floors = ClusterTest;

TEST_F(Floors, AnAccountAboveItsFloorWaitsAndNothingLoops) {
  account("a", {.floor = api::Bounds{3}});
  account("b", {.floor = api::Bounds{3}});
  account("c", {.floor = api::Bounds{0}});
  nodes(1, 6);
  submit(scavenger("a1").of("a").cpus(5));
  submit(scavenger("c1").of("c"));
  at(10);
  submit(scavenger("a2").of("a"));
  finish();
  EXPECT_THAT(victims(), ElementsAre());
  EXPECT_EQ(start("a2"), 100);
}

TEST_F(Floors, AHeavyUsersFirstJobGetsTheNextFreeCpuAndItsSecondWaits) {
  account("a", {.floor = api::Bounds{1}});
  account("b");
  nodes(1, 4);
  submit(normal("week").of("a").cpus(4).limit(kWeek));
  at(kWeek);
  submitMany(1000, normal("b").of("b"));
  at(kWeek + 10);
  submitMany(2, normal("a").of("a").limit(5000));
  at(kWeek + 5000);
  EXPECT_EQ(start("a1"), kWeek + 100);
  EXPECT_EQ(start("a2"), -1);
  EXPECT_EQ(status("a2").reason, "Priority");
}

TEST_F(Floors, AJobWithinItsFloorDisplacesOnlyWhatIsAboveAnothers) {
  account("a", {.floor = api::Bounds{4}});
  account("b", {.floor = api::Bounds{3}});
  nodes(1, 4);
  submitMany(4, scavenger("b").of("b"));
  at(10);
  submitMany(2, scavenger("a").of("a").limit(500));
  finish();
  EXPECT_THAT(victims(), ElementsAre("b4"));
  EXPECT_EQ(start("a1"), 10);
  EXPECT_EQ(start("a2"), 100);
  EXPECT_THAT(core().accountFigures("a").floorsNotice, HasSubstr("add up to 7 CPUs, but the cluster has 4"));
}

TEST_F(Floors, VictimsThatAreSlowToLeaveDoNotCountTowardsTheirFloor) {
  account("a", {.floor = api::Bounds{4}});
  account("b", {.floor = api::Bounds{3}});
  nodes(1, 4);
  submitMany(4, scavenger("b").of("b").limit(500).stopsIn(30));
  at(10);
  submitMany(2, scavenger("a").of("a").limit(1000));
  at(100);
  EXPECT_THAT(victims(), ElementsAre("b4"));
}

TEST_F(Floors, WorkInLowerTiersDoesNotUseUpTheFloor) {
  account("a", {.floor = api::Bounds{1}});
  nodes(2, 1);
  submit(scavenger("s").of("a").on("n1").limit(500));
  submit(stateful("other").on("n2").limit(500));
  at(10);
  submit(stateful("mine").of("a").on("n2"));
  EXPECT_THAT(victims(), ElementsAre("other"));
}

using Limits = ClusterTest;

TEST_F(Limits, AnAccountRunsNoMoreAtOnceAndBlocksNobody) {
  account("a", {.limit = api::Bounds{2}});
  nodes(1, 4);
  submitMany(3, normal("a").of("a"));
  submit(normal("tooLarge").of("a").cpus(3));
  submit(normal("other").cpus(2).limit(500));
  EXPECT_EQ(why("a3"), "AccountLimit: Account a may run at most 2 CPUs at once.");
  EXPECT_THAT(why("tooLarge"), StartsWith("AccountLimit: It needs 3 CPUs"));
  finish();
  EXPECT_EQ(start("other"), 0);
  EXPECT_EQ(start("a3"), 100);
}

TEST_F(Limits, SmallJobsDoNotKeepTheirAccountsLargeOneOut) {
  account("a", {.limit = api::Bounds{2}});
  nodes(1, 4);
  submit(normal("first").of("a"));
  submit(normal("large").of("a").cpus(2));
  submitMany(5, normal("small").of("a").limit(70));
  finish();
  EXPECT_EQ(start("small1"), 0);
  EXPECT_EQ(start("large"), 100);
}

TEST_F(Limits, AnExclusiveJobCountsItsWholeNodes) {
  account("a", {.limit = api::Bounds{3}});
  nodes(1, 4);
  submit(normal("j").of("a").exclusive());
  EXPECT_EQ(why("j"), "AccountLimit: It needs 4 CPUs, but account a may run at most 3 at once.");
}

struct Budgets : ClusterTest {
  void budget(int cpuSeconds, OnExhaustion action) {
    account("a", {.budget = api::Budget{secs(cpuSeconds), action}});
  }
};

TEST_F(Budgets, AJobIsFrozenUntilTheBudgetIsRaised) {
  budget(600, OnExhaustion::Suspend);
  nodes(1, 1);
  submit(normal("long").of("a").limit(900));
  at(300);
  submit(normal("other"));
  restart();
  at(1000);
  restart();
  submit(normal("waiting").of("a"));
  EXPECT_EQ(status("long").reason, "BudgetExhausted");
  EXPECT_EQ(status("waiting").reason, "BudgetExhausted");
  at(2000);
  budget(1200, OnExhaustion::Suspend);
  finish();
  EXPECT_EQ(story("long"), "Started 0, Suspended 600, Resumed 2000, Succeeded 2300");
  EXPECT_EQ(status("long").attempt, 1);
  EXPECT_EQ(start("other"), 600);
  EXPECT_DOUBLE_EQ(core().accountFigures("a").spent.cpuSeconds, 1000);
}

TEST_F(Budgets, RequeueFreesTheMemoryToo) {
  budget(100, OnExhaustion::Requeue);
  nodes(1, 4, 8);
  submit(normal("j").of("a").cpus(2).memory(8).stopsIn(1));
  at(10);
  submit(normal("other"));
  finish();
  EXPECT_EQ(story("j"), "Started 0, Preempted 50");
  EXPECT_EQ(start("other"), 51);
}

TEST_F(Budgets, FinishLetsRunningJobsEndAndStartsNoMore) {
  budget(50, OnExhaustion::Finish);
  nodes(1, 1);
  submitMany(2, normal("j").of("a"));
  finish();
  EXPECT_EQ(story("j1"), "Started 0, Succeeded 100");
  EXPECT_EQ(status("j2").reason, "BudgetExhausted");
}

TEST_F(Budgets, TheyAreChargedByTheUsageFactorAndFreeWorkIgnoresThem) {
  tier("high", [](auto& spec) { spec.usageFactor = 4; });
  budget(200, OnExhaustion::Suspend);
  nodes(1, 4);
  submit(high("h").of("a").cpus(2));
  submit(scavenger("s").of("a"));
  finish();
  EXPECT_EQ(story("h"), "Started 0, Suspended 25");
  EXPECT_EQ(story("s"), "Started 0, Succeeded 100");
}

struct Owners : ClusterTest {
  Owners() {
    account("owner");
    nodes(1, 32, 128, 2);
    node("n1", {.owners = {"owner"}});
  }
};

TEST_F(Owners, AGuestIsFrozenAtOnceWhateverItsTierAndMinRuntime) {
  tier("stateful", [](auto& spec) { spec.minRuntime = secs(3600); });
  submit(stateful("guest").cpus(32).memory(50).limit(43200));
  at(10);
  submit(stateful("own").of("owner").memory(60));
  at(110);
  submit(scavenger("low").of("owner"));
  finish();
  EXPECT_EQ(start("own"), 10);
  EXPECT_EQ(start("low"), 110);
  EXPECT_THAT(story("guest"), StartsWith("Started 0, Suspended 10, Resumed 210,"));
}

TEST_F(Owners, AGuestCannotKeepTheNodeBySuspendingAScavenger) {
  submit(scavenger("squatter").memory(128).gpus(2));
  at(10);
  submit(scavenger("squatter").memory(128).gpus(2).suspend());
  at(20);
  submit(scavenger("own").of("owner"));
  EXPECT_EQ(start("own"), 20);
  EXPECT_EQ(story("squatter"), "Started 0, Suspended 10, Preempted 20");
}

TEST_F(Owners, GuestsThatCouldBlockAnOwnerAreNeverPlaced) {
  submit(normal("unpreemptible"));
  submit(stateful("large").memory(100));
  submit(stateful("gpu").gpus(1));
  submit(scavenger("harmless").memory(128).gpus(2));
  finish();
  for (const char* name : {"unpreemptible", "large", "gpu"})
    EXPECT_THAT(why(name), HasSubstr("other accounts' nodes")) << name;
  EXPECT_EQ(start("harmless"), 0);
}

TEST_F(Owners, GuestMemoryCapsAllSuspendTierGuestsTogether) {
  node("n1", {.owners = {"owner"}, .guestMemory = gibi(20)});
  submitMany(3, stateful("g").memory(10));
  finish();
  EXPECT_EQ(start("g2"), 0);
  EXPECT_EQ(start("g3"), 100);
}

using Reservations = ClusterTest;

TEST_F(Reservations, OthersBorrowNamedNodesOnlyWithPreemptibleWork) {
  account("astro");
  nodes(1, 4);
  reservation("night", {.nodes = {"n1"}, .end = moment(500), .accounts = {"astro"}});
  submit(high("h"));
  submit(stateful("borrower").cpus(4).limit(300));
  at(10);
  submit(scavenger("own").of("astro"));
  finish();
  EXPECT_EQ(start("own"), 10);
  EXPECT_EQ(story("borrower"), "Started 0, Suspended 10, Resumed 110, Succeeded 400");
  EXPECT_EQ(start("h"), 500);
}

TEST_F(Reservations, HeadroomIsKeptOnAsFewNodesAsPossibleAndIsThereAtOnce) {
  account("astro");
  nodes(3, 8);
  reservation("interactive", {.headroom = CpuCount{4}, .accounts = {"astro"}});
  submitMany(24, normal("n"));
  submit(scavenger("s").cpus(4));
  EXPECT_EQ(start("n20"), 0);
  EXPECT_EQ(start("n21"), -1);
  EXPECT_EQ(core().reservationStatus("interactive").nodes.size(), 1);
  at(10);
  submit(normal("own").of("astro").cpus(4));
  EXPECT_EQ(start("own"), 10);
  EXPECT_THAT(victims(), ElementsAre("s"));
}

TEST_F(Reservations, OneThatCannotTakeEffectSaysWhy) {
  nodes(1, 8);
  reservation("typo", {.nodes = {"n9"}});
  reservation("greedy", {.headroom = CpuCount{10}, .accounts = {"default"}});
  simulation.settle();
  EXPECT_EQ(core().reservationStatus("typo").message, "There is no ComputeNode named n9.");
  EXPECT_EQ(core().reservationStatus("greedy").message, "Only 8 of its 10 CPUs can be kept.");
}

}  // namespace
}  // namespace giveway::test
