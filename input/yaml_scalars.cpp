#include "input/yaml_scalars.hpp"

#include <bit>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "api/base64.hpp"
#include "input/file.hpp"

namespace giveway::input {
namespace {

using Json = nlohmann::json;

// As Go reads one: 0x1f, 0b101, and octal as 0o10 or 010.
std::optional<Json> wholeNumberIn(std::string_view digits, bool negative) {
  static const std::map<char, int> kBases{{'x', 16}, {'X', 16}, {'o', 8}, {'O', 8}, {'b', 2}, {'B', 2}};
  int base = digits.starts_with('0') ? 8 : 10;
  if (base == 8 && digits.size() > 1 && kBases.contains(digits[1])) {
    base = kBases.at(digits[1]);
    digits.remove_prefix(2);
  }
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc{} || end != digits.end() || digits.starts_with('-')) return std::nullopt;
  return negative ? -value : value;
}

std::optional<Json> numberIn(std::string text) {
  if (text.find_first_of("+-.0123456789") != 0) return std::nullopt;
  std::erase(text, '_');
  const bool negative = text.starts_with('-');
  const std::string_view digits = std::string_view(text).substr(negative || text.starts_with('+') ? 1 : 0);
  if (digits.find_first_of(".0123456789") != 0) return std::nullopt;
  if (auto whole = wholeNumberIn(digits, negative)) return whole;
  double real = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), real);
  if (error != std::errc{} || end != digits.end()) return std::nullopt;
  return valueOfReal(negative ? -real : real);
}

// Kubernetes reads YAML 1.1, in which `no` is false.
Json typed(const std::string& text) {
  static const std::set<std::string> kTrue{"y",  "Y",  "yes",  "Yes",  "YES", "on",
                                           "On", "ON", "true", "True", "TRUE"};
  static const std::set<std::string> kFalse{"n",   "N",   "no",    "No",    "NO",   "off",
                                            "Off", "OFF", "false", "False", "FALSE"};
  if (kTrue.contains(text) || kFalse.contains(text)) return kTrue.contains(text);
  return numberIn(text).value_or(Json(text));
}

// For the escapes \_ and \N, yaml-cpp 0.7 writes the second byte of the character without the first.
std::string withWholeEscapes(const std::string& text) {
  std::string mended;
  int owed = 0;  // bytes of the character under way
  for (const char byte : text) {
    if (owed == 0 && (byte == '\xA0' || byte == '\x85')) mended += '\xC2';
    owed = std::max(owed > 0 ? owed - 1 : std::countl_one(static_cast<unsigned char>(byte)) - 1, 0);
    mended += byte;
  }
  return mended;
}

}  // namespace

Json valueOfReal(double real) {
  return real == std::trunc(real) && std::abs(real) < 0x1p62 ? Json(std::llround(real)) : Json(real);
}

Json valueOfScalar(const std::string& tag, const std::string& text) {
  const std::string standard = "tag:yaml.org,2002:";
  std::string mended = tag == "!" ? withWholeEscapes(text) : text;
  if (tag == standard + "binary") {
    std::erase_if(mended, [](char letter) { return letter == '\n' || letter == ' '; });
    mended = api::fromBase64(mended);
  }
  if (!isUtf8Text(mended))
    throw InputError("this is not UTF-8 text, or it holds a NUL; save the file as UTF-8");
  const bool mayHaveType =
      tag == "?" || tag == standard + "int" || tag == standard + "float" || tag == standard + "bool";
  return mayHaveType ? typed(mended) : Json(std::move(mended));
}

}  // namespace giveway::input
