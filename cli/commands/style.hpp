// How the subcommands write amounts, times and colours for a person.
#pragma once

#include <string>
#include <string_view>

#include "api/units.hpp"

namespace giveway::cli {

std::string roughly(Duration duration);  // its two largest units: 3d4h, 12m5s
std::string cpuTime(double cpuSeconds);  // 12.5 CPU hours
std::string momentAhead(Time time);      // "at 2030-01-31 08:00:00, in 2h5m", or "within seconds"

enum class Colour { Plain = 0, Red = 31, Green, Yellow, Blue, Magenta, Cyan };
// Only if standard output is a terminal, and NO_COLOR is not set.
std::string coloured(std::string_view text, Colour colour);

}  // namespace giveway::cli
