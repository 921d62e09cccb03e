// Nobody gives way without need.
#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

using Restraint = ClusterTest;

TEST_F(Restraint, OnlyScavengersGiveWayHoweverManyCandidatesThereAre) {
  nodes(2, 16);
  submitMany(12, scavenger("a").on("n1").limit(1000));
  submitMany(4, scavenger("b").on("n2").limit(1000));
  at(1);
  submitMany(4, stateful("c").on("n1").limit(1000));
  submitMany(12, stateful("d").on("n2").limit(1000));
  at(10);
  submit(high("h").tasks(16).including({"n1", "n2"}));
  EXPECT_EQ(parts("h"), "n1:12 n2:4");
  EXPECT_THAT(victims(),
              testing::AllOf(testing::SizeIs(16), testing::Each(testing::MatchesRegex("[ab][0-9]+"))));
}

TEST_F(Restraint, NobodyIsEvictedForRoomThatComesSoonerAnyway) {
  nodes(2, 8);
  submit(normal("ending").cpus(8).limit(36'005));
  submit(scavenger("long").cpus(8).limit(40'000).stopsIn(30));
  at(36'000);
  submit(high("h").cpus(8));
  EXPECT_EQ(forecast("h"), 36'005);
  finish();
  EXPECT_EQ(start("h"), 36'005);
  EXPECT_THAT(victims(), ElementsAre());
}

TEST_F(Restraint, AWideJobEvictsOnlyForTheNodesThatDoNotComeFree) {
  nodes(3, 8);
  submit(normal("ending").cpus(8).limit(1005));
  submitMany(2, scavenger("long").cpus(8).limit(4000).stopsIn(30));
  at(1000);
  submit(high("h").nodes(2).cpus(8));
  finish();
  EXPECT_EQ(start("h"), 1030);
  EXPECT_EQ(victims().size(), 1);
}

TEST_F(Restraint, RoomThatComesAfterTheGracePeriodIsNotWaitedFor) {
  nodes(2, 8);
  submit(normal("ending").cpus(8).limit(1031));
  submit(scavenger("long").cpus(8).limit(4000));
  at(1000);
  submit(high("h").cpus(8));
  EXPECT_EQ(start("h"), 1000);
}

TEST_F(Restraint, AJobDisplacesNobodyUnlessItsBudgetCoversItsFirstHour) {
  nodes(1, 8);
  account("poor", {.budget = api::Budget{secs(8)}});
  submit(scavenger("s").cpus(8).limit(5000));
  at(10);
  submit(high("h").of("poor").cpus(8).limit(7200));
  EXPECT_EQ(
      why("h"),
      "Resources: It preempts nobody, because account poor has too little budget left for its first 1h.");
  account("poor", {.budget = api::Budget{secs(std::int64_t{8} * 3599)}});
  EXPECT_EQ(start("h"), -1);
  at(20);
  account("poor", {.budget = api::Budget{secs(std::int64_t{8} * 3600)}});
  EXPECT_EQ(start("h"), 20);
}

TEST_F(Restraint, ABudgetThatCoversOneShortJobDisplacesForOneOnly) {
  nodes(2, 8);
  account("poor", {.budget = api::Budget{secs(1000)}});
  submitMany(2, scavenger("s").cpus(8).limit(5000));
  at(10);
  submitMany(2, high("h").of("poor").cpus(8).limit(100));
  EXPECT_EQ(std::pair(start("h1"), start("h2")), std::pair(10.0, -1.0));
  EXPECT_EQ(victims().size(), 1);
}

}  // namespace
}  // namespace giveway::test
