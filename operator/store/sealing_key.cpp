#include "operator/store/sealing_key.hpp"

#include <nlohmann/json.hpp>

#include "api/base64.hpp"
#include "api/calls.hpp"
#include "api/inherited.hpp"
#include "api/json.hpp"
#include "log/log.hpp"

namespace giveway::controller {
namespace {

constexpr Duration kPace = std::chrono::minutes{1};
constexpr Duration kKeyRetryDelay = std::chrono::seconds{2};

}  // namespace

SealingKey::SealingKey(Store& store, const Clock& clock, std::string space, std::string authority)
    : store_(store),
      clock_(clock),
      secret_{{"v1", "secrets"}, std::move(space), "giveway-sealing"},
      authority_(std::move(authority)) {}

std::string SealingKey::viewToken() const { return net::deriveSecret(identity_.key, "views"); }

std::string SealingKey::administratorsPass() const {
  return net::deriveSecret(identity_.key, api::kAdministratorsPass);
}

std::string SealingKey::passFor(const std::string& space) const {
  const std::string expiry =
      std::to_string((clock_.wall() + std::chrono::hours{1}).time_since_epoch().count());
  return expiry + "." + net::deriveSecret(identity_.key, "pass " + space + " " + expiry);
}

bool SealingKey::isPassFor(const std::string& space, const std::string& pass) const {
  const std::string expiry = pass.substr(0, pass.find('.'));
  return std::strtoll(expiry.c_str(), nullptr, 10) > clock_.wall().time_since_epoch().count() &&
         net::sameSecret(pass,
                         expiry + "." + net::deriveSecret(identity_.key, "pass " + space + " " + expiry));
}

std::string SealingKey::seal(const std::string& space, const std::string& variables) {
  remember(space, api::toBase64(sealer_->seal(space, api::fromBase64(variables))), variables);
  return recent_.front().sealed;
}

std::string SealingKey::open(const api::Job& job) {
  const std::string& space = job.metadata.space;
  const std::string& sealed = job.spec.sealedEnv;
  for (const Opened& each : recent_) {
    if (each.space == space && each.sealed == sealed) return each.variables;
  }
  remember(space, sealed, api::toBase64(sealer_->unseal(space, api::fromBase64(sealed))));
  return recent_.front().variables;
}

void SealingKey::remember(const std::string& space, const std::string& sealed, const std::string& variables) {
  constexpr std::size_t kMostRemembered = 16;
  recent_.push_front({space, sealed, variables});
  if (recent_.size() > kMostRemembered) recent_.pop_back();
}

void SealingKey::adopt(net::Identity identity) {
  sealer_.emplace(identity);
  identity_ = std::move(identity);
  recent_.clear();
}

Time SealingKey::work() {
  if (busy_) return kNever;
  if (clock_.steady() < nextLook_) return nextLook_;
  busy_ = true;
  store_.submit({Verb::Get, secret_}, [this](const Answer& answer) { readSecret(answer); });
  return kNever;
}

void SealingKey::readSecret(const Answer& answer) {
  if (answer.reply.status == kNotFound) return createSecret();
  if (!answer.reply.ok()) return finish(answer.reply);
  try {
    const nlohmann::json data = api::parseJson(answer.reply.body).at("data");
    net::Identity stored{api::fromBase64(data.at("tls.crt")), api::fromBase64(data.at("tls.key"))};
    if (stored != identity_ && !net::belongTogether(stored)) throw std::runtime_error("they do not match");
    if (stored != identity_) adopt(std::move(stored));
  } catch (const std::exception& error) {
    return finish(
        {.error = "the Secret " + secret_.name + " needs the keys tls.crt and tls.key: " + error.what()});
  }
  publish();
}

// The key is published only once it is stored, so that nothing is sealed to a key that a crash could lose.
void SealingKey::createSecret() {
  if (identity_.key.empty()) adopt(net::generateSealingIdentity());
  const nlohmann::json body{
      {"apiVersion", "v1"},
      {"kind", "Secret"},
      {"metadata", {{"name", secret_.name}}},
      {"data",
       {{"tls.crt", api::toBase64(identity_.certificate)}, {"tls.key", api::toBase64(identity_.key)}}}};
  store_.submit({Verb::Create, secret_, body.dump()},
                [this](const Answer& answer) { answer.reply.ok() ? publish() : finish(answer.reply); });
}

void SealingKey::publish() {
  known_ = true;
  const kube::ObjectRef published{{"v1", "configmaps"}, "kube-public", "giveway"};
  store_.submit({Verb::Get, published}, [this, published](const Answer& answer) {
    if (!answer.reply.ok()) return finish(answer.reply);
    nlohmann::json object = api::parseJson(answer.reply.body);
    nlohmann::json& data = object["data"];
    const nlohmann::json before = data;
    data[api::kSealingCertificateKey] = identity_.certificate;
    data[api::kViewTokenKey] = viewToken();
    data[api::kNamespaceKey] = secret_.space;
    data["ca.crt"] = authority_;
    if (data == before) return finish(answer.reply);
    store_.submit({Verb::Replace, published, object.dump()},
                  [this](const Answer& written) { finish(written.reply); });
  });
}

void SealingKey::finish(const kube::Reply& reply) {
  busy_ = false;
  nextLook_ = clock_.steady() + (reply.ok() ? kPace : kKeyRetryDelay);
  if (std::exchange(complaint_, reply.error) != reply.error && !reply.ok())
    log::warning("cannot keep or publish the key that sbatch needs; will try again",
                 {{"error", reply.error}});
}

}  // namespace giveway::controller
