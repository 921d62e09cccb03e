#include "net/warm_up.hpp"

#include <stdexcept>

#include "net/openssl.hpp"

namespace giveway::net {

void warmUpTls() noexcept {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  if (!context) return;
  try {
    openssl::present(context.get(), generateAuthority("warm-up", std::chrono::seconds{1}));
  } catch (const std::exception&) {
    return;  // the real connection fails likewise, and says why
  }
}

}  // namespace giveway::net
