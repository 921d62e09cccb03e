// Slurm's patterns for the names of output files, such as logs/%x-%4j.out
#pragma once

#include <map>
#include <string>

namespace giveway::agent {

inline constexpr const char* kNoArrayIndex = "4294967294";  // what Slurm writes for %a outside an array

// A letter that `values` lacks stays as it was written.
std::string expandPattern(const std::string& pattern, const std::map<char, std::string>& values);

}  // namespace giveway::agent
