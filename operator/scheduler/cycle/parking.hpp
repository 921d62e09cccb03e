// A parked task is one that its time limit, its budget or its user keeps frozen. It would hold its memory and
// GPUs for ever, so others may have it swapped out or dumped, and its tier's maxParked ends it.
#pragma once

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

// Notes which tasks are parked, warns them and ends them. Returns when to look again.
Time enforceParking(Model& model, const std::vector<const Task*>& frozen);

}  // namespace giveway::scheduler
