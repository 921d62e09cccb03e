// When a node may thaw a victim without asking.
#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

struct HandingBack : ClusterTest {
  HandingBack() {
    nodes(1, 4);
    submit(stateful("victim").cpus(4).limit(1000));
    at(10);
  }

  std::optional<scheduler::TaskKey> thawsAfter() {
    at(20);
    EXPECT_EQ(status("victim").phase, api::Phase::Suspended);
    return core().thawsAfter({idOf("victim"), 0});
  }
};

TEST_F(HandingBack, APreemptorWhoseRoomIsEnoughHandsItBack) {
  submit(high("h").cpus(4));
  EXPECT_EQ(thawsAfter(), (scheduler::TaskKey{idOf("h"), 0}));
}

TEST_F(HandingBack, NotIfTheVictimAlsoNeedsRoomThatOthersMayBeGiven) {
  submit(high("h").cpus(2));
  EXPECT_EQ(thawsAfter(), std::nullopt);
}

TEST_F(HandingBack, NotWhileAHigherTierWaits) {
  submit(high("h").cpus(4));
  submit(high("next").cpus(4));
  EXPECT_EQ(thawsAfter(), std::nullopt);
}

}  // namespace
}  // namespace giveway::test
