#include "kube/exec_plugin.hpp"

#include <stdexcept>
#include <system_error>

#include <unistd.h>
#include <nlohmann/json.hpp>

#include "api/base64.hpp"
#include "api/units.hpp"
#include "net/subprocess.hpp"

namespace giveway::kube {
namespace {

using nlohmann::json;

std::string execInfo(const Config& config, bool interactive) {
  json spec = {{"interactive", interactive}};
  if (config.exec->provideClusterInfo) {
    json& cluster = spec["cluster"];
    cluster["server"] = config.server;
    if (!config.serverName.empty()) cluster["tls-server-name"] = config.serverName;
    if (!config.proxyUrl.empty()) cluster["proxy-url"] = config.proxyUrl;
    if (!config.authority.empty()) cluster["certificate-authority-data"] = api::toBase64(config.authority);
    if (!config.exec->clusterConfig.empty()) cluster["config"] = json::parse(config.exec->clusterConfig);
  }
  return json{{"apiVersion", config.exec->apiVersion}, {"kind", "ExecCredential"}, {"spec", spec}}.dump();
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
    credentials.expiry = std::chrono::floor<std::chrono::seconds>(parseTime(expiry));
  }
  return credentials;
}

}  // namespace

Credentials runExecPlugin(const Config& config, const std::stop_token& stop) {
  const ExecPlugin& plugin = *config.exec;
  const std::string failed = "the credential plugin " + plugin.command + " failed: ";
  try {
    const bool interactive = plugin.prompting != Prompting::Never && ::isatty(STDIN_FILENO) == 1;
    if (plugin.prompting == Prompting::Always && !interactive)
      throw std::runtime_error("its interactiveMode is Always, and standard input is not a terminal");
    net::Command command{plugin.command, plugin.args, plugin.env, interactive};
    command.env["KUBERNETES_EXEC_INFO"] = execInfo(config, interactive);
    const std::chrono::minutes patience{interactive ? 60 : 5};  // a login may need a second factor
    return parseAnswer(net::outputOf(command, patience, stop), plugin.apiVersion);
  } catch (const std::system_error& error) {
    throw std::runtime_error(
        failed + error.what() + "; " +
        (plugin.installHint.empty() ? "check that it is installed" : plugin.installHint));
  } catch (const std::exception& error) {
    throw std::runtime_error(failed + error.what());
  }
}

}  // namespace giveway::kube
