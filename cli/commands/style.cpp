#include "cli/commands/style.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "cli/client/cluster.hpp"
#include "cli/sbatch/notation.hpp"
#include "text/words.hpp"

namespace giveway::cli {

using namespace std::chrono_literals;

std::string roughly(Duration duration) {
  const Duration unit = duration >= 24h ? Duration{1h} : duration >= 1h ? Duration{1min} : Duration{1s};
  return formatDuration(std::max(duration / unit * unit, Duration{}));
}

std::string cpuTime(double cpuSeconds) {
  if (cpuSeconds < 120) return fmt::format("{:.1f} CPU seconds", cpuSeconds);
  if (cpuSeconds < 7200) return fmt::format("{:.1f} CPU minutes", cpuSeconds / 60);
  return fmt::format("{:.1f} CPU hours", cpuSeconds / 3600);
}

std::string momentAhead(Time time) {
  const Duration ahead = time - now();
  // The operator writes a forecast of "now" some seconds ahead, so that it need not renew it each second.
  return ahead < 10s ? "within seconds"
                     : fmt::format("at {}, in {}", localTime(time, "%F %T"), roughly(ahead));
}

std::string coloured(std::string_view text, Colour colour) {
  static const bool kWanted = isatty(STDOUT_FILENO) == 1 && environmentVariable("NO_COLOR").empty() &&
                              environmentVariable("TERM") != "dumb";
  if (!kWanted || colour == Colour::Plain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text);
}

}  // namespace giveway::cli
