#pragma once

#include <string>
#include <variant>

#include "operator/controller/context.hpp"

namespace giveway::controller {

struct Options {
  Settings settings;
  std::string kubeconfig;
  std::string kubeContext;
  std::string listen = ":7443";
  std::string metricsListen = ":8080";
  std::string logsListen = ":8443";
  std::vector<std::string> logsHosts;
  std::string logLevel = "info";
};

// Or the exit code, after help, the version or a complaint has been printed.
std::variant<Options, int> parseOptions(int count, char** arguments);

}  // namespace giveway::controller
