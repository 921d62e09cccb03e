// Ownership of OpenSSL's objects, and the steps that its users in net/ share.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include <openssl/ssl.h>

#include "net/certificates.hpp"

namespace giveway::net::openssl {

struct Free {
  void operator()(BIGNUM* number) const { BN_free(number); }
  void operator()(BIO* bio) const { BIO_free(bio); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
  void operator()(X509* certificate) const { X509_free(certificate); }
  void operator()(X509_EXTENSION* extension) const { X509_EXTENSION_free(extension); }
  void operator()(X509_STORE* store) const { X509_STORE_free(store); }
};

template <typename T>
using Owned = std::unique_ptr<T, Free>;

// Throws "cannot <action>: <OpenSSL's reason>" unless `succeeded`.
void require(bool succeeded, const std::string& action);

Owned<BIO> reader(const std::string& text);                  // `text` must outlive the result
std::string written(const std::function<int(BIO*)>& write);  // `write` returns 1 on success

Owned<X509> readCertificate(const std::string& pem);
Owned<EVP_PKEY> readPrivateKey(const std::string& pem);
Owned<EVP_PKEY> readPublicKey(const std::string& pem);
std::string toPem(const X509& certificate);
std::string privatePem(const EVP_PKEY& key);
std::string publicPem(const EVP_PKEY& key);
CertificateFacts factsOf(const X509& certificate);

void trustOnly(SSL_CTX* context, const std::string& authorities);
void present(SSL_CTX* context, const Identity& identity);

}  // namespace giveway::net::openssl
