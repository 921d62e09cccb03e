// What a scalar means to kubectl, where yaml-cpp gives only its text.
#pragma once

#include <nlohmann/json.hpp>

#include <string>

namespace giveway::input {

// `tag` is yaml-cpp's: "?" for a plain scalar, and "!" for one in quotes or in a block. Throws InputError.
nlohmann::json valueOfScalar(const std::string& tag, const std::string& text);

nlohmann::json valueOfReal(double real);  // 2.0 is the whole number 2

}  // namespace giveway::input
