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

constexpr const char* kUsualSeeds = "1-300";

struct SimulatedFaults : testing::Test {
  static void SetUpTestSuite() { log::start("error"); }
};

TEST_F(SimulatedFaults, NoJobIsLostOrRunsTwice) {
  const char* chosen = std::getenv("GIVEWAY_SEEDS");
  const std::vector<int> seeds = api::parseIndices(chosen != nullptr ? chosen : kUsualSeeds);
  std::map<std::string, int> rungs;
  for (const int seed : seeds) {
    const Aftermath aftermath = runStorm(seed);
    EXPECT_EQ(aftermath.violation, "") << "replay it with GIVEWAY_SEEDS=" << seed;
    for (const auto& [rung, count] : aftermath.rungs) rungs[rung] += count;
    if (seeds.size() > 1) continue;
    for (const std::string& line : aftermath.story) std::cout << line << '\n';
  }
  if (chosen != nullptr) return;
  for (const char* rung : {"swap", "full swap", "dump", "full store", "restore", "lost dump", "failed prolog",
                           "failed epilog"}) {
    std::cout << rung << ": " << rungs[rung] << '\n';
    EXPECT_GT(rungs[rung], 0) << rung;
  }
}

TEST_F(SimulatedFaults, NothingRunsAgainAfterARestoreOfEtcd) {
  const char* chosen = std::getenv("GIVEWAY_SEEDS");
  const std::vector<int> seeds = api::parseIndices(chosen != nullptr ? chosen : "1-200");
  for (const int seed : seeds) {
    const Aftermath aftermath = runStorm(seed, true, true);
    EXPECT_EQ(aftermath.violation, "") << "replay it with GIVEWAY_SEEDS=" << seed;
    if (seeds.size() > 1) continue;
    for (const std::string& line : aftermath.story) std::cout << line << '\n';
  }
}

TEST_F(SimulatedFaults, ASeedReplaysExactly) {
  for (std::uint32_t seed = 1; seed <= 10; ++seed) EXPECT_EQ(runStorm(seed).story, runStorm(seed).story);
  EXPECT_NE(runStorm(1).story, runStorm(2).story);
}

TEST_F(SimulatedFaults, ActingBeforeRecordingIsCaught) {
  std::string violation;
  for (std::uint32_t seed = 1; seed <= 300 && !violation.ends_with("started in two places"); ++seed)
    violation = runStorm(seed, false).violation;
  EXPECT_THAT(violation, testing::EndsWith("started in two places"));
}

}  // namespace
}  // namespace giveway::faults
