// Where and when a waiting task is to start, or a frozen one to thaw.
#pragma once

#include <vector>

#include "operator/scheduler/model/job.hpp"

namespace giveway::scheduler {

// On what grounds a task asks for room.
struct Footing {
  bool inTurn = false;       // in queue order, and not as backfill
  bool withinFloor = false;  // its account stays within its floor
  bool promised = false;     // it keeps a plan, however far ahead, until it starts
  bool mayDisplace = true;   // its budget is enough to make that worth while
  bool operator==(const Footing&) const = default;
};

// A task as it asks for room.
struct Bid {
  const Task& task;
  Footing footing;
  bool takesAnySwitches = false;  // to find out whether spec.switches is what keeps it waiting
};

// One way of giving way.
struct Way {
  Action action = Action::None;
  Duration notice{};  // from being told until its room is free, at most

  bool operator==(const Way&) const = default;

  bool isOffered() const { return action != Action::None; }
  bool keepsProcesses() const { return action == Action::Freeze || action == Action::SwapOut; }
  bool startsAgain() const { return action == Action::Requeue; }
  bool losesWork() const { return action >= Action::Requeue; }
  bool comesBack() const { return isOffered() && action != Action::Cancel; }
};

struct Victim {
  TaskKey task;
  Way way;
  std::map<NodeIndex, std::int64_t> toSwap;  // bytes

  bool operator==(const Victim&) const = default;
};

struct Plan {
  Time start;
  Time end;
  std::vector<Share> shares;    // none while a promise waits for the next pass to give it a place
  std::vector<Victim> victims;  // that have yet to be told
  Duration granted{};           // its time limit
  // A claim has its room from now on, and starts the moment that its victims have left: by `start` at the
  // latest.
  bool claim = false;
  bool overstays = false;  // it runs into a plan whose task may displace it
  Time wasFor{};           // of a promise that waits for a place: the start that it had
  Footing footing;

  bool operator==(const Plan&) const = default;
};

// When its first victim is to be told, or else it is to start.
inline Time nextStepOf(const Plan& plan) {
  Time next = plan.start;
  for (const Victim& victim : plan.victims) next = std::min(next, plan.start - victim.way.notice);
  return next;
}

}  // namespace giveway::scheduler
