// The runs in a state folder, and what is left of them once their supervisors are gone.
#pragma once

#include <vector>

#include "agent/daemon/launcher.hpp"
#include "agent/state/folders.hpp"

namespace giveway::agent {

// A run whose files a power cut has spoilt comes with its key alone, and with no boot id.
std::vector<FoundRun> storedRuns(const StateFolder& state);
Status storedStatus(const RunFolder& folder);

// Kills the processes of a run whose supervisor is dead, and returns whether all are gone.
bool killOrphans(const FoundRun& run);
void eraseRun(const StateFolder& state, const FoundRun& run);

// The steps from `offset` on, which it moves past them.
std::vector<api::Step> storedSteps(const RunFolder& folder, std::int64_t& offset);

}  // namespace giveway::agent
