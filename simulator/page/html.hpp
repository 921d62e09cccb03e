// Text as HTML.
#pragma once

#include <string>
#include <string_view>

#include "text/terminal.hpp"

namespace giveway::simulator {

// Safe between tags and inside a quoted attribute.
std::string escaped(std::string_view text);

// The first row is the heading. A long table ends with the number of rows left out.
std::string htmlTable(const Table& rows);

}  // namespace giveway::simulator
