// Private nodes, reservations, headroom and maintenance: where the room is kept, and who may use it.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

// Puts every owned node and Reservation on the timeline. Headroom goes to as few nodes as can give it.
void layOutRooms(State& state);
// Whether work that cannot be preempted sits in some headroom, which may then be better kept elsewhere.
bool headroomIsOccupied(const State& state);

// Whether the task has first call on this node at that time.
bool hasFirstCall(const State& state, const Task& task, NodeIndex node, Time at);

// The most that the task may take of the node between two times, by the room that is kept there for others.
// With `yields`, it may run into maintenance that will displace it.
Resources guestLimit(const State& state, const Task& task, NodeIndex node, Time from, Time until,
                     bool yields);
// The same for an empty node at any time: only owners count.
Resources lastingGuestLimit(const Job& job, const Node& node);

}  // namespace giveway::scheduler
