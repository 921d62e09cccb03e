#include "operator/scheduler/cycle/handing_back.hpp"

#include "operator/scheduler/cycle/lifecycle.hpp"
#include "operator/scheduler/cycle/watch.hpp"
#include "operator/scheduler/policy/eligibility.hpp"
#include "operator/scheduler/policy/quotas.hpp"

namespace giveway::scheduler {
namespace {

bool isNextInTurn(const Model& model, const Task& frozen) {
  const auto isHigher = [&](const Task* other) { return other->priority() > frozen.priority(); };
  const auto hasHigher = [&](const auto& entry) {
    return entry.first->spec.priority > frozen.priority() && !entry.second.byNice.empty();
  };
  return frozen.reason == Reason::Preempted && !frozen.record.dumping && !whyParked(frozen) &&
         dependsOnNodesAlone(frozen, model.now()) &&
         std::ranges::none_of(model.queue().shelves(), hasHigher) &&
         std::ranges::none_of(model.queue().planned(), isHigher);
}

}  // namespace

const Task* handsBackTo(const Model& model, const Task& frozen) {
  if (!frozen.frozen() || frozen.holdsCpus || frozen.shares.size() != 1 ||
      frozen.shares.front().memory.keep || !isNextInTurn(model, frozen))
    return nullptr;
  const Task* preemptor = nullptr;
  Resources lacking;  // by all that are frozen there
  for (const Span& span : model.calendar().timeline().spans(frozen.shares.front().node)) {
    const Task* other = span.tag.task;
    if (span.tag.use == Use::Kept) lacking += span.tag.share->amount - span.tag.share->staying();
    if (span.tag.use == Use::Running && other->shares.size() == 1 && frozen.displacedBy.contains(other->id))
      preemptor = other;
  }
  return preemptor != nullptr && lacking.fitsIn(preemptor->total) ? preemptor : nullptr;
}

void takeUpThaw(Model& model, Planner& planner, const Task& frozen) {
  const Scene& scene = planner.scene();
  const std::optional<Plan> plan =
      isNextInTurn(model, frozen)
          ? planner.startNow({frozen, footingOf(scene, frozen, !frozen.record.outOfTurn)})
          : std::nullopt;
  plan&& isFreeNow(scene, frozen, plan->shares) ? launch(model, frozen, *plan)
                                                : model.setHoldsCpus(frozen, true);
}

}  // namespace giveway::scheduler
