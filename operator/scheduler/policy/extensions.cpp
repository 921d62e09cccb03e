#include "operator/scheduler/policy/extensions.hpp"

#include "operator/scheduler/policy/set_asides.hpp"

namespace giveway::scheduler {

std::optional<Extension> extensionOf(const Model& model, const Job& job) {
  std::optional<Extension> least;
  const auto bound = [&](Duration most, const Cause& cause) {
    most = std::chrono::floor<std::chrono::seconds>(most);
    if (!least || most < least->most) least = {most, cause};
  };
  if (job.status.firstTimeLimit && job.tier != nullptr && job.tier->spec.maxExtension)
    bound(*job.status.firstTimeLimit + *job.tier->spec.maxExtension, {Because::ByTier});
  for (const auto& [ordinal, task] : job.tasks) {
    for (const Share& share : task.shares) {
      const Node& node = model.nodes()[share.node];
      if (const api::PoolSpec* rules = model.nodes().rulesOf(node); rules != nullptr && rules->maxTimeLimit)
        bound(*rules->maxTimeLimit, {.kind = Because::ByPool, .pool = node.spec.pool});
      for (const SetAside& setAside : node.setAsides) {
        if (!cannotLeave(task, setAside)) continue;
        // A frozen task counts as if it had run on, so that this figure stands still.
        const Duration gap =
            task.record.ranFor + (setAside.begin - *task.record.since) - task.tier().spec.overtime;
        bound(std::max(gap, task.record.granted), {.kind = Because::ByReservation,
                                                   .node = node.name,
                                                   .reservation = setAside.reservation,
                                                   .time = setAside.begin});
      }
    }
  }
  return least;
}

}  // namespace giveway::scheduler
