// What must hold where jobs use a part of their memory, grow unseen, and are swapped out and dumped.
#include "tests/unit/builders.hpp"
#include "tests/unit/properties.hpp"

namespace giveway::test {
namespace {

using scheduler::Action;

class LadderProperties : public Properties {
 protected:
  static void throughout(
      const std::function<void(World&)>& watch, const std::function<void(World&)>& atTheEnd = [](World&) {}) {
    forAnyInput([&](RandomInput& input, const Events& events, std::uint32_t /*seed*/) {
      input.addTheLadder();
      watch(input.world);
      input.play(events);
      input.world.runUntil(kNever);
      input.releaseEverything();
      atTheEnd(input.world);
    });
  }

  void count(const Decision& decision) {
    if (const auto* preempted = std::get_if<scheduler::Preempted>(&decision.what))
      coverage.applies(std::string(api::nameOf(preempted->action)), false);
  }

  void expectEveryRung() {
    for (const char* action : {"Suspend", "SwapOut", "Checkpoint", "Requeue"})
      coverage.expectAtLeast(action, 30, 1);
  }
};

TEST_P(LadderProperties, NoMemoryNoSwapAndNoStoreIsOvercommitted) {
  throughout([&](World& world) {
    world.afterDecision = [&](const Decision& decision) { count(decision); };
    world.afterRound = [&](const Round& /*round*/) {
      std::map<std::string, Resources> held;
      std::map<std::string, std::int64_t> dumped;
      for (const auto& [key, run] : world.runs) {
        for (std::size_t part = 0; part < run.record.parts.size(); ++part)
          held[run.record.parts[part].node] += run.heldOf(part);
        if (run.record.dump) dumped[run.record.dump->store] += run.record.dump->size.count;
      }
      for (const auto& [name, node] : world.nodes) {
        if (!held[name].fitsIn(node.status.capacity))
          throw Violation(fmt::format("{} has {} and {} in swap", name, describe(held[name]),
                                      roughly(Bytes{held[name].swap})));
        if (const auto& store = node.status.checkpoints; store && dumped[store->id] > store->size.count)
          throw Violation(store->id + " is overfull");
      }
    };
  });
  expectEveryRung();
}

TEST_P(LadderProperties, WorkIsLostOnlyWhereTheTierSaysSoAndADumpKeepsAllOfIt) {
  throughout([&](World& world) {
    world.afterDecision = [&, saved = std::map<scheduler::TaskKey, api::TaskRecord>()](
                              const Decision& decision) mutable {
      const JobId id = decision.task.job;
      const api::TierSpec& tier = world.tierOf(id);
      const api::JobSpec& spec = world.jobs.at(id).object.spec;
      const auto* preempted = std::get_if<scheduler::Preempted>(&decision.what);
      if (preempted != nullptr && preempted->action >= Action::Requeue &&
          tier.onPreemption == OnPreemption::Suspend) {
        coverage.applies("fallback", false);
        require(tier.fallback == api::Fallback::Requeue && spec.requeue != false, id, "it loses its work");
      }
      if (is<scheduler::Dumped>(decision)) saved[decision.task] = decision.record;
      if (is<scheduler::Started>(decision))
        require(spec.requeue != false || decision.record.attempt == 1, id, "it starts twice");
      if (!is<scheduler::Resumed>(decision) || !decision.record.dump) return;
      coverage.applies("restore", false);
      const api::TaskRecord& before = saved.at(decision.task);
      const auto& store = world.nodes.at(decision.record.parts.at(0).node).status.checkpoints;
      require(spec.checkpoint && store && store->id == before.dump->store, id,
              "its node cannot see its dump");
      require(decision.record.ranFor == before.ranFor && decision.record.attempt == before.attempt, id,
              "it does not go on where it was");
    };
  });
  coverage.expectAtLeast("fallback", 5, 1);
  coverage.expectAtLeast("restore", 100, 1);
}

TEST_P(LadderProperties, NoPreemptorFreezesAVictimAgainAndAgain) {
  constexpr int kMostTries = 3;
  throughout([&](World& world) {
    world.afterDecision =
        [&, tries = std::map<std::pair<scheduler::TaskKey, JobId>, int>()](const Decision& decision) mutable {
          const auto* preempted = std::get_if<scheduler::Preempted>(&decision.what);
          if (preempted == nullptr || !preempted->by || preempted->action != Action::Freeze) return;
          const api::Job& by = world.jobs.at(*preempted->by).object;
          if (coverage.applies("tries", by.spec.array || by.status.attempt > 1 || by.status.preemptions > 0))
            require(++tries[{decision.task, *preempted->by}] <= kMostTries, decision.task.job,
                    "it is frozen in vain");
        };
  });
  coverage.expectAtLeast("tries", 100, 0.5);
}

TEST_P(LadderProperties, EveryJobThatHasStartedEnds) {
  throughout([](World& /*world*/) {},
             [&](World& world) {
               for (const auto& [id, job] : world.jobs) {
                 const api::JobStatus status = world.core->status(id);
                 const bool isAGuest = std::ranges::any_of(
                     world.nodes, [](const auto& node) { return !node.second.spec.owners.empty(); });
                 const bool hasNoPlace =
                     status.phase == Phase::Pending && (isAGuest || !job.object.spec.reservation.empty());
                 if (status.attempt > 0 && coverage.applies("ends", hasNoPlace))
                   require(api::isFinal(status.phase), id, status.message.c_str());
               }
             });
  coverage.expectAtLeast("ends", 1000, 0.9);
}

INSTANTIATE_TEST_SUITE_P(Nodes, LadderProperties,
                         testing::Values(RandomInput::Nodes::Punctual, RandomInput::Nodes::Late),
                         [](const auto& info) { return info.index == 0 ? "Punctual" : "Late"; });

}  // namespace
}  // namespace giveway::test
