#include "options/memory.hpp"

#include <cctype>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

namespace giveway {

Bytes parseSlurmMemory(const std::string& text) {
  constexpr double kMostMebibytes = 64 << 20;
  const std::map<char, double> mebibytesIn{{'k', 1.0 / 1024}, {'m', 1}, {'g', 1024}, {'t', 1 << 20}};
  double amount = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, amount, std::chars_format::fixed);
  std::string unit(rest, end);
  for (char& letter : unit) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  // Without a unit, a fraction is more likely a thousands separator or a slip than meant.
  const bool isBareFraction = unit.empty() && text.find('.') != std::string::npos;
  if (unit.empty()) unit.push_back('m');
  const auto size = mebibytesIn.find(unit.front());
  if (error != std::errc{} || !(amount >= 0) || isBareFraction || size == mebibytesIn.end() ||
      !std::set<std::string>{"", "b", "i", "ib"}.contains(unit.substr(1)))
    throw InputError('"' + text + "\" is no amount of memory; write it like 4000, 500M or 50G");
  if (amount * size->second > kMostMebibytes) throw InputError(text + " is more than the most, 64T");
  return {std::llround(std::ceil(amount * size->second)) * kMebibyte};
}

}  // namespace giveway
