// Keeps the processes of a cgroup from opening some devices.
#pragma once

#include <vector>

#include "agent/state/records.hpp"
#include "agent/system/posix.hpp"

namespace giveway::agent {

void denyInVersionOne(const Path& cgroup, const std::vector<Device>& devices);

// Version 2 has no files for it, but runs a BPF program.
void denyInVersionTwo(const Path& cgroup, const std::vector<Device>& devices);
bool canDenyInVersionTwo();

}  // namespace giveway::agent
