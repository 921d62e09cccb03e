// The fields that stand for Slurm's options, and the figures that its accounting commands show.
#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

using api::CpuCount;
using api::DependencyCondition;
using api::Phase;

using NotBefore = ClusterTest;

TEST_F(NotBefore, TheJobBlocksNobodyAndWakesOnTimeEvenAfterARestart) {
  nodes(2, 1);
  submit(normal("later").nodes(2).notBefore(500));
  submit(normal("now").limit(200));
  EXPECT_EQ(why("later"), "BeginTime: It does not start before 1970-01-01T00:08:20Z.");
  EXPECT_EQ(forecast("later"), 500);
  at(300);
  restart();
  finish();
  EXPECT_EQ(start("now"), 0);
  EXPECT_EQ(start("later"), 500);
}

TEST_F(NotBefore, ItAgesOnlyFromThenAndItsForecastKnowsTheQueue) {
  nodes(1, 1);
  submit(normal("later").notBefore(50));
  submitMany(3, normal("j"));
  EXPECT_EQ(forecast("later"), 300);
  finish();
  EXPECT_EQ(start("later"), 300);
}

TEST_F(NotBefore, AHeldJobsForecastHonoursIt) {
  nodes(1, 1);
  submit(normal("later").notBefore(50).hold());
  submit(normal("sooner").hold());
  EXPECT_EQ(forecast("later"), 50);
  EXPECT_EQ(forecast("sooner"), 0);
}

using NamedNodes = ClusterTest;

TEST_F(NamedNodes, TheyAreAmongTheJobsNodesAndSetTheLeastCount) {
  nodes(5, 4);
  submit(normal("exact").including({"n4", "n2", "n4"}));
  submit(normal("more").nodes(2).cpus(4).including({"n5"}));
  submit(normal("spread").tasks(5).including({"n4"}));
  EXPECT_EQ(parts("exact"), "n2:1 n4:1");
  EXPECT_EQ(parts("more"), "n1:4 n5:4");
  EXPECT_EQ(parts("spread"), "n3:3 n4:2");
}

TEST_F(NamedNodes, AJobWaitsForABusyOneWhileOthersAreIdle) {
  nodes(3, 1);
  submit(normal("busy").on("n3"));
  submit(normal("j").nodes(2).including({"n3"}));
  EXPECT_EQ(why("j"), "Resources: Waits for default/busy to end on n3.");
  EXPECT_EQ(forecast("j"), 100);
}

TEST_F(NamedNodes, TheVictimIsOnTheNamedNodeEvenAmongMany) {
  nodes(20, 1);
  submit(scavenger("oldest").on("n7"));
  at(10);
  submitMany(19, scavenger("s"));
  at(20);
  submit(high("h").nodes(2).including({"n7"}));
  EXPECT_THAT(victims(), ElementsAre("oldest", "s19"));
}

TEST_F(NamedNodes, OneThatCannotBeHadIsNamed) {
  nodes(2, 2);
  submit(normal("typo").including({"n9"}));
  submit(normal("torn").including({"n1"}).excluding({"n1"}));
  submit(normal("large").cpus(3).including({"n1"}));
  EXPECT_EQ(why("typo"), "NodesUnavailable: It asks for the node n9, which does not exist.");
  EXPECT_THAT(why("torn"), HasSubstr("n1, which is in its excludeNodes too"));
  EXPECT_EQ(why("large"), "TooLarge: It asks for the node n1, which has only 2 CPUs and 128Gi.");
}

TEST_F(NamedNodes, ExcludedOnesAreNeverUsed) {
  nodes(2, 1);
  submit(normal("j").excluding({"n1", "n9"}));
  submit(normal("both").nodes(2).excluding({"n1"}));
  EXPECT_EQ(parts("j"), "n2:1");
  EXPECT_THAT(why("both"), HasSubstr("within its excludeNodes the cluster has 1 node"));
}

using NodeRanges = ClusterTest;

TEST_F(NodeRanges, AJobTakesAsManyNodesAsAreFreeUpToItsMost) {
  nodes(7, 1);
  submitMany(3, normal("j").nodes(2).maxNodes(4));
  EXPECT_EQ(parts("j1"), "n1:1 n2:1 n3:1 n4:1");
  EXPECT_EQ(parts("j2"), "n5:1 n6:1 n7:1");
  EXPECT_EQ(forecast("j3"), 100);
  at(100);
  EXPECT_EQ(status("j3").nodes.size(), 4);
}

TEST_F(NodeRanges, OnlyTheLeastIsWorthAVictim) {
  nodes(4, 1);
  submitMany(3, scavenger("s"));
  at(10);
  submit(high("h").nodes(2).maxNodes(4));
  EXPECT_THAT(victims(), ElementsAre("s3"));
  EXPECT_EQ(parts("h"), "n3:1 n4:1");
}

TEST_F(NodeRanges, TheAccountsLimitCapsTheCount) {
  account("a", {.limit = api::Bounds{3}});
  nodes(4, 1);
  submit(normal("j").of("a").maxNodes(4));
  EXPECT_EQ(status("j").nodes.size(), 3);
}

TEST_F(NodeRanges, TasksUseAsFewNodesInTheRangeAsHoldThem) {
  nodes(4, 4);
  submit(normal("tooFew").tasks(9).maxNodes(2));
  submit(normal("least").tasks(2).nodes(2).maxNodes(4));
  submit(normal("more").tasks(9).nodes(2).maxNodes(4));
  EXPECT_THAT(why("tooFew"), StartsWith("TooLarge: It needs 9 tasks of 1 CPU and 1Gi on 1 to 2 nodes"));
  EXPECT_EQ(status("least").nodes.size(), 2);
  EXPECT_EQ(status("more").nodes.size(), 3);
}

using GpuTypes = ClusterTest;

TEST_F(GpuTypes, WholeWordsOfTheLabelMatchInAnyCase) {
  nodes(3, 8, 128, 4);
  label("n2", api::kGpuTypeLabel, "nvidia-a100-sxm4");
  label("n3", api::kGpuTypeLabel, "NVIDIA-H100-80gb-hbm3");
  for (const char* type : {"h100", "H100-80GB", "nvidia-h100-80gb-hbm3"}) {
    submit(normal(type).gpus(1).gpuType(type));
    EXPECT_EQ(parts(type), "n3:1") << type;
  }
  submit(normal("partOfAWord").gpus(1).gpuType("a10"));
  EXPECT_EQ(why("partOfAWord"), "NodesUnavailable: No node matches its gpuType.");
}

using Requeueing = ClusterTest;

TEST_F(Requeueing, WithoutItAPreemptedJobEndsButAFrozenOneGoesOn) {
  nodes(1, 2);
  submit(scavenger("s").requeue(false));
  submit(stateful("l").requeue(false));
  at(10);
  submit(high("h").cpus(2));
  finish();
  EXPECT_EQ(story("s"), "Started 0, Preempted 10, Cancelled 10");
  EXPECT_EQ(why("s"), "Preempted: Preempted by default/h; spec.requeue is false, so it ends.");
  EXPECT_EQ(story("l"), "Started 0, Suspended 10, Resumed 110, Succeeded 200");
}

TEST_F(Requeueing, WithoutItATimeLimitOrABudgetEndsTheJob) {
  tier("normal", [](auto& spec) { spec.onTimeLimit = api::OnTimeLimit::Requeue; });
  account("a", {.budget = api::Budget{secs(50), api::OnExhaustion::Requeue}});
  nodes(1, 2);
  submit(normal("late").needs(500).requeue(false));
  submit(normal("poor").of("a").requeue(false));
  finish();
  EXPECT_EQ(story("late"), "Started 0, Failed 100");
  EXPECT_EQ(why("late"), "TimeLimit: It reached its time limit of 1m40s.");
  EXPECT_EQ(story("poor"), "Started 0, Failed 50");
  EXPECT_EQ(status("poor").reason, "BudgetExhausted");
}

TEST_F(Requeueing, WithoutItAJobTakesNoGapThatItWouldBeEndedIn) {
  nodes(2, 1);
  submit(normal("blocker").limit(1000));
  submit(normal("large").nodes(2));
  submit(normal("gambler").limit(5000).opportunistic().requeue(false));
  submit(scavenger("once").limit(5000).requeue(false));
  submit(scavenger("again").limit(5000));
  EXPECT_EQ(start("gambler"), -1);
  EXPECT_EQ(start("once"), -1);
  EXPECT_EQ(start("again"), 0);
}

TEST_F(Requeueing, TheFieldOverridesTheTierOnWhetherALostNodeRestartsTheJob) {
  nodes(1, 4);
  submit(normal("plain"));
  submit(normal("willing").requeue(true));
  submit(scavenger("usual"));
  submit(scavenger("unwilling").requeue(false));
  EXPECT_FALSE(status("plain").tasks.at(0).requeueable);
  EXPECT_TRUE(status("willing").tasks.at(0).requeueable);
  EXPECT_TRUE(status("usual").tasks.at(0).requeueable);
  EXPECT_FALSE(status("unwilling").tasks.at(0).requeueable);
}

TEST_F(Requeueing, ARestartRequestIsActedOnOnceWhateverTheOperatorDoes) {
  nodes(1, 1);
  submit(normal("j").stopsIn(5));
  at(10);
  submit(normal("j").restartRequest(1));
  EXPECT_EQ(why("j"), "Restarted: Requeued by spec.restartRequest.");
  at(50);
  restart();
  finish();
  EXPECT_EQ(story("j"), "Started 0, Preempted 10, Started 15, Succeeded 115");
  EXPECT_EQ(status("j").attempt, 2);
  EXPECT_EQ(status("j").observedRestartRequest, 1);
  EXPECT_EQ(status("j").preemptions, 0);
}

TEST_F(Requeueing, ARestartRequestEndsAFrozenRunAndLeavesAWaitingJobAlone) {
  nodes(1, 1);
  submit(stateful("l"));
  at(10);
  submitMany(2, high("h"));
  at(20);
  submit(stateful("l").restartRequest(1));
  submit(high("h2").restartRequest(1));
  finish();
  EXPECT_EQ(story("l"), "Started 0, Suspended 10, Preempted 20, Started 210, Succeeded 310");
  EXPECT_EQ(story("h2"), "Started 110, Succeeded 210");
}

struct InAReservation : ClusterTest {
  InAReservation() {
    nodes(2, 4);
    reservation("course",
                {.nodes = {"n2"}, .start = moment(100), .end = moment(400), .accounts = {"default"}});
  }
};

TEST_F(InAReservation, AJobRunsOnlyOnItsNodesAndInItsTime) {
  submitMany(4, normal("j").cpus(4).within("course"));
  EXPECT_EQ(why("j1"),
            "BeginTime: It does not start before reservation course begins at 1970-01-01T00:01:40Z.");
  EXPECT_EQ(forecast("j1"), 100);
  at(100);
  EXPECT_EQ(parts("j1"), "n2:4");
  EXPECT_EQ(forecast("j3"), 300);
  EXPECT_EQ(why("j4"), "Resources: Waits for room in reservation course, which may end first.");
  at(301);
  EXPECT_THAT(why("j4"), StartsWith("Reservation: It cannot have its 1m40s before reservation course ends"));
  finish();
  EXPECT_EQ(start("j3"), 300);
  EXPECT_EQ(why("j4"), "Reservation: Reservation course has ended.");
}

TEST_F(InAReservation, TimeMinTakesWhatIsLeftOfIt) {
  submit(normal("j").limit(5000).atLeast(60).within("course"));
  at(100);
  EXPECT_EQ(status("j").timeLimit, secs(300));
}

TEST_F(InAReservation, AJobThatMayNotUseItSaysWhy) {
  account("outsider");
  submit(normal("typo").within("curse"));
  submit(normal("stranger").of("outsider").within("course"));
  submit(normal("wide").nodes(2).within("course"));
  EXPECT_EQ(why("typo"), "Reservation: There is no Reservation named curse.");
  EXPECT_EQ(why("stranger"), "Reservation: Account outsider may not use reservation course.");
  EXPECT_THAT(why("wide"), HasSubstr("within its reservation the cluster has 1 node"));
}

TEST_F(InAReservation, JobsTakeNoMoreThanItsHeadroom) {
  reservation("desk", {.headroom = CpuCount{2}, .accounts = {"default"}});
  submitMany(3, normal("j").within("desk"));
  submit(normal("large").cpus(3).within("desk"));
  EXPECT_THAT(why("large"), HasSubstr("more than it can have in reservation desk"));
  finish();
  EXPECT_EQ(start("j2"), 0);
  EXPECT_EQ(start("j3"), 100);
}

using DependenciesById = ClusterTest;

TEST_F(DependenciesById, AnArraysIdMeansAllOfItAndATasksIdThatTask) {
  nodes(1, 8);
  submit(normal("a").array("10-12", 1));
  submit(normal("all").after(idOf("a")));
  submit(normal("one").after(idOf("a") + 1));
  submit(normal("begun").after(idOf("a") + 1, DependencyCondition::Started));
  submit(normal("never").after(idOf("a") + 1, DependencyCondition::Failed));
  EXPECT_EQ(why("one"), "Dependency: Waits for default/a[11] to succeed.");
  finish();
  EXPECT_EQ(start("all"), 300);
  EXPECT_EQ(start("one"), 200);
  EXPECT_EQ(start("begun"), 100);
  EXPECT_EQ(story("never"), "Failed 200");
}

TEST_F(DependenciesById, AnotherNamespacesJobIsNotSeen) {
  account("other");
  nodes(1, 8);
  submit(normal("theirs").of("other"));
  submit(normal("mine").after(idOf("theirs")));
  finish();
  EXPECT_EQ(why("mine"), "Dependency: Waits for job 1 to succeed; no job in its namespace has that id.");
}

TEST_F(DependenciesById, DeletingTheJobFailsThoseThatWaitForIt) {
  submit(normal("first"));
  submit(normal("second").after(idOf("first")));
  simulation.settle();
  core().remove(idOf("first"));
  EXPECT_EQ(why("second"),
            "DependencyNeverSatisfied: It waited for default/first to succeed, but that job was deleted.");
}

using Accounting = ClusterTest;

TEST_F(Accounting, TheStatusSumsRunningTimeAndWhatPreemptionsThrewAway) {
  nodes(2, 4, 8, 1);
  submit(scavenger("s").nodes(2).cpus(4).gpus(1));
  at(10);
  submit(high("h"));
  at(50);
  restart();
  finish();
  EXPECT_EQ(status("s").resources, (Resources{8, gibi(8).count, 2}));
  EXPECT_EQ(status("s").runSeconds, 110);
  EXPECT_EQ(status("s").lostCpuSeconds, 80);
  EXPECT_EQ(status("h").lostCpuSeconds, std::nullopt);
}

TEST_F(Accounting, TheLogTokenIsCarriedThrough) {
  nodes(1, 1);
  api::Job job = normal("j").object;
  job.status = {.jobId = JobId{7}, .logToken = "secret"};
  core().add(job);
  core().schedule();
  EXPECT_EQ(core().status(JobId{7}).phase, Phase::Running);
  EXPECT_EQ(core().status(JobId{7}).logToken, "secret");
}

TEST_F(ClusterTest, AnExclusiveJobHasAllMemoryUnlessItNamesAnAmount) {
  nodes(2, 32, 128);
  submit(normal("all").exclusive());
  submit(normal("some").exclusive().memory(5));
  submit(normal("later").exclusive().tasks(40));
  EXPECT_EQ(status("all").resources, (Resources{32, 128 * kGibibyte}));
  EXPECT_EQ(status("some").resources, (Resources{32, 5 * kGibibyte}));
  EXPECT_EQ(status("later").phase, api::Phase::Pending);
  EXPECT_EQ(status("later").resources, (Resources{64, 256 * kGibibyte}));
}

TEST_F(ClusterTest, NoNodeGetsMoreTasksThanMaxPerNode) {
  nodes(2, 8);
  submit(normal("filler").cpus(7).on("n2"));
  JobBuilder job = normal("seven").nodes(2).tasks(7);
  job.object.spec.tasks->maxPerNode = 4;
  submit(job);
  at(100);
  EXPECT_EQ(start("seven"), 100);
  EXPECT_THAT(parts("seven"), testing::AnyOf("n1:4 n2:3", "n1:3 n2:4"));
}

TEST_F(ClusterTest, AJobThatNamesAnotherAccountDoesNotStart) {
  nodes(1, 8);
  account("rich");
  JobBuilder job = normal("job");
  job.object.spec.account = "rich";
  submit(job);
  EXPECT_EQ(why("job"),
            "NoAccount: The account rich does not have the namespace default among its members; these do: "
            "default.");
}

TEST_F(ClusterTest, AFrozenJobThatIsCancelledHasItsGracePeriod) {
  nodes(1, 8);
  submit(stateful("frozen").stopsIn(20));
  at(10);
  submit(stateful("frozen").stopsIn(20).suspend());
  at(50);
  submit(stateful("frozen").stopsIn(20).suspend().cancel());
  submit(normal("next").cpus(8));
  finish();
  EXPECT_EQ(status("frozen").completionTime, moment(70));
  EXPECT_EQ(start("next"), 50);
}

}  // namespace
}  // namespace giveway::test
