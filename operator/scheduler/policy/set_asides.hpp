// Private nodes, Reservations, headroom and maintenance: where room is set aside, and who may use it. An
// account that it is set aside for is at home there, and any other is a guest.
#pragma once

#include <vector>

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

using Layout = std::vector<std::vector<SetAside>>;  // by node

// Headroom goes to as few nodes as can give it.
Layout layOutSetAsides(const Scene& scene);
// Whether work that cannot be preempted sits in some headroom, which may then be better kept elsewhere.
bool headroomIsOccupied(const Scene& scene);

bool isAtHome(const Scene& scene, const Task& task, NodeIndex node, Time at);

// Whether a task that has started would stay in the way of that, should it still be there.
bool cannotLeave(const Task& task, const SetAside& setAside);

// The most that the task may take of the node between two times, given what is set aside there for others.
// With `yields`, it may run into maintenance that will displace it.
Resources guestLimit(const Scene& scene, const Task& task, NodeIndex node, Time from, Time until,
                     bool yields);
// The same for a task that names a Reservation, by that Reservation's size and time.
Resources reservedLimit(const Scene& scene, const Task& task, NodeIndex node, Time from, Time until);
// Both, for an empty node at any time: only owners and the size of its own Reservation count.
Resources lastingLimit(const Job& job, const Node& node);

}  // namespace giveway::scheduler
