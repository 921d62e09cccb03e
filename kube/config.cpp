#include "kube/config.hpp"

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <stdexcept>

#include "kube/kubeconfig.hpp"
#include "net/channel.hpp"
#include "net/text_file.hpp"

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
    if (std::filesystem::exists(path)) paths.push_back(path);
  }
  if (paths.empty())
    throw std::runtime_error("KUBECONFIG names no file that exists (" + list + "); correct it");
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
                  .authority = net::readTextFile(folder + "/ca.crt"),
                  .tokenFile = folder + "/token"};
    net::requireCertificate(config.authority);
    net::readTextFile(config.tokenFile);
    if (std::filesystem::exists(folder + "/namespace")) {
      const std::string space = net::trimmed(net::readTextFile(folder + "/namespace"));
      if (!space.empty()) config.space = space;
    }
    return config;
  } catch (const std::exception& error) {
    throw std::runtime_error("cannot use the service account in " + folder + ": " + error.what() +
                             "; mount its token in the pod, or give a kubeconfig");
  }
}

Config loadConfig(const std::string& kubeconfigPath, const std::string& context) {
  if (!kubeconfigPath.empty()) return loadKubeconfig({kubeconfigPath}, context);
  if (const std::string list = environment("KUBECONFIG"); !list.empty()) {
    return loadKubeconfig(existingFilesIn(list), context);
  }
  // A service account has no contexts, so asking for one means a kubeconfig.
  if (context.empty() && !environment("KUBERNETES_SERVICE_HOST").empty()) {
    return loadInClusterConfig(serviceAccountFolder);
  }
  const std::string usual = environment("HOME") + "/.kube/config";
  if (!std::filesystem::exists(usual)) {
    throw std::runtime_error("no cluster is configured: " + usual + " does not exist; set KUBECONFIG");
  }
  return loadKubeconfig({usual}, context);
}

}  // namespace giveway::kube
