// A listening TCP socket, for the servers in net/.
#pragma once

#include <functional>
#include <memory>

#include "net/channel.hpp"
#include "net/event_loop_impl.hpp"

#include <boost/asio/ip/tcp.hpp>

namespace giveway::net {

using Tcp = asio::ip::tcp;

class Acceptor {
 public:
  // Sockets arrive close-on-exec and with TCP_NODELAY. Throws std::runtime_error if it cannot listen.
  Acceptor(EventLoop& loop, const Endpoint& endpoint, std::function<void(Tcp::socket)> onAccept);

  std::uint16_t port() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace giveway::net
