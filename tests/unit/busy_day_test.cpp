// 100 nodes of 8 CPUs are kept 80% busy all day by short jobs, and at noon one job asks for 90 nodes.
#include <fmt/format.h>

#include "tests/unit/cluster.hpp"
#include "tests/unit/dice.hpp"

namespace giveway::test {
namespace {

constexpr int kDay = 86'400;
constexpr int kNoon = kDay / 2;
constexpr int kWindow = 600;

enum class Load { Steady, Random };

// One node for 15 minutes, with a limit of 30: 80 such jobs in 900 seconds.
std::optional<JobBuilder> steadyArrival(int second, JobBuilder job) {
  if (second * 80 % 900 >= 80) return std::nullopt;
  return job.needs(900).limit(1800);
}

// One or two nodes for 5 to 25 minutes, with a limit of up to twice that: 80 such jobs in 1350 seconds.
std::optional<JobBuilder> randomArrival(Dice& dice, JobBuilder job) {
  if (dice.between(0, 1349) >= 80) return std::nullopt;
  const int work = dice.between(300, 1500);
  const int limit = dice.between(work, 2 * work);
  return job.nodes(dice.between(1, 2)).needs(work).limit(limit);
}

struct BusyDay : ClusterTest {
  BusyDay() { nodes(100, 8); }

  // Returns the large job's first forecast.
  double play(Load load) {
    Dice dice(1);
    double promised = -1;
    for (int second = 0; second < kDay; ++second) {
      if (second == kNoon) {
        at(second);
        submit(normal("large").nodes(90).cpus(8).limit(3600));
        promised = forecast("large");
      }
      const JobBuilder job = normal(fmt::format("short{}", second)).cpus(8);
      if (const auto due = load == Load::Steady ? steadyArrival(second, job) : randomArrival(dice, job)) {
        at(second);
        submit(*due);
      }
    }
    at(kDay);
    simulation.settle();
    fmt::print("the large job was promised a wait of {} s, and waited {} s\n", promised - kNoon,
               start("large") - kNoon);
    return promised;
  }

  void playWithScavengers(Load load) {
    submit(scavenger("s").cpus(8).limit(600).stopsIn(5).array("0-99999"));
    const double promised = play(load);
    fmt::print("utilization {:.1f}% in the worst ten minutes; {:.1f}% of the scavengers' work thrown away\n",
               100 * worstWindow(), 100 * shareThrownAway("s"));
    EXPECT_GT(start("large"), kNoon);
    EXPECT_LE(start("large"), promised);
    EXPECT_GT(worstWindow(), 0.95);
  }

  double utilization(int from, int until) const {
    return simulator::utilizationBetween(simulation.history(), moment(from), moment(until));
  }
  double worstWindow() const {
    double worst = 1;
    for (int from = 3600; from < kDay; from += kWindow)
      worst = std::min(worst, utilization(from, from + kWindow));
    return worst;
  }
  // Of all the CPU time that the job of that name had.
  double shareThrownAway(const std::string& name) const {
    double all = 0;
    double lost = 0;
    for (const simulator::Segment& segment : simulation.history().segments) {
      if (simulation.history().jobs[segment.job].name != name || segment.end == kNever) continue;
      all += seconds(segment.end - segment.begin);
      lost += segment.ending == simulator::SegmentEnd::Discarded ? seconds(segment.end - segment.begin) : 0;
    }
    return lost / all;
  }
};

TEST_F(BusyDay, TheLargeJobStartsNoLaterThanFirstForecast) {
  const double promised = play(Load::Steady);
  fmt::print("utilization {:.1f}% before noon, {:.1f}% in the worst ten minutes\n",
             100 * utilization(3600, kNoon), 100 * worstWindow());
  EXPECT_NEAR(utilization(3600, kNoon), 0.8, 0.03);
  EXPECT_GT(start("large"), kNoon);
  EXPECT_LE(start("large"), promised);
}

TEST_F(BusyDay, ScavengersKeepTheClusterFullAndLoseLittle) {
  playWithScavengers(Load::Steady);
  EXPECT_LT(shareThrownAway("s"), 0.1);
}

// The load then swings by more within a scavenger's ten minutes, and more of their work is lost.
TEST_F(BusyDay, ScavengersKeepTheClusterFullUnderARandomLoad) { playWithScavengers(Load::Random); }

}  // namespace
}  // namespace giveway::test
