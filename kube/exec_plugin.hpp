#pragma once

#include <stop_token>

#include "kube/config.hpp"
#include "kube/credentials.hpp"

namespace giveway::kube {

// Runs `config.exec`, with no shell and no input; what it says on standard error reaches the user.
// It is killed after two minutes, or on a stop request. Throws std::runtime_error naming the plugin.
Credentials runExecPlugin(const Config& config, const std::stop_token& stop);

}  // namespace giveway::kube
