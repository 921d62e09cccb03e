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

  void leave() const;  // in a child, which then sees what the node sees

 private:
  std::vector<std::pair<Descriptor, Path>> outerSpaces_;  // each with the name by which a child opens it
};

}  // namespace giveway::agent
