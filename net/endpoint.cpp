#include <arpa/inet.h>

#include <charconv>
#include <stdexcept>

#include "net/channel.hpp"

namespace giveway::net {

Endpoint parseEndpoint(const std::string& text) {
  const auto invalid = [&](const std::string& why) {
    return std::invalid_argument("\"" + text + "\" " + why + "; write host:port, or [address]:port for IPv6");
  };
  const auto colon = text.rfind(':');
  if (colon == std::string::npos || text.ends_with(']')) throw invalid("has no port");

  Endpoint endpoint{.host = text.substr(0, colon)};
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data() + colon + 1, end, endpoint.port);
  if (error != std::errc() || rest != end) throw invalid("has a port that is not a number from 0 to 65535");

  const bool bracketed = endpoint.host.starts_with('[') && endpoint.host.ends_with(']');
  if (bracketed) endpoint.host = endpoint.host.substr(1, endpoint.host.size() - 2);
  if (endpoint.host.find_first_of(bracketed ? "[]/ " : "[]/ :") != std::string::npos) {
    throw invalid("has an invalid host");
  }
  return endpoint;
}

std::string toString(const Endpoint& endpoint) {
  const bool isV6 = endpoint.host.find(':') != std::string::npos;
  return (isV6 ? "[" + endpoint.host + "]" : endpoint.host) + ":" + std::to_string(endpoint.port);
}

bool isIpAddress(const std::string& text) {
  in6_addr address{};
  return ::inet_pton(AF_INET, text.c_str(), &address) == 1 ||
         ::inet_pton(AF_INET6, text.c_str(), &address) == 1;
}

}  // namespace giveway::net
