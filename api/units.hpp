// Times, durations and amounts, and the text that users write for them.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace giveway {

using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;

// Far enough away to mean "never", and near enough that adding a duration cannot overflow.
inline constexpr Time kNever{Duration{std::int64_t{1} << 60}};

// A number that is unique in the cluster. Each task of an array has its own.
enum class JobId : std::int64_t {};

constexpr std::int64_t number(JobId id) { return static_cast<std::int64_t>(id); }
constexpr JobId operator+(JobId id, std::int64_t offset) { return JobId{number(id) + offset}; }
constexpr double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// Input that its author can correct. The text names the cause.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Bytes {
  std::int64_t count = 0;
  auto operator<=>(const Bytes&) const = default;
};

inline constexpr std::int64_t kMebibyte = std::int64_t{1} << 20;
inline constexpr std::int64_t kGibibyte = std::int64_t{1} << 30;

Duration parseDuration(std::string_view text);  // 90s, 1h30m, 2d
std::string formatDuration(Duration duration);  // in whole seconds, rounded down

Bytes parseQuantity(std::string_view text);  // 50Gi, 1.5G, 1e9
std::string formatQuantity(Bytes bytes);
std::string roughly(Bytes bytes);  // to three digits: 1.5Gi

Time parseTime(std::string_view text);  // RFC 3339
std::string formatTime(Time time);      // UTC, with milliseconds only if it has any

std::string countOf(std::int64_t count, std::string_view noun);  // "1 node", "2 nodes"

}  // namespace giveway
