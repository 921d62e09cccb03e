// A /dev/shm and System V segments of a run's own. The node's would outlive the run, and hold memory that
// counts as free.
#pragma once

#include <vector>

#include "agent/system/posix.hpp"

namespace giveway::agent {

inline constexpr const char* kSharedMemoryFolder = "/dev/shm";

bool isInSharedMemory(const Path& path);

// Whether runs can get their own /dev/shm: the agent must be allowed to mount one, and no path in `needed`
// may lie under it. An agent that is root logs why not.
bool canHavePrivateSharedMemory(const std::vector<Path>& needed);

// Gives this process and its later children their own shared memory. Destroying it frees what they left
// there.
class PrivateSharedMemory {
 public:
  PrivateSharedMemory();
  PrivateSharedMemory(const PrivateSharedMemory&) = delete;
  PrivateSharedMemory& operator=(const PrivateSharedMemory&) = delete;
  ~PrivateSharedMemory();
};

}  // namespace giveway::agent
