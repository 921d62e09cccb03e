// Under systemd, a program may change only cgroups that were delegated to it (systemd's
// CGROUP_DELEGATION.md). Jobs must outlive the agent's service, so they get a scope of their own. A sleeping
// process keeps that in being.
#pragma once

#include <optional>

#include "agent/system/posix.hpp"

namespace giveway::agent {

inline constexpr const char* kKeeper = "keeper";  // that process's cgroup, within the scope

// For a place such as /giveway, on a machine that systemd runs: the cgroup of giveway.scope, which is started
// if need be. Nothing for other places and machines.
std::optional<Path> delegatedPlaceFor(const Path& place);

void dismissKeeper(const Path& root);  // if that tree has one

}  // namespace giveway::agent
