// The victims that the whole scheduler chooses on random clusters, against a search of every set.
#include <fmt/format.h>

#include "tests/unit/cluster.hpp"
#include "tests/unit/dice.hpp"

namespace giveway::test {
namespace {

using Set = std::uint32_t;  // one bit for each running job
// For the stateful tier and then the scavenger tier: CPU time thrown away, CPUs idled, jobs.
using Harm = std::array<std::int64_t, 6>;

constexpr int kArrival = 1000;

class Contest {
 public:
  Contest(std::uint32_t seed, int nodes, int jobs) : dice_(seed), nodeCount_(nodes) {
    cluster_.nodes(nodes, static_cast<int>(kCapacity.cpus), static_cast<int>(kCapacity.memory / kGibibyte));
    for (int second = 0, tries = 0; std::ssize(running_) < jobs && tries < 40; ++tries) {
      cluster_.at(second += dice_.between(0, 20));
      tryToStart(fmt::format("j{}", tries), second);
    }
    cluster_.at(kArrival);
    const int cpus = dice_.between(2, 8);
    const int memory = dice_.between(1, 24);
    wantedNodes_ = dice_.between(1, nodes);
    wanted_ = {cpus, gibi(memory).count};
    cluster_.submit(high("h").nodes(wantedNodes_).cpus(cpus).memory(memory));
    const std::vector<std::string> victims = cluster_.victims();
    for (std::size_t job = 0; job < running_.size(); ++job)
      chosen_ |= std::ranges::count(victims, running_[job].name) > 0 ? Set{1} << job : 0;
  }

  Set chosen() const { return chosen_; }
  Set everyone() const { return (Set{1} << running_.size()) - 1; }

  bool makesRoom(Set victims) const {
    std::array<Resources, 8> free;
    free.fill(kCapacity);
    for (std::size_t job = 0; job < running_.size(); ++job) {
      const Running& run = running_[job];
      const bool goes = (victims >> job & 1U) != 0;
      if (goes && !run.freezes) continue;
      for (const std::size_t node : run.nodes)
        free[node] -= goes ? run.each.frozenAt(run.each.memory) : run.each;
    }
    const auto fits = [&](const Resources& room) { return wanted_.fitsIn(room); };
    return std::count_if(free.begin(), free.begin() + nodeCount_, fits) >= wantedNodes_;
  }

  Set scavengers() const {
    Set set = 0;
    for (std::size_t job = 0; job < running_.size(); ++job) set |= running_[job].freezes ? 0 : Set{1} << job;
    return set;
  }

  Harm harmOf(Set victims) const {
    Harm harm{};
    for (std::size_t job = 0; job < running_.size(); ++job) {
      if ((victims >> job & 1U) == 0) continue;
      const Running& run = running_[job];
      const std::int64_t cpus = run.each.cpus * std::ssize(run.nodes);
      const std::size_t tier = run.freezes ? 0 : 3;
      harm[tier] += run.freezes ? 0 : cpus * (kArrival - run.since);
      harm[tier + 1] += cpus;
      ++harm[tier + 2];
    }
    return harm;
  }

  bool isOptimal() const {
    const Harm ours = harmOf(chosen_);
    for (Set victims = 0; victims <= everyone(); ++victims) {
      if (harmOf(victims) < ours && makesRoom(victims)) return false;
    }
    return true;
  }

 private:
  static inline const Resources kCapacity{8, gibi(32).count};
  struct Running {
    std::string name;
    bool freezes = false;
    int since = 0;
    Resources each;
    std::vector<std::size_t> nodes;
  };

  void tryToStart(const std::string& name, int second) {
    const bool freezes = dice_.oneIn(3);
    JobBuilder job = freezes ? stateful(name) : scavenger(name);
    job.nodes(dice_.oneOf({1, 1, 1, 2})).cpus(dice_.between(1, 4)).memory(dice_.between(1, 10)).limit(5000);
    cluster_.submit(job);
    const api::JobStatus status = cluster_.status(name);
    if (status.phase != api::Phase::Running) return cluster_.submit(job.cancel());
    Running run{name, freezes, second, status.tasks.at(0).parts.at(0).resources};
    for (const std::string& node : status.nodes) run.nodes.push_back(std::stoul(node.substr(1)) - 1);
    running_.push_back(std::move(run));
  }

  // Nobody gives way while the cluster fills.
  struct QuietCluster : Cluster {
    QuietCluster() {
      tier("stateful", [](auto& spec) { spec.preempts.clear(); });
    }
  } cluster_;
  Dice dice_;
  int nodeCount_;
  std::vector<Running> running_;
  int wantedNodes_ = 1;
  Resources wanted_;
  Set chosen_ = 0;
};

// Returns the share of optimal choices among the cases that needed victims.
double shareOfBest(int cases, std::pair<int, int> nodes, std::pair<int, int> jobs) {
  int optimal = 0;
  Dice dice(1);
  std::uint32_t seed = 0;
  for (int contested = 0; contested < cases;) {
    SCOPED_TRACE(++seed);
    const int nodeCount = dice.between(nodes.first, nodes.second);
    const Contest contest(seed, nodeCount, dice.between(jobs.first, jobs.second));
    if (contest.makesRoom(0) || !contest.makesRoom(contest.everyone())) {
      EXPECT_EQ(contest.chosen(), 0);
      continue;
    }
    ++contested;
    EXPECT_TRUE(contest.makesRoom(contest.chosen()));
    for (Set one = 1; one <= contest.chosen(); one <<= 1U)
      EXPECT_FALSE((contest.chosen() & one) != 0 && contest.makesRoom(contest.chosen() & ~one))
          << "it could be spared";
    EXPECT_FALSE(contest.makesRoom(contest.scavengers()) && (contest.chosen() & ~contest.scavengers()) != 0)
        << "scavengers were enough";
    optimal += contest.isOptimal() ? 1 : 0;
  }
  fmt::print("{} to {} running jobs: the least harm in {} of {} cases\n", jobs.first, jobs.second, optimal,
             cases);
  return static_cast<double>(optimal) / cases;
}

TEST(Victims, AmongUpToTwelveJobsTheyAreTheLeastHarmThereIs) {
  EXPECT_EQ(shareOfBest(1000, {2, 5}, {2, 12}), 1);
}

TEST(Victims, AmongMoreJobsNoneCouldBeSparedAndMostChoicesAreStillTheBest) {
  EXPECT_GE(shareOfBest(100, {5, 7}, {15, 16}), 0.85);
}

}  // namespace
}  // namespace giveway::test
