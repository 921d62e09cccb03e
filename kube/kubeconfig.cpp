#include "kube/kubeconfig.hpp"

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <stdexcept>
#include <string_view>

#include <nlohmann/json.hpp>

#include "api/base64.hpp"
#include "input/documents.hpp"
#include "input/file.hpp"
#include "net/https_client.hpp"
#include "net/proxy.hpp"

namespace giveway::kube {
namespace {

using Json = nlohmann::json;

// A name such as 2024 or `on` is no text to YAML.
std::string textOf(const Json& scalar) {
  return scalar.is_string() ? scalar.get<std::string>() : scalar.dump();
}

// A mapping in a kubeconfig, which knows where it is for the sake of relative paths and error messages.
class Section {
 public:
  Section(Json node, std::string file, std::string title)
      : node_(std::move(node)), file_(std::move(file)), title_(std::move(title)) {
    if (!node_.is_object() && !node_.is_null()) fail("expected a mapping of names to values");
  }

  [[noreturn]] void fail(const std::string& why) const {
    throw std::runtime_error("kubeconfig " + file_ + ": " + (title_.empty() ? "" : title_ + ": ") + why);
  }

  const Json& operator[](const std::string& key) const {
    static const Json kAbsent;
    return node_.contains(key) ? node_[key] : kAbsent;
  }

  Section section(const Json& node, const std::string& title) const {
    return {node, file_, title_.empty() ? title : title_ + ", " + title};
  }

  std::string text(const std::string& key) const {
    const Json& value = (*this)[key];
    if (value.is_structured()) fail(key + " must be text");
    return value.is_null() ? "" : textOf(value);
  }

  bool flag(const std::string& key) const {
    const Json& value = (*this)[key];
    if (!value.is_null() && !value.is_boolean()) fail(key + " must be true or false");
    return value == true;
  }

  const Json& list(const std::string& key) const {
    const Json& value = (*this)[key];
    if (!value.is_null() && !value.is_array()) fail(key + " must be a list");
    return value;
  }

  std::string path(const std::string& key) const {
    if (text(key).empty()) return {};
    return std::filesystem::absolute(file_).parent_path() / text(key);
  }

  std::string fileText(const std::string& key) const {
    try {
      return input::readText(path(key));
    } catch (const std::runtime_error& error) {
      fail(key + ": " + error.what());
    }
  }

  // From the file that `key` names, or from `key`-data.
  std::string pem(const std::string& key) const {
    std::string encoded = text(key + "-data");
    std::erase_if(encoded, [](char letter) { return letter == '\n' || letter == ' '; });
    if (encoded.empty()) {
      std::string contents = text(key).empty() ? "" : fileText(key);
      if (contents.empty() && !text(key).empty()) fail(key + ": " + path(key) + " is empty");
      return contents;
    }
    if (!text(key).empty()) fail("both " + key + " and " + key + "-data are given; keep one");
    try {
      return api::fromBase64(encoded);
    } catch (const InputError&) {
      fail(key + "-data is not base64");
    }
  }

  // Ignoring a setting could mean acting as someone else, or by another route, than the user intends.
  void refuseAllBut(std::initializer_list<std::string_view> honoured) const {
    for (const auto& [key, value] : node_.items()) {
      const bool unset = value.is_string() ? textOf(value).empty() : value.empty();
      if (!unset && std::ranges::find(honoured, key) == honoured.end()) {
        fail(key + " is not supported; remove it, or use a context that does without it");
      }
    }
  }

  template <typename Check>
  void check(const std::string& key, const Check& throwIfInvalid) const {
    try {
      throwIfInvalid();
    } catch (const std::exception& error) {
      fail(key + ": " + error.what());
    }
  }

 private:
  Json node_;
  std::string file_;
  std::string title_;
};

Section parseFile(const std::string& path) {
  std::vector<input::Document> documents =
      input::parseDocuments(input::readBytes(path), "kubeconfig " + path);
  return {documents.empty() ? Json() : std::move(documents.front().object), path, ""};
}

// `kind` is "context", "cluster" or "user".
Section lookUp(const std::vector<Section>& files, const std::string& kind, const std::string& name,
               const Section& wantedBy) {
  const std::string title = kind + " \"" + name + "\"";
  std::string known;
  for (const Section& file : files) {
    for (const auto& item : file.list(kind + "s")) {
      const Section entry = file.section(item, kind + "s");
      if (entry.text("name") == name) return file.section(entry[kind], title);
      known += (known.empty() ? "; choose one of: " : ", ") + entry.text("name");
    }
  }
  wantedBy.fail("there is no " + title + known);
}

std::string pluginExtensionOf(const Section& cluster) {
  std::string json;
  for (const auto& item : cluster.list("extensions")) {
    const Section entry = cluster.section(item, "extensions");
    if (entry.text("name") == "client.authentication.k8s.io/exec") json = entry["extension"].dump();
  }
  return json;
}

Prompting promptingOf(const Section& exec) {
  const std::string mode = exec.text("interactiveMode");
  if (mode == "Never") return Prompting::Never;
  if (mode == "Always") return Prompting::Always;
  if (!mode.empty() && mode != "IfAvailable")
    exec.fail("interactiveMode must be Never, IfAvailable or Always");
  return Prompting::IfAvailable;
}

ExecPlugin readExec(const Section& exec, const Section& cluster) {
  exec.refuseAllBut(
      {"apiVersion", "command", "args", "env", "installHint", "provideClusterInfo", "interactiveMode"});
  ExecPlugin plugin{.apiVersion = exec.text("apiVersion"),
                    .command = exec.text("command"),
                    .installHint = input::trimmed(exec.text("installHint")),
                    .provideClusterInfo = exec.flag("provideClusterInfo"),
                    .prompting = promptingOf(exec)};
  if (plugin.apiVersion != "client.authentication.k8s.io/v1" &&
      plugin.apiVersion != "client.authentication.k8s.io/v1beta1") {
    exec.fail("apiVersion \"" + plugin.apiVersion +
              "\" is not supported; use client.authentication.k8s.io/v1");
  }
  if (plugin.command.empty()) exec.fail("command is missing");
  if (plugin.command.find('/') != std::string::npos) plugin.command = exec.path("command");
  for (const auto& argument : exec.list("args")) {
    if (argument.is_structured()) exec.fail("each of args must be text");
    plugin.args.push_back(textOf(argument));
  }
  for (const auto& item : exec.list("env")) {
    const Section variable = exec.section(item, "env");
    if (variable.text("name").empty()) variable.fail("name is missing");
    plugin.env[variable.text("name")] = variable.text("value");
  }
  if (plugin.provideClusterInfo) plugin.clusterConfig = pluginExtensionOf(cluster);
  return plugin;
}

void readCluster(const Section& cluster, Config& config) {
  // Compression is never asked for, so disable-compression always holds.
  cluster.refuseAllBut({"server", "tls-server-name", "certificate-authority", "certificate-authority-data",
                        "insecure-skip-tls-verify", "disable-compression", "extensions", "proxy-url"});
  if (cluster.flag("insecure-skip-tls-verify")) {
    cluster.fail(
        "insecure-skip-tls-verify is not supported; give the cluster's certificate-authority instead");
  }
  config.server = cluster.text("server");
  cluster.check("server", [&] { net::parseHttpsUrl(config.server); });
  config.serverName = cluster.text("tls-server-name");
  config.proxyUrl = cluster.text("proxy-url");
  if (!config.proxyUrl.empty()) cluster.check("proxy-url", [&] { net::parseProxy(config.proxyUrl); });
  config.authority = cluster.pem("certificate-authority");
  if (!config.authority.empty())
    cluster.check("certificate-authority", [&] { net::requireCertificate(config.authority); });
}

void readUser(const Section& user, const Section& cluster, Config& config) {
  user.refuseAllBut({"client-certificate", "client-certificate-data", "client-key", "client-key-data",
                     "token", "tokenFile", "exec", "extensions"});
  const net::Identity identity{.certificate = user.pem("client-certificate"), .key = user.pem("client-key")};
  if (identity.certificate.empty() != identity.key.empty()) {
    user.fail("client-certificate and client-key go together; give both");
  }
  if (!identity.key.empty()) {
    user.check("client-certificate and client-key", [&] {
      if (!net::belongTogether(identity)) throw std::runtime_error("the key is not the certificate's");
    });
    config.identity = identity;
  }
  config.token = input::trimmed(user.text("token"));
  config.tokenFile = user.path("tokenFile");
  if (!config.tokenFile.empty()) user.fileText("tokenFile");
  if (!user["exec"].is_null()) config.exec = readExec(user.section(user["exec"], "exec"), cluster);
}

}  // namespace

std::optional<Config> loadKubeconfig(const std::vector<std::string>& paths, const std::string& context) {
  std::vector<Section> files;
  std::string allPaths;
  std::string name = context;
  for (const std::string& path : paths) {
    files.push_back(parseFile(path));
    allPaths += (allPaths.empty() ? "" : ":") + path;
    if (name.empty()) name = files.back().text("current-context");
  }
  if (name.empty()) return std::nullopt;
  const Section merged(Json(), allPaths.empty() ? "(none)" : allPaths, "");
  const Section chosen = lookUp(files, "context", name, merged);
  chosen.refuseAllBut({"cluster", "user", "namespace", "extensions"});
  Config config;
  if (!chosen.text("namespace").empty()) config.space = chosen.text("namespace");
  const Section cluster = lookUp(files, "cluster", chosen.text("cluster"), chosen);
  readCluster(cluster, config);
  if (!chosen.text("user").empty())
    readUser(lookUp(files, "user", chosen.text("user"), chosen), cluster, config);
  return config;
}

}  // namespace giveway::kube
