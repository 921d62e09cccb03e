// The socket at which users' commands call. The kernel says who they are, and the operator answers.
#pragma once

#include <deque>

#include "agent/daemon/look_ups.hpp"
#include "agent/system/posix.hpp"
#include "net/channel.hpp"

namespace giveway::agent {

class UserSocket {
 public:
  // `relay` passes a call on to the operator, or else returns why it cannot.
  using Relay = std::function<std::optional<api::RelayedAnswer>(const api::RelayedCall&)>;

  UserSocket(net::EventLoop& loop, const Path& path, LookUps& lookUps, Relay relay);

  void answer(const api::RelayedAnswer& answer);
  void lostOperator();

 private:
  struct User {
    std::deque<Descriptor> waiting;
    std::size_t connections = 0;  // with those that wait
    int places = 0;               // calls that may take much memory
    api::Person person;
    std::optional<Duration> knownSince;
    bool isBeingLookedUp = false;
  };

  struct Call {
    Call(net::EventLoop& loop, std::uint32_t caller) : uid(caller), deadline(loop) {}
    std::uint32_t uid;
    std::unique_ptr<net::Channel> channel;  // none once the command has gone
    net::Timer deadline;
    bool hasPlace = true;
    bool isRelayed = false;  // and not yet answered
  };

  void accept();
  void admit(std::uint32_t uid);
  void lookUp(std::uint32_t uid);
  void begin(std::uint32_t uid, Descriptor socket);
  void hear(std::int64_t request, const std::string& text);
  void end(std::int64_t request);

  net::EventLoop& loop_;
  LookUps& lookUps_;
  Relay relay_;
  Descriptor listener_;
  net::DescriptorWatch watch_;
  std::size_t mostConnections_;
  std::size_t connections_ = 0;
  std::map<std::uint32_t, User> users_;
  std::map<std::int64_t, Call> calls_;
  std::int64_t lastRequest_ = 0;
};

}  // namespace giveway::agent
