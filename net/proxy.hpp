// Which HTTP proxy an HTTPS call goes through, by the rules of Go, and so of kubectl.
#pragma once

#include <optional>
#include <string>

#include "net/channel.hpp"

namespace giveway::net {

struct Proxy {
  Endpoint endpoint;
  std::string user;
  std::string password;
};

Proxy parseProxy(
    const std::string& url);  // [http://][USER:PASSWORD@]HOST[:PORT]; throws std::invalid_argument

// From HTTPS_PROXY and NO_PROXY, in either case. Loopback is always reached directly.
std::optional<Proxy> proxyInEnvironment(const Endpoint& server);

}  // namespace giveway::net
