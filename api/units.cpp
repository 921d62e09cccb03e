#include "api/units.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <utility>

namespace giveway {
namespace {

constexpr std::array<std::pair<char, std::int64_t>, 4> kDurationUnits{
    {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}}};
// The longest duration: more than any budget of CPU time, yet a sum of a few stays below kNever.
constexpr std::int64_t kMostSeconds = std::int64_t{1} << 46;

constexpr std::array<std::pair<std::string_view, std::int64_t>, 13> kQuantityUnits{{
    {"Ei", std::int64_t{1} << 60},
    {"Pi", std::int64_t{1} << 50},
    {"Ti", std::int64_t{1} << 40},
    {"Gi", kGibibyte},
    {"Mi", kMebibyte},
    {"Ki", 1024},
    {"E", 1'000'000'000'000'000'000},
    {"P", 1'000'000'000'000'000},
    {"T", 1'000'000'000'000},
    {"G", 1'000'000'000},
    {"M", 1'000'000},
    {"k", 1000},
    {"", 1},
}};
constexpr double kMostBytes = 0x1p56;  // a status sums a job's memory over all its nodes
constexpr const char* kDigits = "0123456789";

}  // namespace

Duration parseDuration(std::string_view text) {
  const auto refusal = [&] {
    return InputError(fmt::format("\"{}\" is no duration; write it like 90s, 15m, 1h30m or 2d", text));
  };
  if (text.empty()) throw refusal();
  std::int64_t total = 0;
  for (const char* at = text.begin(); at != text.end();) {
    std::uint64_t count = 0;
    const auto [next, error] = std::from_chars(at, text.end(), count);
    if (error != std::errc{} || next == text.end()) throw refusal();
    const auto* unit = std::ranges::find(kDurationUnits, *next, &std::pair<char, std::int64_t>::first);
    if (unit == kDurationUnits.end()) throw refusal();
    if (std::cmp_greater(count, (kMostSeconds - total) / unit->second)) {
      throw InputError(fmt::format("the duration {} is too long", text));
    }
    total += static_cast<std::int64_t>(count) * unit->second;
    at = next + 1;
  }
  return std::chrono::seconds{total};
}

std::string formatDuration(Duration duration) {
  std::int64_t left = std::chrono::floor<std::chrono::seconds>(duration).count();
  std::string text;
  for (const auto& [letter, length] : kDurationUnits) {
    if (left < length) continue;
    text += fmt::format("{}{}", left / length, letter);
    left %= length;
  }
  return text.empty() ? "0s" : text;
}

Bytes parseQuantity(std::string_view text) {
  double value = 0;
  const auto [next, error] = std::from_chars(text.begin(), text.end(), value);
  const auto* unit = std::ranges::find(kQuantityUnits, std::string_view(next, text.end()),
                                       &std::pair<std::string_view, std::int64_t>::first);
  if (error != std::errc{} || unit == kQuantityUnits.end() || !(value >= 0)) {
    throw InputError(fmt::format("\"{}\" is no amount of memory; write it like 512Mi or 50Gi", text));
  }
  value *= static_cast<double>(unit->second);
  if (value > kMostBytes) throw InputError(fmt::format("{} is more memory than the limit of 64Pi", text));
  return {std::llround(value)};
}

std::string formatQuantity(Bytes bytes) {
  if (bytes.count == 0) return "0";
  std::string shortest = std::to_string(bytes.count);
  for (const auto& [suffix, size] : kQuantityUnits) {
    if (bytes.count % size != 0) continue;
    std::string text = fmt::format("{}{}", bytes.count / size, suffix);
    if (text.size() < shortest.size()) shortest = std::move(text);
  }
  return shortest;
}

std::string roughly(Bytes bytes) {
  auto amount = static_cast<double>(bytes.count) / kMebibyte;
  std::string_view units = "MGTP";
  for (; amount >= 1024 && units.size() > 1; units.remove_prefix(1)) amount /= 1024;
  return bytes.count == 0 ? "0" : fmt::format("{:.{}g}{}i", amount, amount < 999 ? 3 : 4, units.front());
}

// The API server takes more than RFC 3339 does: either case, any character before the fraction, a zone of up
// to 99:99, and whatever follows a second T.
Time parseTime(std::string_view text) {
  const auto refusal = [&] {
    return InputError(fmt::format("\"{}\" is no time; write it like 2030-01-31T08:00:00Z", text));
  };
  const std::string clock(text.substr(0, text.find_first_of("Tt", text.find_first_of("Tt") + 1)));
  constexpr std::string_view kLayout = "0000-00-00T00:00:00";
  const auto fitsLayout = [](char letter, char wanted) {
    return wanted == '0' ? letter >= '0' && letter <= '9'
                         : letter == wanted || (wanted == 'T' && letter == 't');
  };
  const std::size_t zoneAt = clock.find_last_of("Zz+-");
  if (zoneAt == clock.npos || zoneAt < kLayout.size() ||
      !std::ranges::equal(clock.substr(0, kLayout.size()), kLayout, fitsLayout))
    throw refusal();
  const auto numberAt = [&](std::size_t at, std::size_t size = 2) {
    return std::stoi(clock.substr(at, size));
  };
  const auto date = std::chrono::year{numberAt(0, 4)} / numberAt(5) / numberAt(8);
  if (!date.ok() || numberAt(11) > 23 || numberAt(14) > 59 || numberAt(17) > 60) throw refusal();
  Time time = std::chrono::sys_days{date} +
              std::chrono::seconds{numberAt(11) * 3600 + numberAt(14) * 60 + numberAt(17)};

  if (zoneAt > kLayout.size()) {
    const std::size_t mark = std::max(clock.find_last_not_of(kDigits, zoneAt - 1), kLayout.size());
    if (mark + 1 == zoneAt) throw refusal();
    time += Duration{std::stoi((clock.substr(mark + 1, zoneAt - mark - 1) + "00").substr(0, 3))};
  }
  std::string zone = clock.substr(zoneAt + 1);
  if (clock[zoneAt] == 'Z' || clock[zoneAt] == 'z') return zone.empty() ? time : throw refusal();
  if (zone.find(':') == 2) zone.erase(2, 1);
  if (zone.size() == 2) zone += "00";
  if (zone.size() != 4 || zone.find_first_not_of(kDigits) != zone.npos) throw refusal();
  const std::chrono::minutes offset{std::stoi(zone.substr(0, 2)) * 60 + std::stoi(zone.substr(2))};
  return clock[zoneAt] == '+' ? time - offset : time + offset;
}

std::string formatTime(Time time) {
  // The API server refuses a year that has not four digits, and with it the whole status.
  time = std::clamp<Time>(time, std::chrono::sys_days{std::chrono::year{1} / 1 / 1},
                          std::chrono::sys_days{std::chrono::year{10000} / 1 / 1} - Duration{1});
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  std::string text = fmt::format("{:%Y-%m-%dT%H:%M:%S}", fmt::gmtime(whole.time_since_epoch().count()));
  if (time != whole) text += fmt::format(".{:03}", (time - whole).count());
  return text + "Z";
}

std::string countOf(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace giveway
