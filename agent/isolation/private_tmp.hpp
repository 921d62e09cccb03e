// A /tmp of a run's own. It is a folder in the node's /tmp, so it fills the disk that /tmp is meant to fill.
#pragma once

#include <vector>

#include "agent/state/folders.hpp"

namespace giveway::agent {

class PrivateTmp {
 public:
  // For a process that has a mount namespace of its own. What the node's /tmp has on the way to `needed`
  // stays in sight.
  PrivateTmp(const RunFolder& folder, const std::vector<Path>& needed);
  PrivateTmp(const PrivateTmp&) = delete;
  PrivateTmp& operator=(const PrivateTmp&) = delete;
  ~PrivateTmp();

 private:
  Path outer_;
  Descriptor lock_;
};

bool wouldBeInPrivateTmp(const Path& file);
void removePrivateTmp(const RunFolder& folder);  // if it has one that no supervisor looks after

}  // namespace giveway::agent
