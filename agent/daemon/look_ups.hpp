// Asks the node's user database on threads of their own, so that a slow answer holds up nobody else.
#pragma once

#include <mutex>

#include "api/protocol.hpp"
#include "net/event_loop.hpp"

namespace giveway::agent {

// Answers come on the loop, and never after this is gone.
class LookUps {
 public:
  explicit LookUps(net::EventLoop& loop) : mailbox_(std::make_shared<Mailbox>(&loop)) {}
  ~LookUps();

  // A person with no login if the database knows none, and nothing if it fails.
  void identify(std::uint32_t uid, std::function<void(const std::optional<api::Person>&)> done);
  // While one is under way, only the latest of those that follow is kept.
  void survey(const api::LookUp& request, std::function<void(const api::LookedUp&)> done);

 private:
  // A thread that hangs in the C library cannot be stopped, so it may outlive this object.
  struct Mailbox {
    explicit Mailbox(net::EventLoop* open) : loop(open) {}
    std::mutex mutex;
    net::EventLoop* loop;
  };

  void onThread(std::function<net::Callback()> work);

  std::shared_ptr<Mailbox> mailbox_;
  bool isSurveying_ = false;
  net::Callback nextSurvey_;
};

}  // namespace giveway::agent
