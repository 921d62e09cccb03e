// What must happen in time: promises are kept, nothing starves and all work ends.
#include "tests/unit/properties.hpp"

#include "operator/scheduler/model/shape.hpp"
#include "tests/unit/builders.hpp"

namespace giveway::test {
namespace {

// Whether `other` has the right to take the room that was promised to the job.
bool mayDelay(const World& world, JobId other, JobId id) {
  const auto owned = [](const auto& node) { return !node.second.spec.owners.empty(); };
  const bool isSetAside = !world.reservations.empty() || std::ranges::any_of(world.nodes, owned);
  const int above = world.tierOf(other).priority - world.tierOf(id).priority;
  return other != id && (above > 0 || isSetAside || (above == 0 && world.accountOf(other).spec.floor));
}

// One that runs has taken its room already.
bool wantsRoom(const api::Job& job) {
  return !api::isFinal(job.status.phase) && (job.status.phase != Phase::Running || job.spec.array);
}

// The promise of a user who already runs as much in the tier goes to whoever is ahead in fair share.
bool mayYieldTo(const World& world, JobId rival, JobId id) {
  const api::Job& job = world.jobs.at(id).object;
  std::int64_t running = 0;
  for (const auto& [key, run] : world.runs) {
    const api::Job& other = world.jobs.at(key.job).object;
    if (other.metadata.space != job.metadata.space || other.spec.tier != job.spec.tier) continue;
    for (const api::Part& part : run.record.parts) running += part.resources.cpus;
  }
  return running >= scheduler::shapeOf(job.spec).least().cpus &&
         world.jobs.at(rival).object.metadata.space != job.metadata.space &&
         world.tierOf(rival).priority == world.tierOf(id).priority;
}

bool mayGoFirst(const World& world, JobId other, JobId id) {
  return mayDelay(world, other, id) || mayYieldTo(world, other, id);
}

bool mayBeDelayed(const World& world, JobId id) {
  return std::ranges::any_of(world.jobs, [&](const auto& entry) {
    return wantsRoom(entry.second.object) && mayGoFirst(world, entry.first, id);
  });
}

// A late node can make it miss the gap that its account's limit has before another promised start.
bool sharesALimitWithAPromise(const World& world, JobId id) {
  return world.lateness() > Duration{} && world.accountOf(id).spec.limit &&
         std::ranges::any_of(world.jobs, [&](const auto& other) {
           return other.first != id && other.second.object.status.reserved &&
                  &world.accountOf(other.first) == &world.accountOf(id);
         });
}

TEST_P(Properties, APromiseIsKept) {
  forAnyInput([&](RandomInput& input, const Events& events, std::uint32_t seed) {
    World& world = input.world;
    // In a tangled cluster nearly every promise may rightly be delayed, so most are made plain.
    if (Dice dice(seed + 1); !dice.oneIn(3)) {
      input.removePrivileges();
      input.onlyTier = dice.oneOf({"scavenger", "stateful", "normal"});
    }
    std::map<JobId, Time> promises;
    std::set<JobId> everPromised;
    world.afterRound = [&](const Round& round) {
      world.refreshForecasts();
      for (const Decision& decision : round.decisions) {
        // A job that is frozen for its budget or at its limit keeps memory that was counted on.
        if (is<scheduler::Suspended>(decision)) promises.clear();
      }
      for (const auto& [id, job] : world.jobs) {
        const api::JobStatus& status = job.object.status;
        if (status.reserved) everPromised.insert(id);
        const bool waits = status.phase == Phase::Pending && status.reason != "BudgetExhausted";
        if (!waits || job.object.spec.array || mayBeDelayed(world, id) ||
            sharesALimitWithAPromise(world, id) ||
            world.core->accountFigures(job.object.metadata.space).lacksCpuTime) {
          promises.erase(id);
        } else if (promises.contains(id)) {
          require(world.now() <= promises.at(id) + world.lateness(), id,
                  "it starts later than it was promised");
        } else if (status.reserved && status.forecast && status.forecast->startTime) {
          promises[id] = *status.forecast->startTime;
          world.note(fmt::format("j{} is promised {}", number(id), seconds(promises[id].time_since_epoch())));
        }
      }
    };
    world.afterDecision = [&](const Decision& decision) {
      if (decision.record.phase == Phase::Running)
        std::erase_if(promises, [&](const auto& promise) {
          return mayGoFirst(world, decision.task.job, promise.first);
        });
      // Each report that a node owes may be late, and is then expected to take as long again.
      for (auto& [id, promise] : promises)
        promise += is<scheduler::Started>(decision) ? Duration{} : 2 * world.lateness();
      if (!is<scheduler::Started>(decision) || !everPromised.contains(decision.task.job)) return;
      if (!coverage.applies("promise", !promises.contains(decision.task.job))) return;
      require(world.now() <= promises.extract(decision.task.job).mapped() + world.lateness(),
              decision.task.job, "it starts later than it was promised");
    };
    // A status says that a job has a promise, but not where in the order, so several are made again by age.
    world.afterRestart = [&] {
      if (std::ranges::count_if(world.jobs,
                                [](const auto& job) { return job.second.object.status.reserved; }) > 1)
        promises.clear();
    };
    input.play(events, [&] { promises.clear(); });
    world.runUntil(kNever);
  });
  coverage.expectAtLeast("promise", 200, 0.25);
}

bool canNeverRun(const World& world, JobId id) {
  const api::JobStatus status = world.core->status(id);
  return status.reason == "TooLarge" || status.reason == "Dependency" ||
         status.reason == "NodesUnavailable" || status.reason == "Reservation" ||
         (status.reason == "AccountLimit" && status.message.starts_with("It needs"));
}

TEST_P(Properties, AnEndlessStreamOfItsOwnTierStarvesNoJob) {
  forAnyInput([&](RandomInput& input, const Events& events, std::uint32_t seed) {
    World& world = input.world;
    Dice dice(seed);
    input.removePrivileges();
    api::Tier stateful = world.tiers.at("stateful");
    stateful.spec.onTimeLimit = api::OnTimeLimit::Fail;
    world.set(stateful);
    input.play({events.begin(), events.begin() + std::ssize(events) / 8});

    World::Job large = input.randomJob(dice);
    large.object.spec.array.reset();
    large.object.spec.dependsOn.clear();
    world.submit(large);
    const JobId id = world.jobs.rbegin()->first;
    Time deadline = world.now() + secs(1000);  // by then every older job could have run alone
    for (const auto& [older, job] : world.jobs)
      deadline += secs(600) * scheduler::taskCountOf(job.object.spec);
    const auto waits = [](const auto& job) { return job.second.object.status.attempt == 0; };
    for (world.runUntil(world.now()); waits(*world.jobs.find(id)) && !canNeverRun(world, id);) {
      require(world.now() < deadline, id, "it starves");
      if (std::count_if(world.jobs.upper_bound(id), world.jobs.end(), waits) < 3) {
        const JobBuilder small = inTier(large.object.spec.tier, "")
                                     .of(large.object.metadata.space)
                                     .cpus(1)
                                     .limit(dice.between(20, 300));
        world.submit({small.object, *small.object.spec.timeLimit});
      }
      world.runUntil(world.now() + secs(7));
    }
    coverage.applies("starvation", waits(*world.jobs.find(id)));
  });
  coverage.expectAtLeast("starvation", 100, 0.5);
}

// World itself refuses a run that does not come to rest, so this also shows that preemptions stop.
TEST_P(Properties, WithNoNewInputAllThatCanRunFinishes) {
  forAnyInput([&](RandomInput& input, const Events& events, std::uint32_t /*seed*/) {
    input.play(events);
    input.world.runUntil(kNever);
    input.releaseEverything();
    for (const auto& [id, job] : input.world.jobs) {
      if (coverage.applies("finish", canNeverRun(input.world, id)))
        require(api::isFinal(job.object.status.phase), id, "it never finishes");
    }
    for (const scheduler::NodeFigures& node : input.world.core->nodeFigures())
      require(node.allocated == Resources{}, {}, "room stays allocated");
  });
  coverage.expectAtLeast("finish", 2000, 0.7);
}

}  // namespace
}  // namespace giveway::test
