// Whether a frozen run can be dumped so that it can also be restored. CRIU would leave some things behind
// without a word, and takes others that a restore with the user's rights cannot bring back.
#pragma once

#include <sys/types.h>

#include "agent/isolation/user.hpp"
#include "agent/system/posix.hpp"

namespace giveway::agent {

// As root, from within the run's ProcessSpace. Returns the process from which all others descend, or throws.
pid_t checkFitForDump(const Path& cgroup, const User& user);

}  // namespace giveway::agent
