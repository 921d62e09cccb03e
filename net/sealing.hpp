// Encrypts bytes so that only the holder of one key can read them. It is OpenSSL's CMS, with AES-256-GCM.
// Each function throws std::runtime_error.
#pragma once

#include <memory>
#include <string>

#include "net/certificates.hpp"

namespace giveway::net {

Identity generateSealingIdentity();  // its certificate only carries the public key

// What is sealed for one `owner` does not open for another, so a copy is of no use to whoever takes it.
class Sealer {
 public:
  // With no key it can only seal. Reading the identity takes longer than using it.
  explicit Sealer(const Identity& identity);

  std::string seal(const std::string& owner, const std::string& bytes) const;
  std::string unseal(const std::string& owner, const std::string& sealed) const;

 private:
  struct Keys;
  std::shared_ptr<const Keys> keys_;
};

}  // namespace giveway::net
