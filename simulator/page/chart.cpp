// What all charts share: colours, axes and lanes.
#include "simulator/page/chart.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <set>

#include "simulator/page/html.hpp"

namespace giveway::simulator {
namespace {

using namespace std::chrono_literals;

constexpr double kLeftMargin = 110;
constexpr double kRightMargin = 30;
constexpr double kTopMargin = 10;
constexpr double kBottomMargin = 26;
constexpr double kLabelHeight = 16;
constexpr std::size_t kLongestLabel = 13;
constexpr int kMostTicks = 12;

Duration tickStep(Duration span) {
  constexpr std::array<Duration, 15> kSteps{1s,    2s,    5s, 10s, 30s, 1min, 2min, 5min,
                                            10min, 30min, 1h, 2h,  3h,  6h,   12h};
  for (const Duration step : kSteps) {
    if (span <= step * kMostTicks) return step;
  }
  for (Duration decade = 24h;; decade *= 10) {
    for (const int multiple : {1, 2, 5}) {
      if (span <= decade * multiple * kMostTicks) return decade * multiple;
    }
  }
}

// Keeps the end of a long label, because that is where nodes' names differ.
std::string shortened(const std::string& label) {
  return label.size() <= kLongestLabel ? label : "…" + label.substr(label.size() - kLongestLabel + 1);
}

}  // namespace

Palette::Palette(const History& history) {
  std::set<std::string> names;
  for (const Segment& segment : history.segments) names.insert(history.jobs[segment.job].tier);
  tiers_.assign(names.begin(), names.end());
}

std::size_t Palette::colourOf(const std::string& tier) const {
  return static_cast<std::size_t>(std::ranges::lower_bound(tiers_, tier) - tiers_.begin()) % kColours;
}

std::string framed(const std::string& plot, const Window& window, double height,
                   const std::vector<AxisLabel>& labels, const std::string& description) {
  std::string svg = fmt::format(
      R"(<div class="scroll"><svg class="chart" viewBox="{} {} {} {:.0f}" role="img" aria-label="{}">)"
      R"(<rect class="plot" width="{}" height="{:.1f}"/>)",
      -kLeftMargin, -kTopMargin, kLeftMargin + Window::kWidth + kRightMargin,
      kTopMargin + height + kBottomMargin, escaped(description), Window::kWidth, height);
  const Duration step = tickStep(window.until - window.from);
  const Time first{(window.from.time_since_epoch() + step - 1ms) / step * step};
  for (Time tick = first; tick <= window.until; tick += step) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0:.1f} 0V{1:.1f}"/><text class="time" x="{0:.1f}" y="{2:.1f}">)",
        window.x(tick), height + 5, height + 19);
    svg += formatMoment(tick) + "</text>";
  }
  for (const auto& [y, text] : labels)
    svg += fmt::format(R"(<text class="side" x="-8" y="{:.1f}">{}</text>)", y, escaped(shortened(text)));
  return svg + "\n" + plot + "</svg></div>\n";
}

double lanesHeight(const History& history) {
  return std::clamp(64.0 * static_cast<double>(history.nodes.size()), 128.0, 500.0);
}

std::vector<AxisLabel> laneLabels(const History& history) {
  const double lane = lanesHeight(history) / static_cast<double>(history.nodes.size());
  const auto stride = static_cast<std::size_t>(std::ceil(kLabelHeight / lane));
  std::vector<AxisLabel> labels;
  for (std::size_t node = 0; node < history.nodes.size(); node += stride)
    labels.push_back({(static_cast<double>(node) + 0.5) * lane, history.nodes[node].name});
  return labels;
}

}  // namespace giveway::simulator
