// Files of the repository, as they were when this was built.
#pragma once

#include <string>
#include <vector>

namespace giveway::simulator {

std::vector<std::string> embeddedCrds();
std::string embeddedTiers();
std::string embeddedStyle();

}  // namespace giveway::simulator
