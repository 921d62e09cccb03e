#include <numeric>

#include "api/json.hpp"
#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

using api::DependencyCondition;
using api::Phase;

using Placement = ClusterTest;

TEST_F(Placement, AJobGetsAllItsNodesOrNone) {
  nodes(2, 4, 8);
  submit(normal("memoryHog").memory(8));
  submit(normal("pair").nodes(2));
  EXPECT_EQ(parts("pair"), "");
  at(100);
  EXPECT_EQ(parts("pair"), "n1:1 n2:1");
}

TEST_F(Placement, AJobThatCannotRunSaysWhyAndBlocksNobody) {
  account("limited", {.tiers = std::vector<std::string>{"scavenger"}});
  tier("high", [](auto& spec) { spec.maxTimeLimit = secs(60); });
  nodes(1, 4);
  submit(inTier("gold", "tier"));
  submit(normal("stranger").of("nowhere"));
  submit(normal("huge").cpus(5));
  submit(normal("forbidden").of("limited"));
  submit(high("endless"));
  submit(inTier("", "fine").cpus(4));
  EXPECT_EQ(why("tier"), "UnknownTier: There is no JobTier named gold.");
  EXPECT_THAT(why("stranger"), StartsWith("NoAccount: No Account has the namespace nowhere"));
  EXPECT_THAT(why("huge"), StartsWith("TooLarge: It needs 1 node with 5 CPUs"));
  EXPECT_EQ(status("forbidden").reason, "TierNotAllowed");
  EXPECT_EQ(status("endless").reason, "TimeLimitTooLong");
  EXPECT_EQ(start("fine"), 0);
  EXPECT_EQ(status("fine").tier, "normal");
  nodes(1, 8);
  account("nowhere");
  EXPECT_EQ(start("huge"), 0);
  EXPECT_EQ(start("stranger"), 0);
}

TEST_F(Placement, TasksGoOnAsFewNodesAsPossibleUnevenlyIfNeedBe) {
  nodes(2, 2);
  nodes(1, 8);
  submit(normal("j").tasks(10));
  EXPECT_EQ(parts("j"), "n1:2 n3:8");
}

TEST_F(Placement, TasksAreSpreadOverTheNodesThatAreAskedFor) {
  nodes(4, 8);
  submit(normal("j").tasks(4, 2).nodes(3));
  EXPECT_EQ(parts("j"), "n1:4 n2:2 n3:2");
}

TEST_F(Placement, GpusAreNeverHeldTwiceAndAFrozenJobKeepsThem) {
  nodes(1, 4, 128, 2);
  submit(stateful("l").cpus(4).gpus(2));
  at(10);
  submit(high("gpu").gpus(1));
  EXPECT_THAT(why("gpu"), HasSubstr("GPUs"));
  submit(stateful("l").cpus(4).gpus(2).suspend());
  EXPECT_THAT(why("gpu"), HasSubstr("default/l keeps on n1 while it is frozen"));
  at(50);
  submit(stateful("l").cpus(4).gpus(2));
  finish();
  EXPECT_EQ(start("gpu"), 140);
}

TEST_F(Placement, SelectorsAndPoolsNarrowTheNodesAndAnUnfitPoolIsPassedOver) {
  nodes(2, 2);
  nodes(1, 8);
  node("n1", {.pool = "small"});
  node("n3", {.pool = "large"});
  submit(normal("selected").on("n2"));
  submit(normal("pooled").cpus(4).pools({"small", "missing", "large"}));
  submit(normal("nowhere").on("n9"));
  EXPECT_EQ(parts("selected"), "n2:1");
  EXPECT_EQ(parts("pooled"), "n3:4");
  EXPECT_THAT(why("nowhere"), HasSubstr("No node matches"));
}

TEST_F(Placement, AnExclusiveJobSharesItsNodeWithNobody) {
  nodes(1, 4);
  submit(normal("before"));
  submit(normal("alone").exclusive());
  at(150);
  submit(normal("after"));
  finish();
  EXPECT_EQ(start("alone"), 100);
  EXPECT_EQ(start("after"), 200);
}

using TimeLimits = ClusterTest;

TEST_F(TimeLimits, AJobFailsOnlyOnceItsOvertimeIsUsedUp) {
  tier("normal", [](auto& spec) { spec.overtime = secs(10); });
  nodes(1, 2);
  submit(normal("exact").needs(110));
  submit(normal("over").needs(111));
  finish();
  EXPECT_EQ(story("exact"), "Started 0, Succeeded 110");
  EXPECT_EQ(story("over"), "Started 0, Failed 110");
  EXPECT_EQ(status("over").reason, "TimeLimit");
}

TEST_F(TimeLimits, RequeueRunsTheJobAgain) {
  tier("normal", [](auto& spec) { spec.onTimeLimit = api::OnTimeLimit::Requeue; });
  nodes(1, 1);
  submit(normal("j").needs(150));
  at(120);
  EXPECT_EQ(story("j"), "Started 0, Preempted 100, Started 100");
  EXPECT_EQ(status("j").preemptions, 0);
}

TEST_F(TimeLimits, RaisingTheLimitThawsAJobThatItFroze) {
  nodes(1, 1);
  submit(stateful("j").needs(150));
  at(300);
  restart();
  EXPECT_THAT(why("j"), HasSubstr("raise spec.timeLimit"));
  submit(stateful("j").limit(200));
  finish();
  EXPECT_EQ(story("j"), "Started 0, Suspended 100, Resumed 300, Succeeded 350");
}

TEST_F(TimeLimits, RaisingTheLimitExtendsARunWithinTheTiersMaximum) {
  tier("normal", [](auto& spec) { spec.maxTimeLimit = secs(200); });
  nodes(1, 1);
  submit(normal("j").needs(500));
  submit(normal("next"));
  at(10);
  submit(normal("j").limit(200));
  EXPECT_EQ(forecast("next"), 200);
  submit(normal("j").limit(500));
  EXPECT_THAT(why("j"), HasSubstr("allows at most 3m20s"));
  finish();
  EXPECT_EQ(story("j"), "Started 0, Failed 200");
}

using Arrays = ClusterTest;

TEST_F(Arrays, NoMoreThanMaxParallelRunAtOnce) {
  nodes(1, 8);
  submit(normal("a").array("0-20:5", 2));
  EXPECT_EQ(status("a").array->running, 2);
  EXPECT_EQ(status("a").array->pending, 3);
  finish();
  EXPECT_EQ(status("a").completionTime, moment(300));
  EXPECT_EQ(why("a"), "Completed: All 5 tasks succeeded.");
}

TEST_F(Arrays, EachTaskIsPreemptedAloneAndAFinishedOneNeverRunsAgain) {
  nodes(1, 2);
  submit(scavenger("a").array("0-3"));
  at(110);
  submit(high("h").limit(20));
  at(120);
  restart();
  finish();
  EXPECT_EQ(story("a"),
            "Started[0] 0, Started[1] 0, Succeeded[0] 100, Succeeded[1] 100, Started[2] 100, Started[3] 100, "
            "Preempted[3] 110, Started[3] 130, Succeeded[2] 200, Succeeded[3] 230");
}

TEST_F(Arrays, SingleTasksCanBeCancelledWhetherTheyRunOrWait) {
  nodes(1, 1);
  JobBuilder array = normal("a").array("1-7:2");
  submit(array);
  at(10);
  array.object.spec.array->cancelled = "1-3,7";
  submit(array);
  at(20);
  restart();
  finish();
  EXPECT_EQ(status("a").completionTime, moment(110));
  EXPECT_EQ(status("a").array->succeeded, 1);
  EXPECT_EQ(status("a").array->failedIndices, "1,3,7");
}

TEST_F(Arrays, CancellingStopsThoseThatRunAndStartsNoMore) {
  nodes(1, 1);
  submit(normal("a").array("0-9").stopsIn(5));
  at(10);
  submit(normal("a").array("0-9").cancel());
  finish();
  EXPECT_EQ(story("a"), "Started[0] 0, Cancelled[0] 15");
  EXPECT_EQ(status("a").phase, Phase::Cancelled);
}

TEST_F(Arrays, TheStatusOfAHundredThousandTasksStaysSmallWhenEveryOtherOneFails) {
  nodes(1, 100);
  submit(normal("a").array("0-99999"));
  std::vector<int> starts(100'000);
  std::size_t largest = 0;
  for (int round = 0; round <= 2000; ++round) {
    for (const scheduler::Decision& decision : core().schedule().decisions) {
      if (!std::holds_alternative<scheduler::Started>(decision.what)) continue;
      ++starts.at(static_cast<std::size_t>(decision.task.ordinal));
      core().conclude(decision.task, {decision.task.ordinal % 2 == 0 ? Phase::Succeeded : Phase::Failed});
      core().confirmGone(decision.task);
    }
    if (round % 250 == 0) largest = std::max(largest, api::write(core().status(idOf("a"))).size());
  }
  const api::JobStatus last = core().status(idOf("a"));
  EXPECT_EQ(std::ranges::count(starts, 1), 100'000);
  EXPECT_EQ(last.reason, "TasksFailed");
  EXPECT_EQ(last.array->failed, 50'000);
  EXPECT_THAT(last.array->failedIndices, StartsWith("1,3,5,"));
  EXPECT_LT(largest, 64 * 1024);
}

TEST_F(Arrays, OnlySoManyTasksAreUnderWayHoweverLargeTheCluster) {
  nodes(30, 100);
  submit(normal("a").array("0-99999"));
  EXPECT_EQ(status("a").array->running, 2000);
  EXPECT_LT(api::write(status("a")).size(), 1024 * 1024);
}

TEST_F(Arrays, BadIndicesFailTheJobAndNameTheField) {
  submit(normal("a").array("9-1"));
  EXPECT_EQ(why("a"), "InvalidSpec: spec.array.indices: the range 9-1 runs backwards.");
}

using Dependencies = ClusterTest;

TEST_F(Dependencies, EachConditionIsMetInItsOwnTime) {
  nodes(1, 8);
  submit(normal("onStart").after("first", DependencyCondition::Started));
  submit(normal("onFailure").after("first", DependencyCondition::Failed));
  submit(normal("onEnd").after("first", DependencyCondition::Finished));
  submit(normal("onBoth").after("onStart").after("onEnd"));
  EXPECT_THAT(why("onEnd"), HasSubstr("no such job exists yet"));
  at(10);
  submit(normal("first").needs(500));
  finish();
  EXPECT_EQ(start("onStart"), 10);
  EXPECT_EQ(start("onFailure"), 110);
  EXPECT_EQ(start("onEnd"), 110);
  EXPECT_EQ(start("onBoth"), 210);
}

TEST_F(Dependencies, OneThatCanNeverBeMetEndsTheWholeChain) {
  nodes(1, 1);
  submit(normal("first").needs(500));
  submit(normal("second").after("first"));
  submit(normal("third").after("second"));
  finish();
  EXPECT_THAT(why("second"), HasSubstr("default/first to succeed, but that job ended as Failed"));
  EXPECT_EQ(status("third").reason, "DependencyNeverSatisfied");
  EXPECT_EQ(story("third"), "Failed 100");
}

TEST_F(Dependencies, ACycleIsReportedOnAllItsJobs) {
  nodes(1, 1);
  submit(normal("a").after("b"));
  simulation.settle();
  submit(normal("b").after("a"));
  EXPECT_TRUE(core().schedule().changed.contains(idOf("a")));
  EXPECT_EQ(why("a"), "DependencyCycle: These jobs wait for each other, so none can start: a -> b -> a.");
  EXPECT_EQ(status("b").reason, "DependencyCycle");
}

TEST_F(Dependencies, AMetOneOutlivesItsJobAndARestart) {
  simulation.forgetFinishedJobs();
  nodes(1, 2);
  submit(normal("quick").limit(10));
  submit(normal("slow"));
  submit(normal("last").after("quick").after("slow"));
  at(50);
  restart();
  finish();
  EXPECT_EQ(start("last"), 100);
}

using ArraysInTrouble = ClusterTest;

TEST_F(ArraysInTrouble, OneInAnUnknownTierMayStillHaveTasksCancelled) {
  nodes(1, 1);
  JobBuilder job = inTier("nosuch", "a").array("0-3");
  job.object.spec.array->cancelled = "1";
  submit(job);
  EXPECT_THAT(why("a"), StartsWith("UnknownTier"));
  EXPECT_EQ(status("a").array->pending, 3);
}

TEST_F(ArraysInTrouble, OneWhoseNamespaceMovesGoesOnInItsNewAccount) {
  nodes(1, 1);
  account("old");
  submit(normal("a").of("old").array("0-2"));
  at(10);
  simulation.apply(api::Account{{.name = "old"}});
  simulation.apply(api::Account{{.name = "new"}, {.members = {{"old"}}}});
  finish();
  EXPECT_EQ(status("a").array->succeeded, 3);
}

}  // namespace
}  // namespace giveway::test
