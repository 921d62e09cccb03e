// Files of the repository, as they were when this was built.
#pragma once

#include <string>

namespace giveway::simulator {

std::string embeddedTiers();
std::string embeddedStyle();

}  // namespace giveway::simulator
