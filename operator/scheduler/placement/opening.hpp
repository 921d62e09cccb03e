// How one node looks to one task that wants it for a while.
//
// At its start, the task may count on displacing whom it has a right to. At the start of each plan that it
// must respect, it must leave room for that plan's task, which may count on displacing whom *it* has a right
// to.
#pragma once

#include "operator/scheduler/policy/ladder.hpp"

namespace giveway::scheduler {

enum class Evict {
  Nobody,   // it starts in room that is free
  FromNow,  // it starts when victims, who are told now, have left
  ByThen,   // it starts at a set time, and victims are told early enough
};

struct Query {
  Bid bid;
  Evict evict = Evict::Nobody;
  bool yields = false;            // it may run into the plans of those who could displace it
  bool freezingFreesAll = false;  // untrue, and only asked to explain why nothing is frozen
};

// A shortage of something that the task does not ask for is no obstacle, so no amount stays below zero.
inline Resources usable(Resources room) { return std::move(room.raiseTo({})); }

struct Opening {
  Resources free;          // at the start, with no victim
  Resources displaceable;  // what victims would add to that
  Resources limit;         // what later plans and set-asides leave
  Time nextPlan = kNever;  // the first that it must respect, even beyond its end
  bool disturbs = false;   // it would be in the way of a plan that it outranks

  Resources roomWith(Resources freeAtStart) const {
    Resources room = withinSwap(std::move(freeAtStart));
    room.capAt(limit).raiseTo({});
    return room;
  }
  Resources mostRoom() const { return roomWith(free + displaceable); }
  bool hasNoCpus() const { return free.cpus + displaceable.cpus <= 0 || limit.cpus <= 0; }
};

Opening openingOn(const Scene& scene, const Query& query, NodeIndex node, Time from, Time until);

// Whether a task runs there now with which, by spec.exclusiveUser, this one may not share the node.
bool isShunned(const Scene& scene, const Task& task, NodeIndex node);

// How a span's task could give way in time, and by which right.
struct Gain {
  Ladder ladder;
  Right right = Right::None;
};
// What it frees of the span by going down to that rung, or to the nearest above it that it has.
Resources amountOf(const Scene& scene, const Query& query, const Span& span, const Gain& gain,
                   Rung rung = kLeave);
Gain gainFrom(const Scene& scene, const Query& query, const Span& span, NodeIndex node, Time at);
Gain gainForPods(const Scene& scene, const Span& span);

}  // namespace giveway::scheduler
