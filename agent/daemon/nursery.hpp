// A small process that forks supervisors and log readers for the agent. It is made before the agent has
// threads or connections, so that its children inherit neither. It needs no exec, which saves milliseconds
// and works where the agent has left its container's file system for the host's.
#pragma once

#include <functional>

#include "agent/state/folders.hpp"

namespace giveway::agent {

class Nursery {
 public:
  explicit Nursery(const std::function<void(pid_t)>& place);  // `place` moves the nursery to its cgroup
  ~Nursery();

  void startSupervisor(const RunFolder& folder, Descriptor listener);
  Descriptor startLogReader(const api::ReadLog& request);  // a socket that brings one framed api::LogPiece

  int lifeline() const { return socket_.get(); }  // readable once the nursery has died

 private:
  Descriptor socket_;
  pid_t process_ = 0;
};

}  // namespace giveway::agent
