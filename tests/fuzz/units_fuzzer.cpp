#include "api/indices.hpp"
#include "tests/fuzz/fuzz.hpp"

void giveway::fuzz::parse(const std::string& text) {
  const std::string rest = text.substr(text.empty() ? 0 : 1);
  if (text.starts_with("d"))
    require(parseDuration(formatDuration(parseDuration(rest))) == parseDuration(rest));
  if (text.starts_with("q"))
    require(parseQuantity(formatQuantity(parseQuantity(rest))) == parseQuantity(rest));
  if (text.starts_with("t")) {
    const std::string written = formatTime(parseTime(rest));
    require(formatTime(parseTime(written)) == written);
  }
  if (text.starts_with("i")) {
    const std::vector<int> indices = api::parseIndices(rest);
    require(!indices.empty() && api::parseIndices(api::formatIndices(indices, std::string::npos)) == indices);
  }
  if (text.starts_with("b")) {
    const std::vector<bool> bits = api::decodeBitmap(rest, 100);
    require(bits.size() == 100 && api::decodeBitmap(api::encodeBitmap(bits), 100) == bits);
  }
}
