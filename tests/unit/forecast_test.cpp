// A forecast counts all that is ahead, on the nodes that are in service.
#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

struct LongQueue : ClusterTest {
  double hoursUntil(const std::string& name) { return forecast(name) / 3600; }
  void fill(JobBuilder array) {
    nodes(4, 8);
    submit(array.cpus(8).limit(3600).array("1-380"));
    at(1);
  }
};

TEST_F(LongQueue, TheTasksOfAnArrayThatAreNotYetQueuedCount) {
  fill(normal("sweep"));
  submit(normal("next").cpus(8).limit(3600));
  submit(normal("held").cpus(8).limit(3600).hold());
  submit(scavenger("lower").cpus(8).limit(3600));
  for (const char* name : {"next", "held", "lower"}) EXPECT_NEAR(hoursUntil(name), 95, 1) << name;
  finish();
  EXPECT_EQ(start("next"), 95 * 3600);
}

TEST_F(LongQueue, NodesThatAreDrainedOrDeletedDoNotCount) {
  fill(normal("sweep"));
  submit(normal("next").cpus(8).limit(3600));
  submit(normal("held").cpus(8).limit(3600).hold());
  node("n1", {.drain = true});
  EXPECT_NEAR(hoursUntil("next"), 1 + 376.0 / 3, 1.5);
  core().removeNode("n2");
  node("n1", {.drain = true});
  for (const char* name : {"next", "held"}) EXPECT_NEAR(hoursUntil(name), 1 + 376.0 / 2, 1.5) << name;
}

TEST_F(LongQueue, ABacklogOnOtherNodesDoesNotCount) {
  fill(normal("sweep").on("n1"));
  submitMany(3, normal("first").cpus(8).limit(7200));
  at(2);
  submit(normal("next").cpus(8).limit(3600));
  EXPECT_NEAR(hoursUntil("next"), 2, 0.01);
}

}  // namespace
}  // namespace giveway::test
