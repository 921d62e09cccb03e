// GIVEWAY_SEEDS=FIRST-LAST chooses the seeds. With a single one, its story is printed.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "api/indices.hpp"
#include "log/log.hpp"
#include "tests/faults/storm.hpp"

namespace giveway::faults {
namespace {

struct SimulatedFaults : testing::Test {
  static void SetUpTestSuite() { log::start("error"); }
};

// Over the usual seeds, each of `expected` must have happened.
void expectNoViolation(const char* usualSeeds, const Weather& weather,
                       const std::vector<std::string>& expected = {}) {
  const char* chosen = std::getenv("GIVEWAY_SEEDS");
  const std::vector<int> seeds = api::parseIndices(chosen != nullptr ? chosen : usualSeeds);
  std::map<std::string, int> rungs;
  for (const int seed : seeds) {
    const Aftermath aftermath = runStorm(seed, weather);
    EXPECT_EQ(aftermath.violation, "") << "replay it with GIVEWAY_SEEDS=" << seed;
    for (const auto& [rung, count] : aftermath.rungs) rungs[rung] += count;
    if (seeds.size() > 1) continue;
    for (const std::string& line : aftermath.story) std::cout << line << '\n';
  }
  if (chosen != nullptr) return;
  for (const std::string& rung : expected) {
    std::cout << rung << ": " << rungs[rung] << '\n';
    EXPECT_GT(rungs[rung], 0) << rung;
  }
}

TEST_F(SimulatedFaults, NoJobIsLostOrRunsTwice) {
  expectNoViolation("1-300", {},
                    {"swap", "full swap", "dump", "full store", "restore", "lost dump", "failed prolog",
                     "failed epilog", "unasked thaw", "wind-up"});
}

TEST_F(SimulatedFaults, NothingRunsAgainAfterARestoreOfEtcd) {
  expectNoViolation("1-200", {.isRestored = true});
}

TEST_F(SimulatedFaults, PodsGetTheirRoomAndPlaceholdersComeTrue) {
  expectNoViolation("1-100", {.hasPods = true}, {"jobs beside pods", "drain that waits"});
}

TEST_F(SimulatedFaults, ASeedReplaysExactly) {
  for (std::uint32_t seed = 1; seed <= 10; ++seed) EXPECT_EQ(runStorm(seed).story, runStorm(seed).story);
  EXPECT_NE(runStorm(1).story, runStorm(2).story);
}

TEST_F(SimulatedFaults, ActingBeforeRecordingIsCaught) {
  std::string violation;
  for (std::uint32_t seed = 1; seed <= 300 && !violation.ends_with("started in two places"); ++seed)
    violation = runStorm(seed, {.recordsFirst = false}).violation;
  EXPECT_THAT(violation, testing::EndsWith("started in two places"));
}

}  // namespace
}  // namespace giveway::faults
