// A /dev/shm and System V segments of a run's own. The node's would outlive the run, and hold memory that
// counts as free.
#pragma once

#include <vector>

#include "agent/system/posix.hpp"

namespace giveway::agent {

inline constexpr const char* kSharedMemoryFolder = "/dev/shm";

bool isInSharedMemory(const Path& path);

// Whether this process may make such things, and they would hide none of `needed`. If root may not, it logs
// why.
bool canHavePrivateSharedMemory(const std::vector<Path>& needed);

// For this process and its later children, until it is destroyed. That frees what they left.
class PrivateSharedMemory {
 public:
  PrivateSharedMemory();
  PrivateSharedMemory(const PrivateSharedMemory&) = delete;
  PrivateSharedMemory& operator=(const PrivateSharedMemory&) = delete;
  ~PrivateSharedMemory();
};

}  // namespace giveway::agent
