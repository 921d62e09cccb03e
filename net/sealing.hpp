// Encrypts bytes so that only the holder of one key can read them. It is OpenSSL's CMS, with AES-256-GCM.
// Each function throws std::runtime_error.
#pragma once

#include <string>

#include "net/certificates.hpp"

namespace giveway::net {

Identity generateSealingIdentity();  // its certificate only carries the public key

// What is sealed for one `owner` does not open for another, so a copy is of no use to whoever takes it.
std::string seal(const std::string& certificate, const std::string& owner, const std::string& bytes);
std::string unseal(const Identity& identity, const std::string& owner, const std::string& sealed);

}  // namespace giveway::net
