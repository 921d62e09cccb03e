#pragma once

#include <string>

namespace giveway::net {

// UTF-8 loses its byte order mark and its CRs. Throws std::runtime_error naming the file.
std::string readTextFile(const std::string& path);

std::string trimmed(const std::string& text);

std::string readToken(const std::string& path);  // trimmed; an empty one is an error

}  // namespace giveway::net
