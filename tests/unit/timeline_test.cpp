#include "operator/scheduler/model/timeline.hpp"

#include <gtest/gtest.h>

#include "tests/unit/builders.hpp"

namespace giveway::test {
namespace {

using scheduler::kUnderWay;
using Timeline = scheduler::Timeline<char>;

// Looks for a moment at which each of two lanes uses no more than so many CPUs.
struct QuietMoment {
  const Timeline& timeline;
  std::int64_t mostCpus;
  std::array<std::int64_t, 2> used{};

  std::size_t size() const { return used.size(); }
  static std::size_t lane(std::size_t site) { return site; }
  static void moments(const Timeline::Span& /*span*/, const auto& /*note*/) {}
  void measure(std::size_t site, Time at) {
    used.at(site) = 0;
    for (const Timeline::Span& span : timeline.spans(site))
      used.at(site) += timeline.covers(span, at) ? span.amount.cpus : 0;
  }
  bool promising() const { return std::ranges::max(used) <= mostCpus; }
  std::optional<Time> attempt(Time at) {
    for (std::size_t site = 0; site < size(); ++site) measure(site, at);
    return promising() ? std::optional(at) : std::nullopt;
  }
};

struct Timelines : testing::Test {
  Timelines() {
    timeline.addLane();
    timeline.addLane();
  }
  std::optional<Time> quietAt(std::int64_t mostCpus) const {
    QuietMoment search{timeline, mostCpus};
    return timeline.earliestFit(timeline.now(), search);
  }
  Timeline timeline;
};

TEST_F(Timelines, OnlySpansUnderWayCountAsHeld) {
  timeline.add(0, {kUnderWay, moment(10), {2, 5, 1}, 'a'});
  timeline.add(0, {moment(10), moment(20), {4, 0, 0}, 'b'});
  EXPECT_EQ(timeline.underWay(0), (Resources{2, 5, 1}));
  timeline.remove(0, [](char tag) { return tag == 'a'; });
  EXPECT_EQ(timeline.underWay(0), Resources{});
  EXPECT_EQ(timeline.spans(0).size(), 1);
}

TEST_F(Timelines, TheEarliestFitSuitsAllLanesAtOnce) {
  timeline.add(0, {kUnderWay, moment(10), {4}, 'a'});
  timeline.add(1, {moment(5), moment(30), {2}, 'b'});
  EXPECT_EQ(quietAt(4), moment(0));
  EXPECT_EQ(quietAt(2), moment(10));
  EXPECT_EQ(quietAt(1), moment(30));
}

TEST_F(Timelines, NothingFitsBehindASpanWithNoEnd) {
  timeline.add(1, {kUnderWay, kNever, {1}, 'a'});
  EXPECT_EQ(quietAt(0), std::nullopt);
}

TEST_F(Timelines, AnOverdueSpanStillHoldsItsRoom) {
  timeline.add(0, {kUnderWay, moment(10), {1}, 'a'});
  timeline.advanceTo(moment(13));
  EXPECT_EQ(quietAt(0), moment(16));
}

}  // namespace
}  // namespace giveway::test
