// The agent carries stay_user.cpp's library within itself, because it may have left its container's files for
// the host's.
#pragma once

#include <string_view>

namespace giveway::agent {

std::string_view stayUserLibrary();

}  // namespace giveway::agent
