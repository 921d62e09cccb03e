#pragma once

#include <string>

#include "simulator/report.hpp"

namespace giveway::simulator {

// A web page that needs no script and no network.
std::string formatPage(const Report& report);

}  // namespace giveway::simulator
