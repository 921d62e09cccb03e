#include "net/proxy.hpp"

#include <gmock/gmock.h>

#include <cstdlib>

namespace giveway::net {
namespace {

bool isDirect(const std::string& host, const char* noProxy) {
  ::setenv("HTTPS_PROXY", "proxy:3128", 1);
  ::setenv("NO_PROXY", noProxy, 1);
  return !proxyInEnvironment({host, 6443});
}

TEST(Proxies, AreSkippedForLoopbackAndForWhatNoProxyCovers) {
  for (const auto& [host, list] : {std::pair("localhost", "x"),
                                   {"127.3.2.1", "x"},
                                   {"::1", "x"},
                                   {"api.site.test", "*"},
                                   {"api.site.test", "x, SITE.test"},
                                   {"api.site.test", ".site.test"},
                                   {"api.site.test", "*.site.test:6443"},
                                   {"10.96.0.1", "10.96.0.0/12"},
                                   {"fd00::1", "fd00::/8"},
                                   {"fd00::1", "[fd00:0::1]:6443"}})
    EXPECT_TRUE(isDirect(host, list)) << host << " " << list;
  for (const auto& [host, list] : {std::pair("site.test", ".site.test"),
                                   {"mysite.test", "site.test"},
                                   {"site.test", "site.test:443"},
                                   {"10.112.0.1", "10.96.0.0/12"},
                                   {"10.96.0.1", "0.1"}})
    EXPECT_FALSE(isDirect(host, list)) << host << " " << list;
}

TEST(Proxies, HaveCredentialsThatNoMessageShows) {
  const Proxy proxy = parseProxy("http://ada:p%40ss@proxy/");
  EXPECT_EQ(std::tuple(proxy.user, proxy.password, toString(proxy.endpoint)),
            std::tuple("ada", "p@ss", "proxy:80"));
  EXPECT_THAT([] { parseProxy("socks5://ada:secret@proxy"); },
              testing::ThrowsMessage<std::invalid_argument>(
                  AllOf(testing::HasSubstr("socks5"), Not(testing::HasSubstr("secret")))));
}

}  // namespace
}  // namespace giveway::net
