// The indices of an array, and sets of its tasks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace giveway::api {

inline constexpr int kMostArrayTasks = 100'000;

// "0-99", "1,3,7", "0-99:5": in rising order, each once. Throws InputError.
std::vector<int> parseIndices(std::string_view text);
// "1-3,7". Past `mostLength` characters it ends in "...".
std::string formatIndices(const std::vector<int>& indices, std::size_t mostLength);

// Base64, lowest bit first, without trailing zero bytes.
std::string encodeBitmap(const std::vector<bool>& bits);
std::vector<bool> decodeBitmap(const std::string& text, std::size_t size);  // throws InputError

}  // namespace giveway::api
