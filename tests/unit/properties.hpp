// The fixture of the properties, which must hold on any cluster, whatever happens to it. For a longer search:
//   RC_PARAMS="seed=7 max_success=20000" unit_test --gtest_filter='*Properties*'
#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>

#include "tests/unit/random_input.hpp"

namespace giveway::test {

using api::OnPreemption;
using api::Phase;
using scheduler::Decision;
using scheduler::Round;
using Events = std::vector<std::uint32_t>;

inline void require(bool holds, JobId id, const char* rule) {
  if (!holds) throw Violation(fmt::format("j{}: {}", number(id), rule));
}

// How often each rule was put to the test, and how often a case was let off. A rule that is seldom checked
// fails.
class Coverage {
 public:
  // Returns whether the case is to be checked.
  bool applies(const std::string& rule, bool isExempt) {
    ++(isExempt ? counts_[rule].exempt : counts_[rule].checked);
    return !isExempt;
  }

  void expectAtLeast(const std::string& rule, int cases, double share) {
    const auto [checked, exempt] = counts_[rule];
    fmt::print("{}: {} checked, {} exempt\n", rule, checked, exempt);
    EXPECT_GE(checked, cases) << rule;
    EXPECT_GE(checked, share * (checked + exempt)) << rule;
  }

 private:
  struct Count {
    int checked = 0;
    int exempt = 0;
  };
  std::map<std::string, Count> counts_;
};

template <class What>
bool is(const Decision& decision) {
  return std::holds_alternative<What>(decision.what);
}

class Properties : public testing::TestWithParam<RandomInput::Nodes> {
 protected:
  Coverage coverage;

  static void forAnyInput(const std::function<void(RandomInput&, const Events&, std::uint32_t)>& property) {
    setenv("RC_PARAMS", "seed=1 max_success=200", 0);
    const auto anySeed =
        rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint32_t>()));
    EXPECT_TRUE(rc::check([&] {
      const std::uint32_t seed = *anySeed;
      const Events events = *rc::gen::container<Events>(anySeed);
      RandomInput input(seed, GetParam());
      try {
        property(input, events, seed);
      } catch (const std::exception& error) {
        const std::string& log = input.world.log;
        RC_FAIL(
            (log.size() < 16'000 ? log : log.substr(0, 14'000) + "\n...\n" + log.substr(log.size() - 2000)) +
            fmt::format("{} VIOLATED: {}", seconds(input.world.now().time_since_epoch()), error.what()));
      }
    }));
  }

  // `watch` sets up checks on the world, which then plays to its end.
  static void throughout(const std::function<void(World&)>& watch) {
    forAnyInput([&](RandomInput& input, const Events& events, std::uint32_t /*seed*/) {
      watch(input.world);
      input.play(events);
      input.world.runUntil(kNever);
      input.releaseEverything();
    });
  }
};

}  // namespace giveway::test
