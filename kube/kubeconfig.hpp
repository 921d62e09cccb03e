#pragma once

#include <string>
#include <vector>

#include "kube/config.hpp"

namespace giveway::kube {

// The first file to define a name, or the current context, wins. Nothing if no context is named or current.
std::optional<Config> loadKubeconfig(const std::vector<std::string>& paths, const std::string& context);

}  // namespace giveway::kube
