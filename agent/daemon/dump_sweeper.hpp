// Lists the dumps in the node's store, and removes those that the operator has no more use for. The store may
// be on a file server that hangs, so this is done on a thread.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "net/event_loop.hpp"

namespace giveway::agent {

class DumpSweeper {
 public:
  DumpSweeper(net::EventLoop& loop, const std::string& folder, const std::string& id,
              std::function<void()> onChange);
  DumpSweeper(const DumpSweeper&) = delete;
  DumpSweeper& operator=(const DumpSweeper&) = delete;
  ~DumpSweeper();

  void sweep(const std::string& installation, const std::vector<std::string>& needless);
  std::vector<std::string> dumps() const;  // as last seen

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace giveway::agent
