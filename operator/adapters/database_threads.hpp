// The controller's way to a real database: a thread and a connection for each lane.
#pragma once

#include <array>
#include <memory>

#include "net/event_loop.hpp"
#include "operator/ports.hpp"

namespace giveway::controller {

// A thread may be stuck in the database, so none is waited for. End the process with std::quick_exit.
class DatabaseThreads : public Database {
 public:
  // `onNews` is called on the loop after each piece of work.
  DatabaseThreads(net::EventLoop& loop, const std::string& url, net::Callback onNews);
  ~DatabaseThreads() override;

  void submit(Lane lane, Work work, Done done) override;

 private:
  struct Worker;

  net::Callback onNews_;
  std::array<std::shared_ptr<Worker>, 3> workers_;
};

}  // namespace giveway::controller
