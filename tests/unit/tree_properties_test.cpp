// Limits on members, on parents and on licences, in any cluster.
#include "tests/unit/properties.hpp"

namespace giveway::test {
namespace {

struct Totals {
  Resources resources;
  int jobs = 0;
  std::int64_t licenses = 0;
};

template <class Counts>
Totals totalsOf(const World& world, const Counts& counts) {
  Totals totals;
  for (const auto& [key, run] : world.runs) {
    if (run.record.phase == Phase::Pending || !counts(world.accountOf(key.job))) continue;
    for (const api::Part& part : run.record.parts)
      totals.resources += run.holdsCpus ? part.resources : Resources{0, 0, part.resources.gpus};
    totals.jobs += run.holdsCpus ? 1 : 0;
    totals.licenses += world.jobs.at(key.job).object.spec.licenses.of("solver");
  }
  return totals;
}

bool isWithin(const Totals& totals, const std::optional<api::Bounds>& bounds) {
  const auto [cpus, memory, gpus, jobs] = bounds.value_or(api::Bounds{});
  return (!cpus || totals.resources.cpus <= *cpus) && (!memory || totals.resources.memory <= memory->count) &&
         (!gpus || totals.resources.gpus <= *gpus) && (!jobs || totals.jobs <= *jobs);
}

TEST_P(Properties, NoLimitInTheTreeIsExceededAndAllWorkEnds) {
  forAnyInput([&](RandomInput& input, const Events& events, std::uint32_t /*seed*/) {
    World& world = input.world;
    input.addTheTree();
    world.afterDecision = [&](const Decision& decision) {
      if (decision.record.phase != Phase::Running) return;
      const JobId id = decision.task.job;
      const api::Account& own = world.accountOf(id);
      const auto isBelowTop = [](const api::Account& account) { return account.spec.parent == "top"; };
      if (coverage.applies("parent", !isBelowTop(own)))
        require(isWithin(totalsOf(world, isBelowTop), world.accounts.at("top").spec.limit), id,
                "it exceeds its parent's limit");
      if (coverage.applies("member", !own.spec.userLimit))
        require(isWithin(totalsOf(world, [&](const auto& account) { return &account == &own; }),
                         own.spec.userLimit),
                id, "it exceeds its member's limit");
      require(totalsOf(world, [](const auto&) { return true; }).licenses <=
                  world.licenses.at("solver").spec.count,
              id, "it takes a licence too many");
    };
    input.play(events);
    world.runUntil(kNever);
    input.releaseEverything();
    for (const auto& [id, job] : world.jobs) {
      const std::string reason = world.core->status(id).reason;
      require(reason != "Licenses" && reason != "AccountLimit", id, "it waits for what nobody holds");
    }
  });
  coverage.expectAtLeast("parent", 1000, 0.3);
  coverage.expectAtLeast("member", 500, 0.2);
}

}  // namespace
}  // namespace giveway::test
