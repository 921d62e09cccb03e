// How one node looks to one task that wants it for a while.
//
// At its start, the task may count on displacing whom it has a right to. At the start of each plan that it
// must respect, it must leave room for that plan's holder, who may count on displacing whom *it* has a right
// to.
#pragma once

#include "operator/scheduler/rights.hpp"

namespace giveway::scheduler {

enum class Evict {
  Nobody,   // it starts in room that is free
  FromNow,  // it starts when victims, who are told now, have left
  ByThen,   // it starts at a set time, and victims are told early enough
};

struct Query {
  const Task& task;
  Evict evict = Evict::Nobody;
  bool yields = false;            // it may run into the plans of those who could displace it
  bool freezingFreesAll = false;  // untrue, and only asked to explain why nothing is frozen
};

struct Opening {
  Resources free;          // at the start, with no victim
  Resources displaceable;  // what victims would add to that
  Resources limit;         // what later plans and kept rooms leave
  Time nextPlan = kNever;  // the first that it must respect, even beyond its end
  bool disturbs = false;   // it would be in the way of a plan that it outranks

  Resources roomWith(const Resources& freeAtStart) const;
};

Opening openingOn(const State& state, const Query& query, NodeIndex node, Time from, Time until);

// What the task would get by displacing a running span's task, and by which right.
std::pair<Resources, Right> reliefFrom(const State& state, const Query& query, const Span& span,
                                       NodeIndex node, Time at);

}  // namespace giveway::scheduler
