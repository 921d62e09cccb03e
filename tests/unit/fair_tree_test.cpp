#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

constexpr int kOneHour = 3600;
constexpr int kOneDay = 24 * kOneHour;

struct FairTree : ClusterTest {
  std::int64_t cpusOf(const std::string& name) {
    simulation.settle();
    return core().accountFigures(name).runningCpus;
  }
};

TEST_F(FairTree, AnOldBacklogDoesNotOutrankANewcomer) {
  account("b");
  nodes(1, 1);
  submit(normal("backlog").array("0-29").limit(kOneDay));
  at(std::int64_t{20} * kOneDay + 5);
  submit(normal("new").of("b").limit(kOneHour));
  finish();
  EXPECT_EQ(start("new"), 21 * kOneDay);
}

TEST_F(FairTree, AFreeTierIsSharedToo) {
  account("b");
  nodes(1, 2);
  submit(scavenger("a").array("0-199").limit(kOneHour));
  at(100);
  submit(scavenger("b").of("b").limit(kOneHour));
  finish();
  EXPECT_EQ(start("b"), kOneHour);
}

TEST_F(FairTree, IdleRoomGoesBySharesToThoseWhoWantItNowWhateverTheyUsedBefore) {
  account("a", {.shares = 3});
  account("b");
  nodes(1, 8);
  submit(normal("past").of("a").cpus(8).limit(kOneDay));
  at(kOneDay);
  submit(scavenger("b").of("b").array("0-999").limit(kOneHour));
  at(kOneDay + 100);
  submit(scavenger("a").of("a").array("0-999").limit(kOneHour));
  for (const int hours : {1, 5, 20}) {
    at(kOneDay + hours * kOneHour + 1);
    EXPECT_EQ(cpusOf("a"), 6) << hours;
  }
}

TEST_F(FairTree, ThreeScavengersTakeTurnsOnOneCpu) {
  nodes(1, 1);
  at(10);
  for (const char* name : {"a", "b", "c"}) {
    account(name);
    submit(scavenger(name).of(name).array("0-99"));
  }
  finish();
  EXPECT_THAT((std::vector{start("a"), start("b"), start("c")}), ElementsAre(10, 110, 210));
}

TEST_F(FairTree, MembersOfOneAccountAreFairToEachOtherAlsoAfterARestart) {
  account("lab", {.members = {{"one"}, {"two"}}});
  nodes(1, 1);
  submit(normal("many").of("one").array("0-49").limit(kOneHour));
  at(100);
  submit(normal("first").of("two").limit(60));
  at(2 * kOneHour + 100);
  restart();
  submit(normal("second").of("two").limit(60));
  finish();
  EXPECT_EQ(start("first"), kOneHour);
  EXPECT_EQ(start("second"), 3 * kOneHour + 60);
}

TEST_F(FairTree, GpusAndMemoryAreCharged) {
  for (const char* name : {"a", "b", "c"}) account(name);
  nodes(2, 40, 400, 8);
  submit(normal("gpus").of("a").cpus(8).gpus(8).on("n1").limit(kOneDay));
  submit(normal("cpus").of("b").cpus(32).on("n1").limit(kOneDay));
  submit(normal("memory").of("c").memory(360).on("n2").limit(kOneDay));
  finish();
  const double ofOneCpu = core().accountFigures("b").usage / 32;
  EXPECT_NEAR(core().accountFigures("a").usage / ofOneCpu, 40, 1e-6);
  EXPECT_NEAR(core().accountFigures("c").usage / ofOneCpu, 36, 1e-6);
  EXPECT_GT(core().accountFigures("b").fairShare, core().accountFigures("a").fairShare);
  EXPECT_DOUBLE_EQ(core().accountFigures("a").spent.cpuSeconds, 8 * kOneDay);
}

TEST_F(FairTree, APoolsWeightsReplaceTheLargestPart) {
  account("b");
  pool("compute", {.weights = api::Weights{1, 0.25, 16}});
  nodes(1, 40, 400, 8);
  submit(normal("a").cpus(2).memory(8).gpus(1));
  submit(normal("b").of("b").memory(4));
  finish();
  EXPECT_NEAR(core().accountFigures("default").usage / core().accountFigures("b").usage, 10, 1e-6);
}

TEST_F(FairTree, SharesDivideAmongSiblingsHoweverManyChildrenEachHas) {
  account("science");
  account("arts");
  nodes(1, 12);
  for (const char* name : {"physics", "biology", "geology"}) account(name, {.parent = "science"});
  account("music", {.parent = "arts"});
  for (const char* name : {"physics", "biology", "geology", "music"})
    submit(normal(name).of(name).array("0-99"));
  EXPECT_EQ(cpusOf("music"), 6);
  EXPECT_EQ(cpusOf("science"), 6);
  EXPECT_EQ(cpusOf("geology"), 2);

  account("geology", {.parent = "arts"});
  EXPECT_EQ(cpusOf("arts"), 8);
  core().checkInvariants();
}

TEST_F(FairTree, AHeavyUsersHugeJobRisesThroughAStreamOfNewcomers) {
  nodes(1, 8);
  submit(normal("past").cpus(8).limit(kOneDay));
  at(kOneDay);
  for (int hour = 0; hour < 10 * 24; ++hour) {
    at(kOneDay + hour * kOneHour);
    const std::string name = "u" + std::to_string(hour);
    account(name);
    submitMany(9, normal(name + "-").of(name).limit(kOneHour));
    if (hour == 1) submit(normal("huge").cpus(8).limit(kOneHour));
  }
  EXPECT_GT(start("huge"), 2 * kOneDay);
  EXPECT_LE(start("huge"), 8 * kOneDay + 3 * kOneHour);
}

TEST_F(FairTree, ManyMembersWithOldJobsDoNotCrowdOutOtherAccounts) {
  api::AccountSpec large;
  for (int member = 0; member < 20; ++member) large.members.push_back({"m" + std::to_string(member)});
  account("large", large);
  account("b");
  nodes(1, 1);
  for (const api::Member& member : large.members)
    submit(normal(member.space).of(member.space).array("0-2").limit(kOneDay));
  at(8 * kOneDay + 5);
  submit(normal("new").of("b").limit(kOneHour));
  finish();
  EXPECT_LE(start("new"), 10 * kOneDay);
}

TEST_F(FairTree, AJobThatAGpuLimitHoldsBackDoesNotKeepItsUsersOthersFromAgeing) {
  account("heavy", {.limit = api::Bounds{.gpus = 1}});
  nodes(1, 8, 128, 2);
  submit(normal("running").of("heavy").gpus(1).limit(30 * kOneDay));
  submit(normal("held").of("heavy").gpus(1).limit(kOneHour));
  for (int hour = 1; hour < 10 * 24; ++hour) {
    at(std::int64_t{hour} * kOneHour);
    const std::string name = "u" + std::to_string(hour);
    account(name);
    submitMany(8, normal(name + "-").of(name).limit(kOneHour));
    if (hour == 2) submit(normal("wide").of("heavy").cpus(7).limit(kOneHour));
  }
  EXPECT_THAT(start("wide"), testing::AllOf(testing::Gt(kOneDay), testing::Le(8 * kOneDay)));
}

TEST_F(FairTree, AParentsFloorDoesNotShieldOneChildFromAnothersFloor) {
  account("top", {.floor = api::Bounds{8}});
  account("a", {.floor = api::Bounds{2}, .parent = "top"});
  account("b", {.parent = "top"});
  nodes(1, 4);
  submitMany(4, scavenger("b").of("b").limit(kOneDay));
  at(5);
  submit(scavenger("a").of("a"));
  finish();
  EXPECT_LE(start("a"), 60);
}

TEST_F(FairTree, APromiseToAJobLargerThanItsUserRunsIsKept) {
  account("b");
  nodes(1, 4);
  submit(normal("small").limit(1000));
  submit(normal("large").cpus(4));
  at(10);
  submit(normal("other").of("b").cpus(4));
  finish();
  EXPECT_EQ(start("large"), 1000);
}

TEST_F(FairTree, ABadTreeIsNamedAndStopsNobody) {
  account("a", {.parent = "b"});
  account("b", {.parent = "a"});
  account("below", {.parent = "a"});
  account("orphan", {.parent = "nobody"});
  nodes(1, 4);
  for (const char* name : {"a", "b", "below", "orphan"}) submit(normal(name).of(name));
  for (const char* name : {"a", "b", "below", "orphan"}) EXPECT_EQ(start(name), 0) << name;
  EXPECT_THAT(core().accountFigures("a").parentNotice, HasSubstr("circle"));
  EXPECT_THAT(core().accountFigures("orphan").parentNotice, HasSubstr("nobody does not exist"));
  EXPECT_EQ(core().accountFigures("below").parentNotice, "");
}

TEST_F(FairTree, TheTreeIsShownInTheOrderOfTheQueue) {
  account("lab", {.members = {{"one"}, {"two"}}});
  nodes(1, 2);
  submit(normal("long").of("one").cpus(2).limit(1000));
  at(10);
  submit(normal("heavy").of("one"));
  submit(normal("light").of("two"));
  simulation.settle();
  std::vector<std::string> rows;
  for (const api::TreeRow& row : core().tree()) rows.push_back(row.account + "/" + row.user);
  EXPECT_THAT(rows, ElementsAre("default/", "default/default", "lab/", "lab/lab", "lab/two", "lab/one"));
  const auto places = core().precedences({idOf("heavy"), idOf("light")});
  EXPECT_DOUBLE_EQ(places.at(0).fairShare, 0.25);
  EXPECT_DOUBLE_EQ(places.at(1).fairShare, 0.75);
}

using Bounds = FairTree;

TEST_F(Bounds, AGpuLimitHoldsBackNoCpuJob) {
  account("a", {.limit = api::Bounds{.cpus = 8, .gpus = 2}});
  nodes(1, 40, 128, 8);
  submitMany(3, normal("gpu").of("a").gpus(1));
  submit(normal("cpu").of("a").cpus(4).limit(5000));
  submit(normal("greedy").of("a").gpus(3));
  EXPECT_EQ(why("gpu3"), "AccountLimit: Account a may run at most 2 GPUs at once.");
  EXPECT_EQ(why("greedy"), "AccountLimit: It needs 3 GPUs, but account a may run at most 2 at once.");
  EXPECT_EQ(start("cpu"), 0);
}

TEST_F(Bounds, EachMemberHasItsOwnAndAParentsCoversAllBelow) {
  account("top", {.limit = api::Bounds{.memory = gibi(5)}, .userLimit = api::Bounds{.jobs = 2}});
  account("lab", {.members = {{"one"}, {"two"}}, .parent = "top"});
  account("other", {.parent = "top"});
  nodes(1, 40);
  submitMany(3, normal("one").of("one"));
  submitMany(2, normal("two").of("two"));
  at(1);
  submitMany(2, normal("other").of("other"));
  EXPECT_EQ(
      why("one3"),
      "AccountLimit: By the userLimit in account top, the namespace one may run at most 2 jobs at once.");
  EXPECT_EQ(why("other2"), "AccountLimit: Account top may run at most 5Gi of memory at once.");
  EXPECT_EQ(cpusOf("top"), 5);
}

TEST_F(Bounds, AFrozenJobsGpusStillCount) {
  account("a", {.limit = api::Bounds{.gpus = 2}});
  nodes(1, 8, 128, 8);
  submit(stateful("first").of("a").gpus(2));
  at(10);
  submit(stateful("first").of("a").gpus(2).suspend());
  submit(normal("second").of("a").gpus(2));
  at(50);
  EXPECT_EQ(status("second").reason, "AccountLimit");
  submit(stateful("first").of("a").gpus(2));
  finish();
  EXPECT_EQ(story("first"), "Started 0, Suspended 10, Resumed 50, Succeeded 140");
  EXPECT_EQ(start("second"), 140);
}

TEST_F(Bounds, ForAGpuLimitOnlyAJobThatFreesGpusGivesWay) {
  account("a", {.limit = api::Bounds{.gpus = 2}});
  nodes(1, 8, 128, 8);
  submit(scavenger("cpu").of("a"));
  submit(stateful("frozenInVain").of("a").gpus(1));
  submit(scavenger("gpu").of("a").gpus(1));
  at(10);
  submit(high("h").of("a").gpus(1));
  EXPECT_THAT(victims(), ElementsAre("gpu"));
  EXPECT_EQ(start("h"), 10);
}

TEST_F(Bounds, AFloorOfGpusIsForGpuJobsAlone) {
  account("a", {.floor = api::Bounds{.gpus = 1}});
  nodes(1, 2, 128, 1);
  submit(scavenger("gpu").gpus(1));
  submit(scavenger("cpu"));
  at(10);
  submit(scavenger("plain").of("a"));
  EXPECT_THAT(victims(), ElementsAre());
  submit(scavenger("mine").of("a").gpus(1));
  EXPECT_THAT(victims(), ElementsAre("gpu"));
}

TEST_F(Bounds, AParentsGpuBudgetStopsOnlyItsChildrensGpuJobs) {
  account("top", {.budget = api::Budget{.gpuTime = secs(100)}});
  account("a", {.parent = "top"});
  account("b", {.parent = "top"});
  nodes(1, 8, 128, 8);
  submit(normal("a").of("a").gpus(1));
  submit(normal("b").of("b").gpus(3));
  submit(normal("cpu").of("b"));
  at(10);
  restart();
  finish();
  EXPECT_EQ(story("a"), "Started 0, Suspended 25");
  EXPECT_THAT(why("b"), HasSubstr("Account top has used its budget of 1m40s of GPU time"));
  EXPECT_EQ(story("cpu"), "Started 0, Succeeded 100");
}

TEST_F(Bounds, AParentsNodesAreItsChildrensToo) {
  account("top");
  account("a", {.parent = "top"});
  nodes(1, 1);
  node("n1", {.owners = {"top"}});
  submit(normal("j").of("a"));
  EXPECT_EQ(start("j"), 0);
}

}  // namespace
}  // namespace giveway::test
