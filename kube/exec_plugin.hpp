#pragma once

#include <stop_token>

#include "kube/config.hpp"
#include "kube/credentials.hpp"

namespace giveway::kube {

// Runs `config.exec`, with no shell. It may prompt on a terminal, and what it says on standard error reaches
// the user. It is killed on a stop request, or if it takes too long. Throws std::runtime_error naming the
// plugin.
Credentials runExecPlugin(const Config& config, const std::stop_token& stop);

}  // namespace giveway::kube
