#include "api/hostlist.hpp"

#include <charconv>

#include <fmt/format.h>

#include "api/units.hpp"

namespace giveway::api {
namespace {

constexpr std::size_t kMostDigits = 9;
constexpr std::size_t kMostNames = 100'000;
constexpr std::size_t kLongestName = 253;

struct Numbered {
  std::string_view prefix;
  std::string_view digits;
};

Numbered split(std::string_view name) {
  const std::size_t start = name.find_last_not_of("0123456789") + 1;
  if (name.size() - start > kMostDigits) return {name, {}};
  return {name.substr(0, start), name.substr(start)};
}

int valueOf(std::string_view digits) {
  int value = 0;
  std::from_chars(digits.begin(), digits.end(), value);
  return value;
}

std::string ranges(const std::vector<std::string_view>& numbers) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    const auto after = [&] {
      return fmt::format("{:0{}}", valueOf(numbers[last]) + 1, numbers[first].size());
    };
    while (last + 1 < numbers.size() && numbers[last + 1] == after()) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", numbers[first]);
    if (last > first) text += fmt::format("-{}", numbers[last]);
  }
  return text;
}

// At the commas that stand outside brackets.
std::vector<std::string_view> items(std::string_view text) {
  std::vector<std::string_view> found;
  bool inBrackets = false;
  for (std::size_t start = 0, at = 0; at <= text.size(); ++at) {
    if (at < text.size() && (text[at] == '[' || text[at] == ']')) inBrackets = text[at] == '[';
    if (at < text.size() && (inBrackets || (text[at] != ',' && text[at] != ' '))) continue;
    if (at > start) found.push_back(text.substr(start, at - start));
    start = at + 1;
  }
  return found;
}

void expand(const std::string& prefix, std::string_view rest, std::vector<std::string>& names) {
  const std::size_t open = rest.find('[');
  const std::size_t close = rest.find(']');
  // This also bounds the memory and the depth of the recursion.
  if (prefix.size() + std::min(open, rest.size()) > kLongestName)
    throw InputError(fmt::format("a node's name has at most {} characters", kLongestName));
  if (open == std::string_view::npos && close == std::string_view::npos) {
    if (names.size() == kMostNames) throw InputError(fmt::format("it names over {} nodes", kMostNames));
    names.push_back(prefix + std::string(rest));
    return;
  }
  if (close == std::string_view::npos || close <= open + 1 || open == std::string_view::npos)
    throw InputError("its brackets are empty or do not match");
  for (const std::string_view range : items(rest.substr(open + 1, close - open - 1))) {
    const std::string_view first = range.substr(0, range.find('-'));
    const std::string_view last = range.substr(range.find('-') + 1);
    const auto isNumber = [](std::string_view text) { return !text.empty() && split(text).prefix.empty(); };
    if (!isNumber(first) || !isNumber(last) || valueOf(last) < valueOf(first))
      throw InputError(fmt::format("{} is not a number or a rising range", range));
    for (int value = valueOf(first); value <= valueOf(last); ++value) {
      expand(fmt::format("{}{}{:0{}}", prefix, rest.substr(0, open), value, first.size()),
             rest.substr(close + 1), names);
    }
  }
}

}  // namespace

std::string compressHostlist(const std::vector<std::string>& names) {
  std::string text;
  for (std::size_t at = 0; at < names.size();) {
    const Numbered first = split(names[at]);
    std::vector<std::string_view> numbers{first.digits};
    for (++at; at < names.size() && !first.digits.empty(); ++at) {
      const Numbered next = split(names[at]);
      if (next.prefix != first.prefix || next.digits.empty()) break;
      numbers.push_back(next.digits);
    }
    if (!text.empty()) text += ',';
    text += numbers.size() == 1 ? names[at - 1] : fmt::format("{}[{}]", first.prefix, ranges(numbers));
  }
  return text;
}

std::vector<std::string> expandHostlist(std::string_view text) {
  std::vector<std::string> names;
  try {
    for (const std::string_view item : items(text)) expand("", item, names);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} is not a list of nodes: {}", text, error.what()));
  }
  return names;
}

std::string compressCounts(const std::vector<int>& counts) {
  std::string text;
  for (std::size_t first = 0, end = 0; first < counts.size(); first = end) {
    while (end < counts.size() && counts[end] == counts[first]) ++end;
    text += fmt::format("{}{}", first == 0 ? "" : ",", counts[first]);
    if (end - first > 1) text += fmt::format("(x{})", end - first);
  }
  return text;
}

}  // namespace giveway::api
