#include "tests/net/authority.hpp"

#include <openssl/x509v3.h>

#include "net/openssl.hpp"

namespace giveway::test {

net::Identity makeAuthority() {
  namespace openssl = net::openssl;
  const std::string keyPem = net::generateKey();
  const auto key = openssl::readPrivateKey(keyPem);
  const openssl::Owned<X509> certificate(X509_new());
  X509_set_version(certificate.get(), X509_VERSION_3);
  // Every authority has this name, so a foreign one differs only in its key.
  X509_NAME* name = X509_get_subject_name(certificate.get());
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, reinterpret_cast<const unsigned char*>("ca"), -1, -1,
                             0);
  X509_set_issuer_name(certificate.get(), name);
  X509_set_pubkey(certificate.get(), key.get());
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -3600);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  const openssl::Owned<X509_EXTENSION> isAuthority(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, "critical,CA:TRUE"));
  X509_add_ext(certificate.get(), isAuthority.get(), -1);
  openssl::require(X509_sign(certificate.get(), key.get(), EVP_sha256()) > 0, "make an authority");
  return {.certificate = openssl::toPem(*certificate), .key = keyPem};
}

net::Identity makeIdentity(const net::Identity& authority, const net::Subject& subject,
                           std::chrono::seconds lifetime) {
  const std::string key = net::generateKey();
  return {.certificate = net::issueCertificate(authority, net::publicKeyOf(key), subject, lifetime),
          .key = key};
}

}  // namespace giveway::test
