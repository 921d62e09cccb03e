#pragma once

#include <cstdlib>
#include <string>

#include "api/units.hpp"

namespace giveway::fuzz {

// Each fuzzer defines this. An InputError is a right answer; anything else that goes wrong is a finding.
void parse(const std::string& text);

inline void require(bool holds) {
  if (!holds) std::abort();
}

std::string asFile(const std::string& text);  // a path, good until the next call

}  // namespace giveway::fuzz
