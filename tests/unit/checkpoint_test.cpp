// Jobs that are dumped in place of losing their work.
#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

constexpr int kOneDay = 86'400;

struct Checkpoints : ClusterTest {
  void nodeWithStore(const std::string& id, int size = 1000, const std::string& processor = "") {
    addNode({.capacity = {32, gibi(128).count}, .checkpoints = api::DumpStore{id, gibi(size), processor}},
            gibi(10));
  }

  static JobBuilder saver(const std::string& tier = "scavenger") {
    return inTier(tier, "s").cpus(32).memory(120).uses(100).limit(1000).checkpoint();
  }

  void preempt(const JobBuilder& victim) {
    submit(victim);
    at(10);
    submit(high("h").cpus(32).memory(100).on("n1"));
  }
};

TEST_F(Checkpoints, ADumpTakesThePlaceOfARequeue) {
  nodeWithStore("shared");
  preempt(saver().requeue(false));
  at(30);
  EXPECT_THAT(why("s"), HasSubstr("goes on from its dump of 100Gi"));
  restart();
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, Checkpointed 20, Resumed 120, Succeeded 1110");
  EXPECT_EQ(start("h"), 20);
  EXPECT_EQ(status("s").attempt, 1);
  EXPECT_EQ(status("s").lostCpuSeconds.value_or(0), 0);
  EXPECT_EQ(status("s").runSeconds, 1000);
}

TEST_F(Checkpoints, ItComesBackOnlyOnANodeThatSeesTheDumpAndHasItsProcessor) {
  nodeWithStore("shared");
  preempt(saver());
  nodeWithStore("local");
  nodeWithStore("shared", 1000, "older");
  at(50);
  nodeWithStore("shared");
  EXPECT_EQ(parts("s"), "n4:32");
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, Checkpointed 20, Resumed 50");
}

TEST_F(Checkpoints, AJobThatTheStoreCannotHoldGivesWayAsItsTierSays) {
  nodeWithStore("small", 99);
  preempt(saver());
  EXPECT_EQ(story("s"), "Started 0, Preempted 10");
}

TEST_F(Checkpoints, AfterAFailedDumpAFrozenJobThawsAndIsNotTriedAgain) {
  nodeWithStore("shared");
  preempt(saver("stateful").limit(9000));
  at(15);
  core().failDump({idOf("s")}, "it has a network connection");
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, Resumed 15, Succeeded 9005");
}

TEST_F(Checkpoints, ATwoMonthJobPausesForItsBudgetAndGoesOnAWeekLater) {
  nodeWithStore("shared");
  account("lab", {.budget = api::Budget{secs(std::int64_t{kOneDay} * 32 * 30)}});
  submit(saver("normal").of("lab").limit(60 * kOneDay));
  at(kOneDay);
  submit(normal("other").exclusive().limit(5 * kOneDay));
  at(std::int64_t{kOneDay} * 37);
  EXPECT_THAT(why("s"), StartsWith("BudgetExhausted"));
  account("lab", {.budget = api::Budget{secs(std::int64_t{kOneDay} * 32 * 61)}});
  finish();
  EXPECT_EQ(story("s"), fmt::format("Started 0, Suspended {}, Checkpointed {}, Resumed {}, Succeeded {}",
                                    30 * kOneDay, 30 * kOneDay + 10, 37 * kOneDay, 67 * kOneDay));
  EXPECT_EQ(start("other"), 30 * kOneDay + 10);
}

TEST_F(Checkpoints, MaintenanceDumpsInTime) {
  nodeWithStore("shared");
  submit(saver("normal"));
  at(10);
  reservation("cooling", {.nodes = {"n1"}, .start = moment(500), .end = moment(600)});
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 460, Checkpointed 470, Resumed 600, Succeeded 1140");
}

TEST_F(Checkpoints, AJobThatNeverGivesWayRunsOnIfItsDumpForMaintenanceFails) {
  nodeWithStore("shared");
  submit(saver("high"));
  at(10);
  reservation("cooling", {.nodes = {"n1"}, .start = moment(500), .end = moment(5000)});
  at(465);
  core().failDump({idOf("s")}, "it has a network connection");
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 460, Resumed 465, Succeeded 1005");
}

TEST_F(Checkpoints, ADrainDumpsThoseThatAllowItAndLetsTheOthersRun) {
  nodeWithStore("local");
  submit(saver("normal").cpus(16));
  submit(normal("plain").limit(1000));
  at(10);
  node("n1", {.drain = true, .checkpoint = true});
  nodeWithStore("other");
  at(100);
  EXPECT_THAT(why("s"), HasSubstr("No node in service sees its dump"));
  node("n1", {});
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, Checkpointed 20, Resumed 100, Succeeded 1090");
  EXPECT_EQ(story("plain"), "Started 0, Succeeded 1000");
}

TEST_F(Checkpoints, OneThatIsDumpedAtItsLimitWaitsForThatToBeRaised) {
  nodeWithStore("shared");
  submit(saver("stateful").limit(100).needs(300));
  at(150);
  submit(scavenger("low").exclusive().limit(50));
  at(400);
  EXPECT_THAT(why("s"), StartsWith("TimeLimit"));
  submit(saver("stateful").limit(500));
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 100, Checkpointed 160, Resumed 400, Succeeded 600");
}

TEST_F(Checkpoints, ARestartRequestStartsADumpedJobOver) {
  nodeWithStore("shared");
  preempt(saver());
  at(50);
  submit(saver().restartRequest(1));
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, Checkpointed 20, Started 120, Succeeded 1120");
}

TEST_F(Checkpoints, AJobWhoseStoreHasGoneFailsIfItMayNotRunAgain) {
  nodeWithStore("local");
  preempt(saver().requeue(false));
  at(200);
  node("n1", {.drain = true, .checkpoint = true});
  at(300);
  core().removeNode("n1");
  nodeWithStore("other");
  at(300 + 3 * kOneDay - 1);
  EXPECT_THAT(why("s"), HasSubstr("No node in service sees its dump"));
  at(300 + 3 * kOneDay);
  EXPECT_THAT(why("s"), StartsWith("DumpLost"));
  EXPECT_EQ(status("s").phase, api::Phase::Failed);
}

TEST_F(Checkpoints, AStoreThatComesBackCostsNoWork) {
  nodeWithStore("local");
  submit(saver());
  at(10);
  node("n1", {.drain = true, .checkpoint = true});
  at(300);
  core().removeNode("n1");
  nodeWithStore("other");
  at(kOneDay);
  nodeWithStore("local");
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, Checkpointed 20, Resumed 86400, Succeeded 87390");
}

TEST_F(Checkpoints, AJobThatHadAWholeNodeDoesNotComeBackOnASmallerOne) {
  nodeWithStore("shared");
  submit(scavenger("s").exclusive().uses(100).limit(1000).checkpoint());
  at(10);
  node("n1", {.drain = true, .checkpoint = true});
  addNode({.capacity = {32, gibi(16).count}, .checkpoints = api::DumpStore{"shared", gibi(1000)}});
  at(100);
  addNode({.capacity = {32, gibi(127).count}, .checkpoints = api::DumpStore{"shared", gibi(1000)}});
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, Checkpointed 20, Resumed 100");
}

TEST_F(Checkpoints, ADumpedJobGoesOnInTheGapThatItWasGiven) {
  nodeWithStore("shared");
  reservation("cooling", {.nodes = {"n1"}, .start = moment(3000), .end = moment(80'000)});
  preempt(saver().limit(10'000).atLeast(1000).needs(500));
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, Checkpointed 20, Resumed 120, Succeeded 610");
}

}  // namespace
}  // namespace giveway::test
