#pragma once

#include <string>

namespace giveway::simulator {

// The text of a plain or gzip file, or of standard input for "-", without a byte-order mark.
std::string readInput(const std::string& path);

}  // namespace giveway::simulator
