// One pass over the queue, from the highest priority down. Pass::run() in pass.cpp lists its steps.
#pragma once

#include <set>
#include <utility>

#include "operator/scheduler/cycle/watch.hpp"
#include "operator/scheduler/placement/planner.hpp"

namespace giveway::scheduler {

// The steps in which the head of a line may be tried.
enum class Step { AtHome, Floor, InOrder, Backfill };

// What a pass remembers if the round's effort runs out, so that the next round can go on with it.
struct PassProgress {
  std::set<std::pair<JobId, Step>> turnedAway;  // these are not tried again
  std::set<Rerun> reruns;
};

struct PassOptions {
  std::int64_t effort = 0;  // that it may spend on tasks in line
  bool isLast = false;      // it serves every priority; earlier ones stop once plans have moved
};

struct PassResult {
  bool finished = true;
  std::int64_t effort = 0;  // spent
  Time wake = kNever;       // when the next victim of a plan must be told
};

PassResult runPass(Model& model, Planner& planner, Watch& watch, PassProgress& progress,
                   const PassOptions& options);

}  // namespace giveway::scheduler
