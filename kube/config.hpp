// Where the API server is, and how to prove who we are to it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "net/certificates.hpp"

namespace giveway::kube {

enum class Prompting { Never, IfAvailable, Always };

// A program that prints credentials, as a kubeconfig's `exec` describes it.
struct ExecPlugin {
  std::string apiVersion;
  std::string command;
  std::vector<std::string> args;
  std::map<std::string, std::string> env;
  std::string installHint;
  bool provideClusterInfo = false;
  Prompting prompting = Prompting::IfAvailable;
  std::string clusterConfig;  // JSON: the cluster's extension for plugins, if it has one
};

struct Config {
  std::string server;      // https://host[:port][/prefix]
  std::string serverName;  // what its certificate must name, if not that host
  std::string proxyUrl;    // if empty, as the environment says
  std::string authority;   // PEM; empty for the system's authorities
  std::string space = "default";

  std::optional<net::Identity> identity;
  std::string token;
  std::string tokenFile;           // wins over `token`; read for each call, as tokens are rotated
  std::optional<ExecPlugin> exec;  // as with kubectl, run only if none of the above is given
};

// With no path, takes $KUBECONFIG (a list, merged as kubectl does) or else ~/.kube/config. With no context,
// takes the current one, and if there is none, the pod's service account. A setting that cannot be honoured
// is refused. Throws std::runtime_error naming the file and the cause.
Config loadConfig(const std::string& kubeconfigPath, const std::string& context);

// The service account mounted in `folder`, and the server that the pod's environment names.
Config loadInClusterConfig(const std::string& folder);

}  // namespace giveway::kube
