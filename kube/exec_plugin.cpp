#include "kube/exec_plugin.hpp"

#include <ctime>
#include <stdexcept>
#include <system_error>

#include <yaml-cpp/binary.h>
#include <nlohmann/json.hpp>

#include "kube/subprocess.hpp"

namespace giveway::kube {
namespace {

using nlohmann::json;

std::string execInfo(const Config& config) {
  json spec = {{"interactive", false}};
  if (config.exec->provideClusterInfo) {
    json& cluster = spec["cluster"];
    cluster["server"] = config.server;
    if (!config.serverName.empty()) cluster["tls-server-name"] = config.serverName;
    if (!config.authority.empty()) {
      cluster["certificate-authority-data"] = YAML::EncodeBase64(
          reinterpret_cast<const unsigned char*>(config.authority.data()), config.authority.size());
    }
    if (!config.exec->clusterConfig.empty()) cluster["config"] = json::parse(config.exec->clusterConfig);
  }
  return json{{"apiVersion", config.exec->apiVersion}, {"kind", "ExecCredential"}, {"spec", spec}}.dump();
}

std::chrono::sys_seconds parseTimestamp(std::string text) {
  if (const auto dot = text.find('.'); dot != std::string::npos) {
    text.erase(dot, text.find_first_not_of("0123456789", dot + 1) - dot);
  }
  std::tm parts = {};
  const char* end = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S%z", &parts);
  if (end == nullptr || *end != '\0') {
    throw std::runtime_error("its expirationTimestamp \"" + text + "\" is not an RFC 3339 time");
  }
  const std::chrono::seconds offset(parts.tm_gmtoff);
  return std::chrono::sys_seconds(std::chrono::seconds(::timegm(&parts))) - offset;
}

std::string textAt(const json& object, const char* key) {
  const auto value = object.find(key);
  if (value == object.end() || value->is_null()) return {};
  if (!value->is_string()) throw std::runtime_error(std::string("its ") + key + " is not text");
  return value->get<std::string>();
}

// No message quotes the output, which may hold a secret.
Credentials parseAnswer(const std::string& output, const std::string& apiVersion) {
  const json answer = json::parse(output, nullptr, false);
  if (textAt(answer, "kind") != "ExecCredential" || !answer.contains("status")) {
    throw std::runtime_error("it did not print an ExecCredential with a status, in JSON");
  }
  if (textAt(answer, "apiVersion") != apiVersion) {
    throw std::runtime_error("it answered in \"" + textAt(answer, "apiVersion") +
                             "\", not in the kubeconfig's " + apiVersion);
  }
  const json& status = answer["status"];
  Credentials credentials{.token = textAt(status, "token")};
  const net::Identity identity{.certificate = textAt(status, "clientCertificateData"),
                               .key = textAt(status, "clientKeyData")};
  if (identity.certificate.empty() != identity.key.empty()) {
    throw std::runtime_error("it gave only one of clientCertificateData and clientKeyData");
  }
  if (!identity.key.empty()) credentials.identity = identity;
  if (credentials.token.empty() && !credentials.identity) {
    throw std::runtime_error("it gave neither a token nor a certificate");
  }
  if (const auto expiry = textAt(status, "expirationTimestamp"); !expiry.empty()) {
    credentials.expiry = parseTimestamp(expiry);
  }
  return credentials;
}

}  // namespace

Credentials runExecPlugin(const Config& config, const std::stop_token& stop) {
  const ExecPlugin& plugin = *config.exec;
  const std::string failed = "the credential plugin " + plugin.command + " failed: ";
  try {
    Command command{.program = plugin.command, .args = plugin.args, .env = plugin.env};
    command.env["KUBERNETES_EXEC_INFO"] = execInfo(config);
    return parseAnswer(outputOf(command, std::chrono::minutes(2), stop), plugin.apiVersion);
  } catch (const std::system_error& error) {
    throw std::runtime_error(
        failed + error.what() + "; " +
        (plugin.installHint.empty() ? "check that it is installed" : plugin.installHint));
  } catch (const std::exception& error) {
    throw std::runtime_error(failed + error.what());
  }
}

}  // namespace giveway::kube
