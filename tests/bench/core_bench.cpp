// What one event costs the scheduler core, in a full cluster with a long queue.
#include <benchmark/benchmark.h>
#include <malloc.h>

#include <deque>
#include <memory>

#include <cmath>
#include "tests/unit/builders.hpp"
#include "tests/unit/dice.hpp"

namespace giveway::test {
namespace {

constexpr int kAccounts = 10;
constexpr int kWaitingForEachNode = 10;

double megabytesInUse() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / 1e6;
}

// Plays the agents' part: whatever is told to stop is gone at once.
class Stage {
 public:
  Stage(int nodes, const Resources& capacity) : capacity_(capacity) {
    core_.advanceTo(moment(1'800'000'000));
    for (const auto& [name, spec] : standardTiers()) core_.set(api::Tier{{.name = name}, spec});
    for (int account = 0; account < kAccounts; ++account) {
      const std::string name = "a" + std::to_string(account);
      core_.set(api::Account{{.name = name, .uid = name}, {.members = {{name, 1000, 1000}}}});
    }
    for (int node = 0; node < nodes; ++node)
      core_.set(api::Node{{.name = "n" + std::to_string(node)}, {}, {true, capacity}});
  }

  JobId submit(JobBuilder job) {
    const JobId id{++lastId_};
    if (job.object.metadata.space == "default") job.of("a" + std::to_string(dice.between(0, kAccounts - 1)));
    job.object.metadata.name = "j" + std::to_string(lastId_);
    job.object.metadata.creationTimestamp = core_.now();
    job.object.status.jobId = id;
    core_.add(job.object);
    return id;
  }

  void remove(JobId id) {
    running_.erase(id);
    timed([&] { core_.remove(id); });
  }

  // The job that has been running for longest succeeds.
  void endOne() {
    while (!running_.contains(starts_.front())) starts_.pop_front();
    core_.conclude({starts_.front(), 0}, {api::Phase::Succeeded, scheduler::Reason::Completed, "", 0});
    core_.confirmGone({starts_.front(), 0});
    running_.erase(starts_.front());
  }

  void settle() {
    for (bool again = true; std::exchange(again, false);) {
      core_.advanceTo(core_.now() + Duration{1});
      scheduler::Round round;
      timed([&] { round = core_.schedule(); });
      again = round.unfinished;
      for (const scheduler::Decision& decision : round.decisions) {
        if (std::holds_alternative<scheduler::Started>(decision.what)) {
          running_.insert(starts_.emplace_back(decision.task.job));
        } else if (std::holds_alternative<scheduler::Preempted>(decision.what)) {
          running_.erase(decision.task.job);
          core_.confirmGone(decision.task);
          again = true;
        }
      }
    }
  }

  void forecast() {
    timed([&] { core_.refreshForecasts(); });
  }

  void setGracePeriod(int seconds) {
    api::TierSpec spec = standardTiers().at("normal");
    spec.gracePeriod = secs(seconds);
    timed([&] { core_.set(api::Tier{{.name = "normal"}, spec}); });
  }

  void setShares(int shares) {
    core_.set(api::Account{{.name = "a0", .uid = "a0"}, {.members = {{"a0", 1000, 1000}}, .shares = shares}});
  }

  void plantTree(int users, const std::optional<api::Bounds>& userLimit) {
    const int branches =
        static_cast<int>(std::lround(std::pow(users, 0.2)));  // at each level, and users last
    std::map<std::string, api::AccountSpec> accounts;
    for (int user = 0; user < users; ++user) {
      std::string name = "t";
      for (int level = 0, rest = user; level < 4; ++level, rest /= branches) {
        const std::string parent = std::exchange(name, name + "-" + std::to_string(rest % branches));
        accounts[name].parent = level > 0 ? parent : "";
      }
      accounts[name].members.push_back({"u" + std::to_string(user), 1000, 1000});
      accounts[name].userLimit = userLimit;
    }
    for (const auto& [name, spec] : accounts) core_.set(api::Account{{.name = name, .uid = name}, spec});
  }

  void drainFirstNode(bool drain) {
    core_.set(api::Node{{.name = "n0"}, {.drain = drain}, {true, capacity_}});
  }

  bool isRunning(JobId id) const { return running_.contains(id); }

  Dice dice{1};
  std::chrono::duration<double, std::milli> longestCall{};

 private:
  void timed(const std::function<void()>& call) {
    const auto began = std::chrono::steady_clock::now();
    call();
    longestCall = std::max<decltype(longestCall)>(longestCall, std::chrono::steady_clock::now() - began);
  }
  Resources capacity_;
  scheduler::Scheduler core_{{}};
  std::int64_t lastId_ = 0;
  std::set<JobId> running_;
  std::deque<JobId> starts_;
};

JobBuilder anyJob(Dice& dice, const char* tier) {
  const auto [nodes, cpus] = dice.oneOf<std::pair<int, int>>({{1, 4}, {1, 8}, {1, 16}, {1, 32}, {2, 16}});
  return inTier(tier, "").nodes(nodes).cpus(cpus).memory(2 * cpus).limit(3600 * dice.oneOf({1, 4, 12, 24}));
}

// Ten accounts, five shapes and four limits. Half of the work can be preempted.
struct BusyCluster : Stage {
  explicit BusyCluster(int nodes) : Stage(nodes, {32, 128 * kGibibyte}) {
    for (int job = 0; job < nodes; ++job) {
      submit(anyJob(dice, "normal"));
      submit(anyJob(dice, "scavenger"));
      if (job % 100 == 0) settle();
    }
    settle();
    for (int job = 0; job < nodes * kWaitingForEachNode; ++job) submit(anyJob(dice, "scavenger"));
    settle();
  }
};

// `event` is timed, and `undo` keeps the cluster as it was.
void measure(benchmark::State& run, const std::function<JobId(BusyCluster&)>& event,
             const std::function<void(BusyCluster&, JobId)>& undo) {
  const double before = megabytesInUse();
  BusyCluster cluster(static_cast<int>(run.range(0)));
  for (int warmUp = 0; warmUp < 100; ++warmUp) undo(cluster, event(cluster));
  while (run.KeepRunning()) {
    const JobId id = event(cluster);
    run.PauseTiming();
    undo(cluster, id);
    run.ResumeTiming();
  }
  run.counters["MB"] = megabytesInUse() - before;
}

JobId settled(Stage& stage, JobId id) {
  stage.settle();
  return id;
}

void withdraw(BusyCluster& cluster, JobId id) {
  cluster.remove(id);
  cluster.settle();
}

void submission(benchmark::State& run) {
  measure(
      run,
      [](BusyCluster& cluster) {
        return settled(cluster, cluster.submit(anyJob(cluster.dice, "scavenger")));
      },
      withdraw);
}

void ending(benchmark::State& run) {
  measure(
      run,
      [](BusyCluster& cluster) {
        cluster.endOne();
        return settled(cluster, {});
      },
      [](BusyCluster& cluster, JobId /*none*/) {
        settled(cluster, cluster.submit(anyJob(cluster.dice, "scavenger")));
      });
}

void preemption(benchmark::State& run) {
  const auto preempt = [&run](BusyCluster& cluster) {
    const JobId id = settled(cluster, cluster.submit(high("").cpus(32)));
    if (!cluster.isRunning(id)) run.SkipWithError("the preemptor has not started");
    return id;
  };
  measure(run, preempt, withdraw);
}

// The users are spread over a tree of accounts that is four deep, and 20,000 of their jobs wait for 1,000
// nodes. An event is one job's end, and another's submission.
void amongUsers(benchmark::State& run, const char* tier, const std::optional<api::Bounds>& userLimit) {
  Stage stage(1000, {32, 128 * kGibibyte});
  const int users = static_cast<int>(run.range(0));
  stage.plantTree(users, userLimit);
  const auto submit = [&] {
    stage.submit(anyJob(stage.dice, tier).of("u" + std::to_string(stage.dice.between(0, users - 1))));
  };
  const auto event = [&] {
    stage.endOne();
    stage.settle();
    submit();
    stage.settle();
  };
  for (int job = 0; job < 23'000; ++job) {
    submit();
    if (job % 10 == 0 && job < 3000) stage.settle();
  }
  stage.settle();
  for (int warmUp = 0; warmUp < 500; ++warmUp) event();
  while (run.KeepRunning()) event();
}

// Nodes of 8 GPUs are full of 1-GPU jobs, and one job needs half of the nodes.
void halfOfTheGpus(benchmark::State& run) {
  const int nodes = static_cast<int>(run.range(0));
  Stage stage(nodes, {64, 512 * kGibibyte, 8});
  for (int job = 0; job < 8 * nodes; ++job) stage.submit(scavenger("").gpus(1).limit(86'400));
  stage.settle();
  while (run.KeepRunning()) {
    const JobId id = settled(stage, stage.submit(high("").nodes(nodes / 2).gpus(8)));
    run.PauseTiming();
    if (!stage.isRunning(id)) run.SkipWithError("the preemptor has not started");
    stage.remove(id);
    stage.settle();
    run.ResumeTiming();
  }
}

// Each job waits for the one before it, or all for the first, and a node leaves service and comes back.
void flapUnder(benchmark::State& run, bool isChain) {
  Stage stage(20, {32, 128 * kGibibyte});
  const JobId first = stage.submit(normal("").of("a0").hold());
  for (int job = 1; job < run.range(0); ++job)
    stage.submit(normal("").of("a0").after(first + (isChain ? job - 1 : 0)));
  stage.settle();
  for (bool drain = true; run.KeepRunning(); drain = !drain) {
    stage.drainFirstNode(drain);
    stage.settle();
  }
}

// The operator serves its Lease and its agents between calls to the core, so none may be long. 10,000 nodes
// get 100,000 jobs at once, and then a node, a tier and an account change, and the first job is deleted.
void longestCall(benchmark::State& run, const std::function<JobBuilder(int number, JobId first)>& jobOf) {
  while (run.KeepRunning()) {
    Stage stage(10'000, {32, 128 * kGibibyte});
    const JobId first = stage.submit(normal("").of("a0").nodes(5000).cpus(32).limit(86'400));
    stage.submit(normal("").of("a0").nodes(10'000).cpus(32));  // it is promised every node
    for (int number = 0; number < 100'000; ++number) stage.submit(jobOf(number, first));
    const std::vector<std::function<void()>> changes{
        [] {}, [&] { stage.drainFirstNode(true); }, [&] { stage.setGracePeriod(60); },
        [&] { stage.setShares(2); }, [&] { stage.remove(first); }};
    for (const auto& change : changes) {
      change();
      stage.settle();
      stage.forecast();
    }
    run.counters["longest_ms"] = stage.longestCall.count();
  }
}

JobBuilder alike(int /*number*/, JobId /*first*/) { return normal("").cpus(8); }
JobBuilder eachOfItsOwnKind(int number, JobId /*first*/) {
  return normal("").cpus(8).limit(100 + number % 80'000);
}
JobBuilder held(int number, JobId /*first*/) { return normal("").limit(100 + number).hold(); }
JobBuilder fan(int /*number*/, JobId first) { return normal("").of("a0").after(first); }
JobBuilder tooLarge(int /*number*/, JobId /*first*/) { return normal("").cpus(64); }

void once(benchmark::internal::Benchmark* benchmark) {
  benchmark->Iterations(1)->Repetitions(1)->Unit(benchmark::kMillisecond);
}

void atBothLengths(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(10'000)->Arg(100'000)->Iterations(4)->Unit(benchmark::kMillisecond);
}

void atBothSizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(1'000)->Arg(10'000)->Iterations(1'000)->Unit(benchmark::kMicrosecond);
}

void forFewAndManyUsers(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(50)->Arg(5'000)->Iterations(1'000)->Unit(benchmark::kMicrosecond);
}

BENCHMARK(submission)->Apply(atBothSizes);
BENCHMARK(ending)->Apply(atBothSizes);
BENCHMARK(preemption)->Apply(atBothSizes);
BENCHMARK_CAPTURE(amongUsers, charged, "normal", std::nullopt)->Apply(forFewAndManyUsers);
BENCHMARK_CAPTURE(amongUsers, free, "scavenger", std::nullopt)->Apply(forFewAndManyUsers);
BENCHMARK_CAPTURE(amongUsers, limited, "normal", api::Bounds{.cpus = 2000})->Apply(forFewAndManyUsers);
BENCHMARK_CAPTURE(amongUsers, allAboveTheirLimit, "normal", api::Bounds{.jobs = 4})
    ->Arg(50)
    ->Arg(150)
    ->Iterations(20)
    ->Unit(benchmark::kMicrosecond);
BENCHMARK(halfOfTheGpus)->Arg(100)->Arg(1'000)->Iterations(10)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(flapUnder, chain, true)->Apply(atBothLengths);
BENCHMARK_CAPTURE(flapUnder, fan, false)->Apply(atBothLengths);
BENCHMARK_CAPTURE(longestCall, alike, alike)->Apply(once);
BENCHMARK_CAPTURE(longestCall, eachOfItsOwnKind, eachOfItsOwnKind)->Apply(once);
BENCHMARK_CAPTURE(longestCall, held, held)->Apply(once);
BENCHMARK_CAPTURE(longestCall, fan, fan)->Apply(once);
BENCHMARK_CAPTURE(longestCall, tooLarge, tooLarge)->Apply(once);

}  // namespace
}  // namespace giveway::test

BENCHMARK_MAIN();
