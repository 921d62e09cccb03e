// The files of crds/, as they were when this was built.
#pragma once

#include <string>
#include <vector>

namespace giveway::manifest {

std::vector<std::string> embeddedCrds();

}  // namespace giveway::manifest
