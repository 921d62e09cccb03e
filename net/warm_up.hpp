#pragma once

namespace giveway::net {

// OpenSSL loads its tables at their first use, which takes longer than a handshake. This does so ahead of
// need.
void warmUpTls() noexcept;

}  // namespace giveway::net
