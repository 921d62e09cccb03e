// Plain HTTP for metrics and probes: GET only, with small limits on size and time.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "net/channel.hpp"
#include "net/event_loop.hpp"

namespace giveway::net {

struct Page {
  int status = 200;
  std::string body;
  std::string contentType = "text/plain; charset=utf-8";
};

class HttpServer {
 public:
  HttpServer(EventLoop& loop, const Endpoint& endpoint, std::function<Page(const std::string& path)> serve);
  ~HttpServer();

  std::uint16_t port() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace giveway::net
