#include "net/sealing.hpp"

#include <openssl/cms.h>

#include <stdexcept>

#include "net/openssl.hpp"

namespace giveway::net {
namespace {

using openssl::Owned;
using openssl::require;
using Envelope = std::unique_ptr<CMS_ContentInfo, decltype(&CMS_ContentInfo_free)>;

}  // namespace

Identity generateSealingIdentity() {
  const std::string pem = generateKey();
  const auto key = openssl::readPrivateKey(pem);
  const Owned<X509> certificate(X509_new());
  require(certificate != nullptr, "allocate a certificate");
  X509_NAME* name = X509_get_subject_name(certificate.get());
  require(
      X509_NAME_add_entry_by_NID(name, NID_commonName, MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>("giveway-sealing"), -1, -1, 0) == 1 &&
          X509_set_issuer_name(certificate.get(), name) == 1 &&
          ASN1_INTEGER_set(X509_get_serialNumber(certificate.get()), 1) == 1 &&
          X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0) != nullptr &&
          ASN1_TIME_set_string(X509_getm_notAfter(certificate.get()), "99991231235959Z") == 1 &&
          X509_set_pubkey(certificate.get(), key.get()) == 1 &&
          X509_sign(certificate.get(), key.get(), nullptr) > 0,
      "make a certificate for sealing");
  return {openssl::toPem(*certificate), pem};
}

struct Sealer::Keys {
  Owned<X509> certificate;
  Owned<EVP_PKEY> key;
};

Sealer::Sealer(const Identity& identity)
    : keys_(std::make_shared<Keys>(
          Keys{openssl::readCertificate(identity.certificate),
               identity.key.empty() ? nullptr : openssl::readPrivateKey(identity.key)})) {}

std::string Sealer::seal(const std::string& owner, const std::string& bytes) const {
  const std::string content = owner + '\0' + bytes;
  const Envelope envelope(CMS_encrypt(nullptr, nullptr, EVP_aes_256_gcm(), CMS_BINARY | CMS_PARTIAL),
                          CMS_ContentInfo_free);
  require(envelope && CMS_add1_recipient_cert(envelope.get(), keys_->certificate.get(), 0) != nullptr &&
              CMS_final(envelope.get(), openssl::reader(content).get(), nullptr, CMS_BINARY) == 1,
          "seal");
  return openssl::written([&](BIO* bio) { return i2d_CMS_bio(bio, envelope.get()); });
}

std::string Sealer::unseal(const std::string& owner, const std::string& sealed) const {
  const Envelope envelope(d2i_CMS_bio(openssl::reader(sealed).get(), nullptr), CMS_ContentInfo_free);
  // An envelope that is not authenticated could be altered to name another owner.
  if (!envelope || OBJ_obj2nid(CMS_get0_type(envelope.get())) != NID_id_smime_ct_authEnvelopedData)
    throw std::runtime_error("it is damaged");
  bool opened = false;
  const std::string content = openssl::written([&](BIO* bio) {
    opened = CMS_decrypt(envelope.get(), keys_->key.get(), keys_->certificate.get(), nullptr, bio,
                         CMS_BINARY) == 1;
    return 1;
  });
  if (!opened) throw std::runtime_error("it was sealed to another key, or is damaged");
  if (!content.starts_with(owner + '\0')) throw std::runtime_error("it was not sealed for " + owner);
  return content.substr(owner.size() + 1);
}

}  // namespace giveway::net
