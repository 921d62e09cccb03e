// The loop's Asio side, for the sources in net/ only.
#pragma once

#include <list>
#include <utility>  // Boost 1.74 uses std::exchange without including it

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>

#include "net/event_loop.hpp"

namespace giveway::net {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;

struct EventLoop::Impl {
  asio::io_context context;
  std::list<asio::signal_set> signals;
};

}  // namespace giveway::net
