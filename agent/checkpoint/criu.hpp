// Dumps and restores a run with CRIU. Those two run as root, in a child of the supervisor within the run's
// ProcessSpace, and throw with words for the job's user.
#pragma once

#include "agent/isolation/user.hpp"
#include "agent/state/folders.hpp"
#include "agent/state/records.hpp"

namespace giveway::agent {

void checkCriu(const Path& program);  // in the agent; throws if it cannot work with this kernel

// The run is frozen, and stays so. Returns the size of the dump, which is then whole on disk.
Bytes dumpRun(const Launch& launch, const User& user, const DumpNote& note);

// Becomes CRIU, which exits with 0 once the job's first process is a child of the supervisor and goes on.
[[noreturn]] void restoreRun(const Launch& launch, const User& user);

std::string complaintOfCriu(const RunFolder& run);  // from its log

}  // namespace giveway::agent
