// Singletons, cycles, and chains of the greatest length that an account may have.
#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

using api::DependencyCondition;
using Singleton = ClusterTest;
using Cycles = ClusterTest;

std::string link(int number) { return "j" + std::to_string(number); }

TEST_F(Singleton, JobsThatComeTogetherRunOneAtATime) {
  nodes(1, 8);
  submitMany(3, normal("x").named("x").singleton());
  at(150);
  restart();
  EXPECT_EQ(why("x3"), "Dependency: Waits for the earlier jobs of the same name to end.");
  finish();
  EXPECT_THAT((std::vector{start("x1"), start("x2"), start("x3")}), ElementsAre(0, 100, 200));
}

TEST_F(Singleton, OnlyEarlierJobsOfItsNameAndNamespaceCount) {
  nodes(1, 8);
  account("other");
  submit(normal("plain").named("x").hold());
  submit(normal("second").named("x").singleton());
  submit(normal("elsewhere").named("x").singleton().of("other"));
  submit(normal("unlike").named("y").singleton());
  at(30);
  submit(normal("plain").named("x").hold().cancel());
  finish();
  EXPECT_THAT((std::vector{start("second"), start("elsewhere"), start("unlike")}), ElementsAre(30, 0, 0));
}

TEST_F(Cycles, OnlyTheirMembersAreNamedAndOnlyWhileTheyLast) {
  nodes(1, 8);
  submit(normal("outside").after("a", DependencyCondition::Finished));
  submit(normal("a").after("b", DependencyCondition::Finished));
  submit(normal("b").after("c", DependencyCondition::Finished));
  submit(normal("self").after("self"));
  at(1);
  submit(normal("c").after("a").after("self"));
  EXPECT_THAT(why("a"), HasSubstr("none can start: a -> b -> c -> a."));
  EXPECT_THAT(why("self"), HasSubstr("none can start: self -> self."));
  EXPECT_THAT(why("outside"), StartsWith("Dependency: "));
  at(10);
  submit(normal("c").after("a").after("self").cancel());
  EXPECT_EQ(why("a"), "Dependency: Waits for default/b to finish.");
  finish();
  EXPECT_EQ(start("outside"), 210);
}

TEST_F(Cycles, ARingIsFoundInWhateverOrderItsJobsCome) {
  constexpr int kJobs = 50;
  nodes(1, 8);
  for (int count = 0; count < kJobs; ++count) {
    at(count);
    const int number = count * 7 % kJobs;
    submit(normal(link(number)).after(link((number + 1) % kJobs)));
    EXPECT_EQ(status(link(0)).reason, count + 1 < kJobs ? "Dependency" : "DependencyCycle");
  }
  for (int number = 0; number < kJobs; ++number) EXPECT_EQ(status(link(number)).reason, "DependencyCycle");
  EXPECT_THAT(why(link(0)), testing::EndsWith("j9 -> j10 -> ...."));
}

// Pairs come the wrong way round, so that every second job is awaited before it exists.
TEST_F(ClusterTest, ANodeThatFlapsChangesNothingForALongChain) {
  constexpr int kJobs = 100'000;
  nodes(1, 1);
  submit(normal(link(0)).hold());
  for (int count = 1; count <= kJobs; ++count) {
    const int number = count % 2 == 1 ? count + 1 : count - 1;
    submit(normal(link(number)).after(link(number - 1)));
  }
  at(1);
  std::size_t changed = 0;
  simulation.afterEachRound([&](const scheduler::Round& round) { changed += round.changed.size(); });
  for (const bool drain : {true, false}) {
    node("n1", {.drain = drain});
    EXPECT_EQ(why(link(kJobs)), "Dependency: Waits for default/j99999 to succeed.");
  }
  EXPECT_EQ(changed, 2U);  // the held job's reason, each time
  submit(normal(link(0)));
  finish();
  EXPECT_EQ(start(link(kJobs)), 1 + 100.0 * kJobs);
}

}  // namespace
}  // namespace giveway::test
