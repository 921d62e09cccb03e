#include "kube/config.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <stdexcept>

#include "input/file.hpp"
#include "kube/kubeconfig.hpp"
#include "net/channel.hpp"

namespace giveway::kube {
namespace {

constexpr const char* serviceAccountFolder = "/var/run/secrets/kubernetes.io/serviceaccount";

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Like kubectl, this passes over files that do not exist.
std::vector<std::string> existingFilesIn(const std::string& list) {
  std::vector<std::string> paths;
  std::istringstream entries(list);
  for (std::string path; std::getline(entries, path, ':');) {
    if (std::error_code outOfReach; std::filesystem::exists(path, outOfReach)) paths.push_back(path);
  }
  return paths;
}

}  // namespace

Config loadInClusterConfig(const std::string& folder) {
  try {
    const std::string host = environment("KUBERNETES_SERVICE_HOST");
    const std::string port = environment("KUBERNETES_SERVICE_PORT");
    if (host.empty() || port.empty()) {
      throw std::runtime_error("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT must both be set");
    }
    Config config{.server = "https://" + net::toString({host, net::parseEndpoint(":" + port).port}),
                  .authority = input::readText(folder + "/ca.crt"),
                  .tokenFile = folder + "/token"};
    net::requireCertificate(config.authority);
    input::readText(config.tokenFile);
    if (std::filesystem::exists(folder + "/namespace")) {
      const std::string space = input::trimmed(input::readText(folder + "/namespace"));
      if (!space.empty()) config.space = space;
    }
    if (const std::string space = environment("POD_NAMESPACE"); !space.empty()) config.space = space;
    return config;
  } catch (const std::exception& error) {
    throw std::runtime_error("cannot use the service account in " + folder + ": " + error.what() +
                             "; mount its token in the pod, or give a kubeconfig");
  }
}

Config loadConfig(const std::string& kubeconfigPath, const std::string& context) {
  const std::string list = environment("KUBECONFIG");
  const std::string usual = environment("HOME") + "/.kube/config";
  const std::vector<std::string> paths =
      !kubeconfigPath.empty() ? std::vector{kubeconfigPath} : existingFilesIn(list.empty() ? usual : list);
  if (std::optional<Config> config = loadKubeconfig(paths, context)) return std::move(*config);
  if (!environment("KUBERNETES_SERVICE_HOST").empty()) return loadInClusterConfig(serviceAccountFolder);
  if (!paths.empty()) {
    throw std::runtime_error(
        fmt::format("kubeconfig {}: there is no current-context; set one with `kubectl config use-context`",
                    fmt::join(paths, ":")));
  }
  if (!list.empty())
    throw std::runtime_error("KUBECONFIG names no file that exists and that this user can reach (" + list +
                             "); correct it");
  throw std::runtime_error("no cluster is configured: " + usual + " does not exist; set KUBECONFIG");
}

}  // namespace giveway::kube
