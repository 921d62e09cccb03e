#include "agent/system/file_pattern.hpp"

#include <algorithm>
#include <charconv>

namespace giveway::agent {

std::string expandPattern(const std::string& pattern, const std::map<char, std::string>& values) {
  constexpr const char* kDigits = "0123456789";
  constexpr std::size_t kWidest = 10;
  std::string name;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const std::size_t letter = pattern[at] == '%' ? pattern.find_first_not_of(kDigits, at + 1) : pattern.npos;
    if (letter == pattern.npos || (pattern[letter] != '%' && !values.contains(pattern[letter]))) {
      name += pattern[at];
      continue;
    }
    std::string value = pattern[letter] == '%' ? "%" : values.at(pattern[letter]);
    std::ranges::replace(value, '/', '_');  // a job's name must not choose a folder
    std::size_t width = 0;
    if (value.find_first_not_of(kDigits) == value.npos)
      std::from_chars(&pattern[at + 1], &pattern[letter], width);
    name += std::string(std::max(std::min(width, kWidest), value.size()) - value.size(), '0') + value;
    at = letter;
  }
  return name;
}

}  // namespace giveway::agent
