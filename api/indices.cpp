#include "api/indices.hpp"

#include <fmt/format.h>

#include <charconv>
#include <set>

#include "api/base64.hpp"
#include "api/units.hpp"

namespace giveway::api {

std::vector<int> parseIndices(std::string_view text) {
  const char* at = text.begin();
  const auto refusal = [&] {
    return InputError(fmt::format("\"{}\" is no list of indices; write it like 0-99, 1,3,7 or 0-99:5", text));
  };
  const auto takeNumber = [&] {
    int value = 0;
    const auto [next, error] = std::from_chars(at, text.end(), value);
    if (error != std::errc{} || value < 0) throw refusal();
    at = next;
    return value;
  };
  const auto takeMark = [&](char mark) {
    const bool found = at != text.end() && *at == mark;
    if (found) ++at;
    return found;
  };

  std::set<int> indices;
  std::int64_t listed = 0;
  do {
    const int first = takeNumber();
    const bool isRange = takeMark('-');
    const int last = isRange ? takeNumber() : first;
    const int step = isRange && takeMark(':') ? takeNumber() : 1;
    if (last < first) throw InputError(fmt::format("the range {}-{} runs backwards", first, last));
    if (step == 0) throw refusal();
    // Without this limit, a short text of repeated ranges could keep the scheduler busy for minutes.
    if (listed > std::int64_t{2} * kMostArrayTasks) throw InputError("the ranges overlap too much");
    listed += (last - first) / step;
    for (std::int64_t index = first; index <= last; index += step) {
      indices.insert(indices.end(), static_cast<int>(index));
      if (indices.size() > kMostArrayTasks) {
        throw InputError(fmt::format("an array may have at most {} tasks", kMostArrayTasks));
      }
    }
  } while (takeMark(','));
  if (at != text.end()) throw refusal();
  return {indices.begin(), indices.end()};
}

std::string formatIndices(const std::vector<int>& indices, std::size_t mostLength) {
  std::string text;
  for (std::size_t first = 0; first < indices.size();) {
    if (!text.empty()) text += ',';
    if (text.size() > mostLength) return text + "...";
    std::size_t last = first;
    while (last + 1 < indices.size() && indices[last + 1] - 1 == indices[last]) ++last;
    text += last == first ? fmt::format("{}", indices[first])
                          : fmt::format("{}-{}", indices[first], indices[last]);
    first = last + 1;
  }
  return text;
}

std::string encodeBitmap(const std::vector<bool>& bits) {
  std::string bytes;
  for (std::size_t bit = 0; bit < bits.size(); ++bit) {
    if (!bits[bit]) continue;
    bytes.resize(bit / 8 + 1);
    bytes.back() = static_cast<char>(bytes.back() | 1 << (bit % 8));
  }
  return toBase64(bytes);
}

std::vector<bool> decodeBitmap(const std::string& text, std::size_t size) {
  std::string bytes = fromBase64(text);
  bytes.resize(size / 8 + 1);
  std::vector<bool> bits(size);
  for (std::size_t bit = 0; bit < size; ++bit) bits[bit] = ((bytes[bit / 8] >> (bit % 8)) & 1) != 0;
  return bits;
}

}  // namespace giveway::api
