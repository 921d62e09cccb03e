// The files of a cgroup, in either version.
#pragma once

#include <cstdint>
#include <string>

#include "agent/system/posix.hpp"

namespace giveway::agent {

void makeCgroup(const Path& folder);  // its parent must exist; it may too
void setControl(const Path& file, const std::string& value);

// The number after `key` in a file of such pairs, or the file's only number. 0 if there is no such file.
std::int64_t readControl(const Path& file, const std::string& key = "");

}  // namespace giveway::agent
