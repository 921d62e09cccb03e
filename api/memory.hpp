// What nodes measure of a run's memory. It changes all the time, so no status holds it.
#pragma once

#include <map>

#include "api/units.hpp"

namespace giveway::api {

struct MemoryUse {
  Bytes used;    // all that cannot simply be dropped, so not the clean page cache
  Bytes kept;    // what it keeps, or would keep, when frozen: that and a margin
  Bytes pinned;  // of that, what cannot go to swap
  Bytes swapped;
  bool stalled = false;  // it cannot swap out as much as it was told to
  bool operator==(const MemoryUse&) const = default;
};

struct MemoryFigures {
  Bytes used;
  Bytes swapped;
  Bytes dumped;
};

// Of all jobs, or of one.
using MemoryByNode = std::map<std::string, MemoryFigures>;

}  // namespace giveway::api
