// A round is one call of Scheduler::schedule(). It takes in what has changed, and then makes passes over the
// queue until one leaves nothing to do. A round's effort is bounded: if that runs out, the next round goes
// on.
#pragma once

#include "operator/scheduler/cycle/admission.hpp"
#include "operator/scheduler/cycle/pass.hpp"

namespace giveway::scheduler {

class Rounds {
 public:
  Rounds(Model& model, Planner& planner) : model_(model), planner_(planner) {}

  Round run();
  // The first steps of a paused pass have not seen this input.
  void noteInput() { hasInputMeanwhile_ = hasInputMeanwhile_ || isPaused_; }

 private:
  struct Outcome {
    bool finished = false;
    Time wake = kNever;
    std::set<Rerun> reruns;
  };

  void catchUpWithCluster();
  Outcome makePasses(AdmissionEffort& admission);
  std::set<Rerun> endPass();
  Time nextEvent();

  Model& model_;
  Planner& planner_;
  Watch watch_{model_};
  PassProgress progress_;
  Time wake_ = kNever;  // its coming counts as input
  int passes_ = 0;      // that have ended since the last round that finished
  bool isPaused_ = false;
  bool hasInputMeanwhile_ = false;
};

}  // namespace giveway::scheduler
