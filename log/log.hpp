// Structured logs on standard error: one line of key=value pairs for each entry.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace giveway::log {

using Fields = std::initializer_list<std::pair<std::string_view, std::string>>;

void start(const std::string& level);  // debug, info, warning or error

void debug(std::string_view message, Fields fields = {});
void info(std::string_view message, Fields fields = {});
void warning(std::string_view message, Fields fields = {});
void error(std::string_view message, Fields fields = {});

}  // namespace giveway::log
