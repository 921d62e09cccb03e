#pragma once

#include <string>

namespace giveway::simulator {

// The text of a plain or gzip file, or of standard input for "-", without a byte-order mark.
std::string readInput(const std::string& path);

inline std::string inputName(const std::string& path) { return path == "-" ? "standard input" : path; }

}  // namespace giveway::simulator
