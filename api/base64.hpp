#pragma once

#include <string>

namespace giveway::api {

std::string toBase64(const std::string& bytes);
std::string fromBase64(const std::string& text);  // throws InputError

}  // namespace giveway::api
