// Private nodes, reservations, headroom and maintenance: where the room is kept, and who may use it.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

// Puts every owned node and Reservation on the timeline. Headroom goes to as few nodes as can give it.
// Returns whether any reservation is now on other nodes than before.
bool layOutRooms(State& state);
// Whether work that cannot be preempted sits in some headroom, which may then be better kept elsewhere.
bool headroomIsOccupied(const State& state);

const Room* roomOf(const Node& node, const std::string& reservation);

// Whether the task has first call on this node at that time.
bool hasFirstCall(const State& state, const Task& task, NodeIndex node, Time at);

// The most that the task may take of the node between two times, by the room that is kept there for others.
// With `yields`, it may run into maintenance that will displace it.
Resources guestLimit(const State& state, const Task& task, NodeIndex node, Time from, Time until,
                     bool yields);
// The same for a task that names a reservation, by that reservation's size and time.
Resources reservedLimit(const State& state, const Task& task, NodeIndex node, Time from, Time until);
// Both, for an empty node at any time: only owners and the size of its own reservation count.
Resources lastingLimit(const Job& job, const Node& node);

}  // namespace giveway::scheduler
