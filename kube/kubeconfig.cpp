#include "kube/kubeconfig.hpp"

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <stdexcept>
#include <string_view>

#include <yaml-cpp/yaml.h>
#include <nlohmann/json.hpp>

#include "net/https_client.hpp"
#include "net/text_file.hpp"

namespace giveway::kube {
namespace {

// A mapping in a kubeconfig, which knows where it is for the sake of relative paths and error messages.
class Section {
 public:
  Section(const YAML::Node& node, std::string file, std::string title)
      : node_(node.IsDefined() ? node : YAML::Node()), file_(std::move(file)), title_(std::move(title)) {
    if (!node_.IsMap() && !node_.IsNull()) fail("expected a mapping of names to values");
  }

  [[noreturn]] void fail(const std::string& why) const {
    throw std::runtime_error("kubeconfig " + file_ + ": " + (title_.empty() ? "" : title_ + ": ") + why);
  }

  YAML::Node operator[](const std::string& key) const {
    return node_.IsMap() && node_[key] ? node_[key] : YAML::Node();
  }

  Section section(const YAML::Node& node, const std::string& title) const {
    return {node, file_, title_.empty() ? title : title_ + ", " + title};
  }

  std::string text(const std::string& key) const {
    const YAML::Node value = (*this)[key];
    if (!value.IsNull() && !value.IsScalar()) fail(key + " must be text");
    return value.IsNull() ? "" : value.Scalar();
  }

  bool flag(const std::string& key) const {
    bool value = false;
    if (!(*this)[key].IsNull() && !YAML::convert<bool>::decode((*this)[key], value)) {
      fail(key + " must be true or false");
    }
    return value;
  }

  YAML::Node list(const std::string& key) const {
    const YAML::Node value = (*this)[key];
    if (!value.IsNull() && !value.IsSequence()) fail(key + " must be a list");
    return value;
  }

  std::string path(const std::string& key) const {
    if (text(key).empty()) return {};
    return std::filesystem::absolute(file_).parent_path() / text(key);
  }

  std::string fileText(const std::string& key) const {
    try {
      return net::readTextFile(path(key));
    } catch (const std::runtime_error& error) {
      fail(key + ": " + error.what());
    }
  }

  // From the file that `key` names, or from `key`-data.
  std::string pem(const std::string& key) const {
    const std::string encoded = text(key + "-data");
    if (encoded.empty()) {
      std::string contents = text(key).empty() ? "" : fileText(key);
      if (contents.empty() && !text(key).empty()) fail(key + ": " + path(key) + " is empty");
      return contents;
    }
    if (!text(key).empty()) fail("both " + key + " and " + key + "-data are given; keep one");
    const auto bytes = YAML::DecodeBase64(encoded);
    if (bytes.empty()) fail(key + "-data is not base64");
    return {bytes.begin(), bytes.end()};
  }

  // Ignoring a setting could mean acting as someone else, or by another route, than the user intends.
  void refuseAllBut(std::initializer_list<std::string_view> honoured) const {
    for (const auto& entry : node_) {
      const std::string key = entry.first.Scalar();
      const bool unset = entry.second.IsScalar() ? entry.second.Scalar().empty() : entry.second.size() == 0;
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
  YAML::Node node_;
  std::string file_;
  std::string title_;
};

Section parseFile(const std::string& path) {
  try {
    return {YAML::Load(net::readTextFile(path)), path, ""};
  } catch (const YAML::Exception& error) {
    throw std::runtime_error("kubeconfig " + path + " is not valid YAML: line " +
                             std::to_string(error.mark.line + 1) + ": " + error.msg);
  }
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

nlohmann::json toJson(const YAML::Node& node, int& valuesLeft) {
  if (--valuesLeft < 0) throw std::runtime_error("it is too large, or contains itself");
  if (node.IsNull()) return nullptr;
  if (node.IsScalar()) {
    const bool quoted = node.Tag() == "!";
    auto literal = nlohmann::json::parse(node.Scalar(), nullptr, false);
    if (!quoted && (literal.is_number() || literal.is_boolean())) return literal;
    return node.Scalar();
  }
  auto json = node.IsMap() ? nlohmann::json::object() : nlohmann::json::array();
  for (const auto& child : node) {
    if (node.IsMap()) {
      json[child.first.Scalar()] = toJson(child.second, valuesLeft);
    } else {
      json.push_back(toJson(child, valuesLeft));
    }
  }
  return json;
}

std::string pluginExtensionOf(const Section& cluster) {
  std::string json;
  for (const auto& item : cluster.list("extensions")) {
    const Section entry = cluster.section(item, "extensions");
    if (entry.text("name") != "client.authentication.k8s.io/exec") continue;
    int valuesLeft = 2000;
    entry.check("extension", [&] { json = toJson(entry["extension"], valuesLeft).dump(); });
  }
  return json;
}

ExecPlugin readExec(const Section& exec, const Section& cluster) {
  exec.refuseAllBut(
      {"apiVersion", "command", "args", "env", "installHint", "provideClusterInfo", "interactiveMode"});
  ExecPlugin plugin{.apiVersion = exec.text("apiVersion"),
                    .command = exec.text("command"),
                    .installHint = net::trimmed(exec.text("installHint")),
                    .provideClusterInfo = exec.flag("provideClusterInfo")};
  if (plugin.apiVersion != "client.authentication.k8s.io/v1" &&
      plugin.apiVersion != "client.authentication.k8s.io/v1beta1") {
    exec.fail("apiVersion \"" + plugin.apiVersion +
              "\" is not supported; use client.authentication.k8s.io/v1");
  }
  if (const auto mode = exec.text("interactiveMode");
      !mode.empty() && mode != "Never" && mode != "IfAvailable") {
    exec.fail("interactiveMode " + mode +
              " is not supported; log in beforehand, and use IfAvailable or Never");
  }
  if (plugin.command.empty()) exec.fail("command is missing");
  if (plugin.command.find('/') != std::string::npos) plugin.command = exec.path("command");
  for (const auto& argument : exec.list("args")) {
    if (!argument.IsScalar()) exec.fail("each of args must be text");
    plugin.args.push_back(argument.Scalar());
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
                        "insecure-skip-tls-verify", "disable-compression", "extensions"});
  if (cluster.flag("insecure-skip-tls-verify")) {
    cluster.fail(
        "insecure-skip-tls-verify is not supported; give the cluster's certificate-authority instead");
  }
  config.server = cluster.text("server");
  cluster.check("server", [&] { net::parseHttpsUrl(config.server); });
  config.serverName = cluster.text("tls-server-name");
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
  config.token = net::trimmed(user.text("token"));
  config.tokenFile = user.path("tokenFile");
  if (!config.tokenFile.empty()) user.fileText("tokenFile");
  if (!user["exec"].IsNull()) config.exec = readExec(user.section(user["exec"], "exec"), cluster);
}

}  // namespace

Config loadKubeconfig(const std::vector<std::string>& paths, const std::string& context) {
  std::vector<Section> files;
  std::string allPaths;
  std::string name = context;
  for (const std::string& path : paths) {
    files.push_back(parseFile(path));
    allPaths += (allPaths.empty() ? "" : ":") + path;
    if (name.empty()) name = files.back().text("current-context");
  }
  const Section merged(YAML::Node(), allPaths, "");
  if (name.empty()) merged.fail("there is no current-context; set one with `kubectl config use-context`");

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
