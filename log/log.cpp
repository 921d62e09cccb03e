#include "log/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

namespace giveway::log {
namespace {

// Values are quoted and escaped, so that a user's text can neither forge an entry nor steer a terminal.
void write(spdlog::level::level_enum level, std::string_view message, Fields fields) {
  if (!spdlog::should_log(level)) return;
  std::string line = fmt::format("msg={:?}", message);
  for (const auto& [key, value] : fields) line += fmt::format(" {}={:?}", key, value);
  spdlog::log(level, line);
}

}  // namespace

void start(const std::string& level) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("giveway"));
  spdlog::set_pattern("time=%Y-%m-%dT%H:%M:%S.%eZ level=%l %v", spdlog::pattern_time_type::utc);
  spdlog::set_level(spdlog::level::from_str(level));
}

void debug(std::string_view message, Fields fields) { write(spdlog::level::debug, message, fields); }
void info(std::string_view message, Fields fields) { write(spdlog::level::info, message, fields); }
void warning(std::string_view message, Fields fields) { write(spdlog::level::warn, message, fields); }
void error(std::string_view message, Fields fields) { write(spdlog::level::err, message, fields); }

}  // namespace giveway::log
