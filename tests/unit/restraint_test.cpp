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

}  // namespace
}  // namespace giveway::test
