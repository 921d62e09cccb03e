#include "net/certificates.hpp"

#include <gmock/gmock.h>

#include "net/sealing.hpp"
#include "tests/net/authority.hpp"

namespace giveway::net {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Certificates, HoldTheSubjectKeyAndLifetimeAskedFor) {
  const Subject subject{.name = std::string(253, 'n'), .unit = "a/b,CN=c"};
  const Identity identity = test::makeIdentity(test::makeAuthority(), subject, 48h);
  const CertificateFacts facts = inspect(identity.certificate);
  EXPECT_EQ(facts.subject, subject);
  EXPECT_EQ(facts.publicKey, publicKeyOf(identity.key));
  EXPECT_LE(facts.notBefore, std::chrono::system_clock::now() - 1h);
  EXPECT_EQ(std::chrono::round<std::chrono::minutes>(facts.notAfter - facts.notBefore), 49h);
}

TEST(Certificates, AreNotIssuedWithAnotherAuthoritysKey) {
  const Identity mixed{.certificate = test::makeAuthority().certificate, .key = generateKey()};
  EXPECT_THAT([&] { test::makeIdentity(mixed, {.name = "n"}); },
              ThrowsMessage<std::runtime_error>(HasSubstr("the authority's certificate with its key")));
}

TEST(Certificates, WhatIsNotPemIsRefusedByName) {
  EXPECT_THAT([] { inspect(""); }, ThrowsMessage<std::runtime_error>(HasSubstr("certificate")));
  EXPECT_THAT([] { publicKeyOf("junk"); }, ThrowsMessage<std::runtime_error>(HasSubstr("private key")));
  EXPECT_THAT([] { fingerprintOf("junk"); }, ThrowsMessage<std::runtime_error>(HasSubstr("public key")));
}

TEST(Certificates, AFingerprintDependsOnTheKeyAndNotOnItsText) {
  const std::string key = publicKeyOf(generateKey());
  EXPECT_THAT(fingerprintOf(key), testing::MatchesRegex("[0-9a-f]{64}"));
  EXPECT_EQ(fingerprintOf(key), fingerprintOf("a comment\n" + key));
  EXPECT_NE(fingerprintOf(key), fingerprintOf(publicKeyOf(generateKey())));
}

TEST(Secrets, MatchOnlyInFull) {
  EXPECT_TRUE(sameSecret("secret", "secret"));
  EXPECT_FALSE(sameSecret("secret", "secreT"));
  EXPECT_FALSE(sameSecret("secret", "secre"));
  EXPECT_FALSE(sameSecret("secret", ""));
}

TEST(Sealing, OpensOnlyWithItsKeyForItsOwnerAndUnaltered) {
  const Identity identity = generateSealingIdentity();
  const std::string bytes("TOKEN=\xff\r\n\0more", 14);
  std::string sealed = Sealer({identity.certificate}).seal("ada", bytes);
  EXPECT_EQ(sealed.find("TOKEN"), sealed.npos);
  EXPECT_EQ(Sealer(identity).unseal("ada", sealed), bytes);
  EXPECT_THROW(Sealer(identity).unseal("ad", sealed), std::runtime_error);
  EXPECT_THROW(Sealer(generateSealingIdentity()).unseal("ada", sealed), std::runtime_error);
  sealed[sealed.size() - 20] ^= 1;
  EXPECT_THROW(Sealer(identity).unseal("ada", sealed), std::runtime_error);
}

}  // namespace
}  // namespace giveway::net
