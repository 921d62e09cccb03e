#include "operator/scheduler/cycle/round.hpp"

#include "operator/scheduler/cycle/enforcement.hpp"
#include "operator/scheduler/cycle/giving_way.hpp"
#include "operator/scheduler/cycle/parking.hpp"
#include "operator/scheduler/policy/set_asides.hpp"

namespace giveway::scheduler {
namespace {

constexpr int kMostPasses = 16;  // most rounds need one or two

}  // namespace

Round Rounds::run() {
  if (model_.now() >= wake_) noteInput();
  model_.noteRound();
  catchUpWithCluster();
  model_.agenda().admitThoseDue(model_.now());
  AdmissionEffort admission{model_.settings().roundEffort, model_.settings().roundEffort};
  Outcome outcome;
  if (admitJobs(model_, admission)) {
    const Time parkingDue = enforceParking(model_, watch_.restlessFrozen());
    callOffNeedlessSwaps(model_, watch_.restlessFrozen());  // anew, since parking may have stopped some
    enforceMaintenance(model_);
    const Time podsDue = enforcePods(model_);
    outcome = makePasses(admission);
    const Time maintenanceDue = enforceMaintenance(model_);  // again, for the tasks that have just started
    outcome.wake = std::min({outcome.wake, parkingDue, maintenanceDue, podsDue});
  }
  wake_ = std::min(outcome.wake, nextEvent());
  Round round = model_.journal().take();
  round.reruns = std::move(outcome.reruns);
  round.unfinished = !outcome.finished || model_.agenda().review().has_value();
  round.wake = wake_;
  return round;
}

void Rounds::catchUpWithCluster() {
  model_.linkAccounts();
  model_.exhaustBudgets();
  model_.shrinkNodesForPods();
  const Scene& scene = planner_.scene();
  if (model_.clusterHasChanged() || headroomIsOccupied(scene)) model_.layOut(layOutSetAsides(scene));
}

// The operator has no tick, so whatever one pass makes possible must be done before the round counts as
// finished.
Rounds::Outcome Rounds::makePasses(AdmissionEffort& admission) {
  Outcome outcome;
  for (std::int64_t effort = model_.settings().roundEffort; effort > 0 && admitJobs(model_, admission);) {
    const PassResult pass =
        runPass(model_, planner_, watch_, progress_, {effort, passes_ + 1 >= kMostPasses});
    effort -= pass.effort;
    outcome.wake = pass.wake;
    isPaused_ = !pass.finished;
    if (isPaused_) break;
    std::set<Rerun> reruns = endPass();
    outcome.finished = reruns.empty();
    outcome.reruns.merge(reruns);
    if (outcome.finished) break;
  }
  if (outcome.finished) passes_ = 0;
  return outcome;
}

// Returns why another pass is needed.
std::set<Rerun> Rounds::endPass() {
  std::set<Rerun> reruns = std::exchange(progress_, {}).reruns;
  if (++passes_ >= kMostPasses) reruns.clear();  // plans may push each other back and forth for ever
  if (!model_.agenda().toAdmit().empty()) reruns.insert(Rerun::JobsToAdmit);
  if (std::exchange(hasInputMeanwhile_, false)) {
    reruns.insert(Rerun::InputMeanwhile);
    passes_ = 0;
  }
  return reruns;
}

// The next moment at which something happens with no input.
Time Rounds::nextEvent() {
  Agenda& agenda = model_.agenda();
  const Time alarm = agenda.nextAlarmAfter(model_.now());
  const bool anyoneWaits = model_.queue().size() > 0 || !model_.frozen().empty();
  return std::min({anyoneWaits ? alarm : kNever, model_.accounts().nextExhaustion(),
                   model_.nextReservationChange(),
                   agenda.deferred().empty() ? kNever : agenda.deferred().begin()->first});
}

}  // namespace giveway::scheduler
