// Who may displace whom, and whose plans come first. Every rule of precedence is here.
#pragma once

#include "operator/scheduler/model/model.hpp"
#include "operator/scheduler/policy/ways.hpp"

namespace giveway::scheduler {

enum class Right {
  None,
  Owner,     // the node is set aside for its account, and the other is a guest there
  Tier,      // its tier preempts the other's
  Floor,     // it is within its account's floor, and the other's account stays at or above its own
  Turn,      // the other is opportunistic and started out of turn
  Harmless,  // the other is parked, or frozen for it already, so a swap or a dump costs it nothing
};

Right rightToDisplace(const Scene& scene, const Bid& bid, const Task& other, NodeIndex node, Time at);
inline Way wayOf(const Task& victim, Right right) {
  return right == Right::Turn ? wayOutOfTurn(*victim.job) : wayOf(victim);
}

// When a task may first be told to go.
Time protectedUntil(Time now, const Task& victim, Right right);

// Whether a task that starts at `start` may run into a plan, because the plan's task could displace it in
// time.
bool mayYieldTo(const Scene& scene, const Bid& bid, const Span& planned, NodeIndex node, Time start);

// Whether the bid may take the room that another task's plan has.
bool outranks(const Scene& scene, const Bid& bid, const Span& planned, NodeIndex node, Time at);

// No more CPUs than these can be had by displacing others. It is a quick way to rule a search out.
std::int64_t mostDisplaceableCpus(const Model& model, const Bid& bid);

}  // namespace giveway::scheduler
