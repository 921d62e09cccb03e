#include "api/indices.hpp"
#include "tests/fuzz/fuzz.hpp"

void giveway::fuzz::parse(const std::string& text) {
  const std::string rest = text.substr(text.empty() ? 0 : 1);
  if (text.starts_with("d"))
    require(parseDuration(formatDuration(parseDuration(rest))) == parseDuration(rest));
  if (text.starts_with("q"))
    require(parseQuantity(formatQuantity(parseQuantity(rest))) == parseQuantity(rest));
  if (text.starts_with("t")) parseTime(rest);
  if (text.starts_with("i")) require(std::ranges::is_sorted(api::parseIndices(rest)));
  if (text.starts_with("b")) api::decodeBitmap(rest, 100);
}
