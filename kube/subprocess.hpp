#pragma once

#include <chrono>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

namespace giveway::kube {

struct Command {
  std::string program;  // looked up in PATH
  std::vector<std::string> args;
  std::map<std::string, std::string> env;  // added to this process's own
};

// What a program prints, up to 1 MiB. Of our descriptors it inherits only standard error. Throws
// std::system_error if it cannot be started, and std::runtime_error if it fails or has to be killed.
std::string outputOf(const Command& command, std::chrono::seconds limit, const std::stop_token& stop);

}  // namespace giveway::kube
