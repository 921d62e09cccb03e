// The process that owns one run on one node. It outlives the agent, and enforces the time limit and the
// lease.
#pragma once

#include "agent/state/folders.hpp"

namespace giveway::agent {

// Returns once the run has ended and its result is safe. Agents connect to `listener`.
void supervise(const RunFolder& folder, const Descriptor& listener);

}  // namespace giveway::agent
