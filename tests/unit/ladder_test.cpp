// Freezing at what is used, swapping out, the fallback, and parked jobs.
#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

struct Ladder : ClusterTest {
  void nodeWithSwap(int swap, int rate = 0) {
    addNode({.capacity = {32, gibi(128).count, 0, {}, gibi(swap).count}}, gibi(rate));
  }

  static JobBuilder large(int used) { return stateful("s").cpus(32).memory(120).uses(used).limit(1000); }
  static JobBuilder urgent(int memory = 100) { return high("h").cpus(32).memory(memory); }

  void play(const JobBuilder& victim, const JobBuilder& preemptor = urgent()) {
    submit(victim);
    at(10);
    submit(preemptor);
  }

  void allowRequeues() {
    tier("stateful", [](auto& spec) { spec.fallback = api::Fallback::Requeue; });
  }

  // In Gi.
  double swapped() {
    return static_cast<double>(simulation.history().memory.back().figures.swapped.count) / kGibibyte;
  }
};

TEST_F(Ladder, AJobIsFrozenAtWhatItUses) {
  nodes(1, 32);
  play(large(20));
  EXPECT_EQ(status("s").tasks.at(0).parts.at(0).kept, gibi(20));
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, Resumed 110, Succeeded 1100");
  EXPECT_EQ(story("h"), "Started 10, Succeeded 110");
}

TEST_F(Ladder, OneThatUsesTooMuchIsNotFrozenAndTheMessageSaysWhatWouldHelp) {
  nodes(1, 32);
  play(large(110));
  EXPECT_THAT(why("h"), testing::AllOf(HasSubstr("default/s"), HasSubstr("110Gi"), HasSubstr("--swap"),
                                       HasSubstr("checkpoint"), HasSubstr("fallback")));
  finish();
  EXPECT_EQ(story("s"), "Started 0, Succeeded 1000");
  EXPECT_EQ(start("h"), 1000);
}

TEST_F(Ladder, OnlyWhatThePreemptorLacksGoesToSwap) {
  nodeWithSwap(256, 2);
  play(large(110));
  EXPECT_EQ(forecast("h"), 51);
  at(60);
  EXPECT_EQ(swapped(), 82);
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, SwappedOut 51, Resumed 151, Succeeded 1141");
  EXPECT_EQ(story("h"), "Started 51, Succeeded 151");
  EXPECT_EQ(status("s").preemptions, 1);
}

TEST_F(Ladder, ASwapIsCalledOffWhenItsPreemptorGoes) {
  nodeWithSwap(256, 1);
  play(large(110));
  at(20);
  submit(urgent().cancel());
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, Resumed 20, Succeeded 1010");
}

TEST_F(Ladder, SwapNeedHoldOnlyWhatIsLacking) {
  nodeWithSwap(82);
  play(large(110));
  EXPECT_EQ(start("h"), 10);
}

TEST_F(Ladder, NothingIsFrozenIfSwapIsTooSmall) {
  nodeWithSwap(81);
  play(large(110));
  finish();
  EXPECT_EQ(story("s"), "Started 0, Succeeded 1000");
}

TEST_F(Ladder, ANewOperatorGoesOnWithASwap) {
  nodeWithSwap(256, 2);
  play(large(110));
  at(30);
  restart();
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, SwappedOut 51, Resumed 151, Succeeded 1141");
}

TEST_F(Ladder, AFrozenJobGoesFurtherDownForALaterPreemptor) {
  nodeWithSwap(256);
  play(large(60), high("h").cpus(16).memory(60));
  at(20);
  submit(high("second").cpus(16).memory(50));
  EXPECT_EQ(start("second"), 20);
  EXPECT_EQ(swapped(), 42);
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, SwappedOut 20, Resumed 120, Succeeded 1110");
}

TEST_F(Ladder, TheFallbackRequeues) {
  nodes(1, 32);
  allowRequeues();
  play(large(110));
  EXPECT_THAT(why("s"), HasSubstr("fallback"));
  finish();
  EXPECT_EQ(story("s"), "Started 0, Preempted 10, Started 110, Succeeded 1110");
  EXPECT_EQ(start("h"), 10);
}

TEST_F(Ladder, TheFallbackSparesAJobThatMayNotRunAgain) {
  nodes(1, 32);
  allowRequeues();
  play(large(110).requeue(false));
  EXPECT_EQ(forecast("h"), 1000);
}

TEST_F(Ladder, AFreezeComesBeforeASwapBeforeADumpBeforeLostWork) {
  allowRequeues();
  nodes(2, 32);
  nodeWithSwap(256);
  nodes(1, 32);
  const std::vector<JobBuilder> rungs{large(110), large(110).checkpoint(), large(110).checkpoint(),
                                      large(20).checkpoint()};
  for (std::size_t node = 0; node < rungs.size(); ++node) {
    JobBuilder job = rungs[node];
    job.object.metadata.name = fmt::format("s{}", node + 1);
    submit(job.on(fmt::format("n{}", node + 1)));
  }
  for (const int second : {10, 20, 30, 40}) {
    at(second);
    submit(high(fmt::format("h{}", second)).cpus(32).memory(100));
  }
  EXPECT_EQ(story("s4"), "Started 0, Suspended 10");
  EXPECT_EQ(story("s3"), "Started 0, Suspended 20, SwappedOut 20");
  EXPECT_EQ(story("s2"), "Started 0, Suspended 30, Checkpointed 30");
  EXPECT_EQ(story("s1"), "Started 0, Preempted 40");
}

TEST_F(Ladder, EachVictimGoesOnlyAsFarAsIsNeeded) {
  nodes(1, 32);
  allowRequeues();
  submit(stateful("small").cpus(16).memory(20).uses(10).limit(1000));
  play(stateful("s").cpus(16).memory(100).limit(1000));
  EXPECT_EQ(story("small"), "Started 0, Suspended 10");
  EXPECT_EQ(story("s"), "Started 0, Preempted 10");
}

TEST_F(Ladder, AVictimOfSeveralNodesIsFrozenOnAllAndSwapsOnlyWhereItIsInTheWay) {
  nodeWithSwap(256);
  nodeWithSwap(256);
  play(large(110).nodes(2));
  const api::TaskRecord record = status("s").tasks.at(0);
  EXPECT_EQ(record.phase, api::Phase::Suspended);
  EXPECT_EQ(record.parts.at(0).swapped, gibi(82));
  EXPECT_EQ(record.parts.at(1).swapped, Bytes{});
}

TEST_F(Ladder, NobodyOfItsTierTakesTheMemoryThatAFrozenJobNeedsBack) {
  nodes(1, 32);
  play(large(20).cpus(24), high("h").cpus(16).memory(90));
  at(20);
  submit(stateful("long").memory(16).limit(500));
  submit(stateful("brief").memory(16).limit(80));
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, Resumed 110, Succeeded 1100");
  EXPECT_EQ(start("brief"), 20);
  EXPECT_EQ(start("long"), 1100);
}

TEST_F(Ladder, TwoFrozenJobsThatNeedEachOthersMemoryThawInTurn) {
  nodes(1, 32);
  play(large(20), high("h").cpus(16).memory(10).limit(500));
  submit(stateful("second").cpus(16).memory(90).uses(30).limit(400));
  at(20);
  submit(high("later").cpus(16).memory(10).limit(600));
  finish();
  EXPECT_EQ(story("second"), "Started 10, Suspended 20, Resumed 510, Succeeded 900");
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, Resumed 900, Succeeded 1890");
}

TEST_F(Ladder, AForecastSaysWhatWouldBecomeOfTheVictimsMemory) {
  nodeWithSwap(256, 2);
  play(large(110), urgent().hold());
  EXPECT_EQ(status("h").forecast.value().victimsMemory,
            (api::VictimsMemory{.kept = gibi(28), .swapped = gibi(82)}));
}

TEST_F(Ladder, AReportOfMemoryChangesNoStatus) {
  nodes(1, 32);
  play(large(110));
  status("h");
  core().measure({idOf("s")}, 0, {.used = gibi(100), .kept = gibi(100)});
  EXPECT_THAT(core().schedule().changed, testing::IsEmpty());
  EXPECT_THAT(core().refreshForecasts(), testing::IsEmpty());
}

TEST_F(Ladder, AParkedJobGoesToSwapForAnyTier) {
  nodeWithSwap(256);
  JobBuilder parked = normal("parked").cpus(32).memory(120).limit(1000);
  submit(parked);
  at(10);
  submit(parked.suspend());
  submit(scavenger("low").cpus(32).memory(100).limit(500));
  at(100);
  submit(parked.suspend(false));
  finish();
  EXPECT_EQ(story("parked"), "Started 0, Suspended 10, SwappedOut 10, Resumed 100, Succeeded 1090");
  EXPECT_THAT(story("low"), StartsWith("Started 10, Preempted 100"));
  EXPECT_EQ(status("parked").preemptions, 0);
}

TEST_F(Ladder, MaxParkedWarnsAndThenFreesTheGpu) {
  nodes(1, 32, 128, 1);
  tier("stateful", [](auto& spec) { spec.maxParked = secs(3600); });
  std::vector<double> warnings;
  simulation.afterEachRound([&](const scheduler::Round& round) {
    for (const scheduler::Decision& decision : round.decisions) {
      if (std::holds_alternative<scheduler::Warned>(decision.what))
        warnings.push_back(seconds(core().now().time_since_epoch()));
    }
  });
  submit(stateful("s").gpus(1).limit(600).needs(1000));
  submit(stateful("next").gpus(1));
  at(700);
  EXPECT_THAT(why("s"), HasSubstr("it is ended at 1970-01-01T01:10:00Z"));
  EXPECT_EQ(forecast("next"), 4230);
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 600, Failed 4200");
  EXPECT_EQ(status("s").reason, "ParkedTooLong");
  EXPECT_EQ(start("next"), 4200);
  EXPECT_THAT(warnings, ElementsAre(600, 2400, 3840));
}

TEST_F(Ladder, MaxParkedCountsThroughARestartAndNotWhileAJobIsOnlyPreempted) {
  nodes(1, 32);
  tier("stateful", [](auto& spec) { spec.maxParked = secs(50); });
  play(large(20));
  at(200);
  submit(large(20).suspend());
  at(230);
  restart();
  finish();
  EXPECT_EQ(story("s"), "Started 0, Suspended 10, Resumed 110, Suspended 200, Failed 250");
}

}  // namespace
}  // namespace giveway::test
