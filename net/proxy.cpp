#include "net/proxy.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdlib>
#include <sstream>
#include <stdexcept>

#include "net/https_client.hpp"

namespace giveway::net {
namespace {

std::string firstVariableOf(const char* upper, const char* lower) {
  for (const char* name : {upper, lower}) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return {};
}

std::string lowercase(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

// An address as 32 or 128 ones and zeros. Empty for a name.
std::string bitsOf(const std::string& host) {
  std::array<unsigned char, sizeof(in6_addr)> bytes{};
  const bool isSix = host.find(':') != host.npos;
  if (::inet_pton(isSix ? AF_INET6 : AF_INET, host.c_str(), bytes.data()) != 1) return {};
  std::string bits;
  for (const unsigned char byte : bytes) bits += std::bitset<8>(byte).to_string();
  return bits.substr(0, isSix ? 128 : 32);
}

// An entry of NO_PROXY: *, a network, an address, or a domain, which with a leading dot is only what is below
// it.
bool covers(std::string entry, const std::string& host, std::uint16_t port) {
  if (entry == "*") return true;
  const std::string address = bitsOf(host);
  if (const std::size_t slash = entry.find('/'); slash != entry.npos) {
    const std::string network = bitsOf(entry.substr(0, slash));
    const std::size_t length = std::strtoul(entry.c_str() + slash + 1, nullptr, 10);
    return !address.empty() && address.size() == network.size() &&
           address.starts_with(network.substr(0, length));
  }
  if (const std::string suffix = ":" + std::to_string(port); bitsOf(entry).empty() && entry.ends_with(suffix))
    entry.resize(entry.size() - suffix.size());
  std::erase_if(entry, [](char letter) { return letter == '[' || letter == ']' || letter == '*'; });
  if (!address.empty()) return address == bitsOf(entry);
  return host == entry || host.ends_with(entry.starts_with('.') ? entry : "." + entry);
}

}  // namespace

// No message quotes the URL, which may hold a password.
Proxy parseProxy(const std::string& url) {
  std::string rest = url;
  if (const std::size_t mark = rest.find("://"); mark != rest.npos) {
    if (const std::string scheme = lowercase(rest.substr(0, mark)); scheme != "http")
      throw std::invalid_argument("a proxy that speaks " + scheme +
                                  " is not supported; name one with http://");
    rest.erase(0, mark + 3);
  }
  Proxy proxy;
  if (const std::size_t at = rest.rfind('@'); at != rest.npos) {
    const std::size_t colon = std::min(rest.find(':'), at);
    proxy.user = percentDecode(rest.substr(0, colon));
    proxy.password = colon < at ? percentDecode(rest.substr(colon + 1, at - colon - 1)) : "";
    rest.erase(0, at + 1);
  }
  rest = rest.substr(0, rest.find('/'));
  proxy.endpoint = parseEndpoint(rest.ends_with(']') || rest.find(':') == rest.npos ? rest + ":80" : rest);
  if (proxy.endpoint.host.empty()) throw std::invalid_argument("the proxy's URL names no host");
  return proxy;
}

std::optional<Proxy> proxyInEnvironment(const Endpoint& server) {
  const std::string url = firstVariableOf("HTTPS_PROXY", "https_proxy");
  const std::string host = lowercase(server.host);
  if (url.empty() || host == "localhost") return std::nullopt;
  std::string direct = "127.0.0.0/8,::1," + lowercase(firstVariableOf("NO_PROXY", "no_proxy"));
  std::ranges::replace(direct, ',', ' ');
  std::istringstream entries(direct);
  for (std::string entry; entries >> entry;) {
    if (covers(entry, host, server.port)) return std::nullopt;
  }
  try {
    return parseProxy(url);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(std::string("HTTPS_PROXY: ") + error.what() + ", or add " + host +
                                " to NO_PROXY");
  }
}

}  // namespace giveway::net
