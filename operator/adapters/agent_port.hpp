// The TLS port that agents dial.
#pragma once

#include <map>
#include <memory>

#include "net/channel.hpp"
#include "operator/adapters/switchboard.hpp"
#include "operator/controller/controller.hpp"

namespace giveway::controller {

class AgentPort {
 public:
  // `onNews` is called after anything but a Ping has been handed to the controller.
  AgentPort(net::EventLoop& loop, const net::Endpoint& endpoint, const net::TlsSettings& settings,
            Controller& controller, Switchboard& switchboard, net::Callback onNews);
  ~AgentPort();

  void settleEarlyConnections();  // call it whenever the controller has worked

 private:
  class Connection;
  void accept(std::unique_ptr<net::Channel> channel);

  net::EventLoop& loop_;
  Controller& controller_;
  Switchboard& switchboard_;
  net::Callback onNews_;
  std::map<Connection*, std::unique_ptr<Connection>> connections_;
  // By node. They wait unread while a new leader lists the objects, since each new dial costs a handshake.
  std::map<std::string, std::unique_ptr<net::Channel>> early_;
  net::TlsListener listener_;
};

}  // namespace giveway::controller
