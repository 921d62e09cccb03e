#include "net/openssl.hpp"

#include <ctime>
#include <stdexcept>
#include <vector>

#include <openssl/err.h>
#include <openssl/pem.h>

namespace giveway::net::openssl {
namespace {

// Without this, OpenSSL asks at the terminal when it meets encrypted PEM.
int noPassword(char*, int, int, void*) { return -1; }

std::vector<Owned<X509>> readCertificates(const std::string& pem, const std::string& what) {
  const auto bio = reader(pem);
  std::vector<Owned<X509>> certificates;
  ERR_clear_error();
  while (X509* next = PEM_read_bio_X509(bio.get(), nullptr, noPassword, nullptr)) {
    certificates.emplace_back(next);
  }
  const bool reachedTheEnd = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  require(reachedTheEnd && !certificates.empty(), "read " + what + " as PEM");
  ERR_clear_error();
  return certificates;
}

std::string subjectField(const X509& certificate, int nid) {
  const X509_NAME* subject = X509_get_subject_name(&certificate);
  const int index = X509_NAME_get_index_by_NID(subject, nid, -1);
  if (index < 0) return {};
  const ASN1_STRING* value = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index));
  const unsigned char* bytes = ASN1_STRING_get0_data(value);
  return {bytes, bytes + ASN1_STRING_length(value)};
}

std::chrono::system_clock::time_point toTimePoint(const ASN1_TIME* time) {
  using Clock = std::chrono::system_clock;
  std::tm parts = {};
  require(ASN1_TIME_to_tm(time, &parts) == 1, "read a certificate's dates");
  // "Never expires" is written as the year 9999, which the clock cannot hold.
  const std::time_t seconds = ::timegm(&parts);
  return seconds < Clock::to_time_t(Clock::time_point::max()) ? Clock::from_time_t(seconds)
                                                              : Clock::time_point::max();
}

}  // namespace

Owned<BIO> reader(const std::string& text) {
  Owned<BIO> bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  require(bio != nullptr, "allocate a buffer");
  return bio;
}

std::string written(const std::function<int(BIO*)>& write) {
  const Owned<BIO> bio(BIO_new(BIO_s_mem()));
  require(bio && write(bio.get()) == 1, "encode");
  char* data = nullptr;
  const auto size = BIO_get_mem_data(bio.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

void require(bool succeeded, const std::string& action) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  throw std::runtime_error("cannot " + action + ": " + (reason != nullptr ? reason : "invalid input"));
}

Owned<X509> readCertificate(const std::string& pem) {
  return std::move(readCertificates(pem, "the certificate").front());
}

Owned<EVP_PKEY> readPrivateKey(const std::string& pem) {
  Owned<EVP_PKEY> key(PEM_read_bio_PrivateKey(reader(pem).get(), nullptr, noPassword, nullptr));
  require(key != nullptr, "read the private key as unencrypted PEM");
  return key;
}

Owned<EVP_PKEY> readPublicKey(const std::string& pem) {
  Owned<EVP_PKEY> key(PEM_read_bio_PUBKEY(reader(pem).get(), nullptr, noPassword, nullptr));
  require(key != nullptr, "read the public key as PEM");
  return key;
}

std::string toPem(const X509& certificate) {
  return written([&](BIO* bio) { return PEM_write_bio_X509(bio, &certificate); });
}

std::string privatePem(const EVP_PKEY& key) {
  return written(
      [&](BIO* bio) { return PEM_write_bio_PrivateKey(bio, &key, nullptr, nullptr, 0, nullptr, nullptr); });
}

std::string publicPem(const EVP_PKEY& key) {
  return written([&](BIO* bio) { return PEM_write_bio_PUBKEY(bio, &key); });
}

CertificateFacts factsOf(const X509& certificate) {
  const EVP_PKEY* key = X509_get0_pubkey(&certificate);
  require(key != nullptr, "read a certificate's public key");
  return {.subject = {.name = subjectField(certificate, NID_commonName),
                      .unit = subjectField(certificate, NID_organizationalUnitName)},
          .publicKey = publicPem(*key),
          .notBefore = toTimePoint(X509_get0_notBefore(&certificate)),
          .notAfter = toTimePoint(X509_get0_notAfter(&certificate))};
}

void trustOnly(SSL_CTX* context, const std::string& authorities) {
  Owned<X509_STORE> store(X509_STORE_new());
  require(store != nullptr, "allocate a certificate store");
  for (const auto& authority : readCertificates(authorities, "the certificate authority")) {
    require(X509_STORE_add_cert(store.get(), authority.get()) == 1, "trust the certificate authority");
  }
  X509_STORE_set_flags(store.get(), X509_V_FLAG_PARTIAL_CHAIN);  // the authority need not be a root
  SSL_CTX_set_cert_store(context, store.release());
}

void present(SSL_CTX* context, const Identity& identity) {
  const auto chain = readCertificates(identity.certificate, "the certificate");
  const auto key = readPrivateKey(identity.key);
  require(SSL_CTX_use_cert_and_key(context, chain.front().get(), key.get(), nullptr, 1) == 1,
          "use the certificate with its key");
  for (std::size_t i = 1; i < chain.size(); ++i) {
    require(SSL_CTX_add1_chain_cert(context, chain[i].get()) == 1, "use the certificate's chain");
  }
}

}  // namespace giveway::net::openssl
