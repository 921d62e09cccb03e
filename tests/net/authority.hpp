#pragma once

#include "net/certificates.hpp"

namespace giveway::test {

net::Identity makeAuthority();
net::Identity makeIdentity(const net::Identity& authority, const net::Subject& subject,
                           std::chrono::seconds lifetime = std::chrono::hours(1));

}  // namespace giveway::test
