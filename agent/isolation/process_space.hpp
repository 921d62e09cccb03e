// Process ids and a /proc of a run's own, so that a restore can give each process the id that it had. There
// the run's spool folder has a name that is the same on every node.
#pragma once

#include <sys/types.h>

#include <functional>

#include "agent/system/posix.hpp"

namespace giveway::agent {

inline const Path kPortableSpool = "/run/giveway-job";
inline const Path kPortablePrograms = kPortableSpool / "bin";

class ProcessSpace {
 public:
  // For a restore, ids begin at 2: no job has had those.
  ProcessSpace(const Path& jobSpool, const Path& programs, bool isForRestore);
  ProcessSpace(const ProcessSpace&) = delete;
  ProcessSpace& operator=(const ProcessSpace&) = delete;
  ~ProcessSpace();  // kills all that is in it

  pid_t init() const { return init_; }  // a child of this process, which does nothing but hold the space open

  pid_t forkInto(const std::function<pid_t()>& fork) const;

 private:
  pid_t init_ = 0;
  Descriptor outerIds_;
  Descriptor innerIds_;
  Descriptor mounts_;
};

// From inside a space: new processes get ids above this one.
void continueIdsFrom(pid_t id);

}  // namespace giveway::agent
