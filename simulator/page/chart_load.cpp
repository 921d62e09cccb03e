// Charts that add up what happened in each slice of time.
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <numeric>

#include "simulator/page/chart.hpp"

namespace giveway::simulator {
namespace {

constexpr std::size_t kMostBands = 100;
constexpr std::size_t kDensityColumns = 250;
constexpr int kShades = 5;
constexpr double kUtilizationHeight = 120;
constexpr double kPreemptionsHeight = 60;

using ByColour = std::array<double, Palette::kColours>;

// The mean number of CPUs in one slice of time.
struct Cell {
  double offered = 0;
  ByColour used{};

  double share(double cpus) const { return offered > 0 ? cpus / offered : 0; }
};

using Band = std::vector<Cell>;

// Calls add(cell, the part of its time that lies between begin and end).
template <class Add>
void spread(Band& band, const Window& window, Time begin, Time end, Add add) {
  const double scale = static_cast<double>(band.size()) / Window::kWidth;
  const double left = window.x(begin) * scale;
  const double right = window.x(end) * scale;
  for (std::size_t column = window.columnOf(begin, band.size()); column <= window.columnOf(end, band.size());
       ++column) {
    const auto edge = static_cast<double>(column);
    add(band[column], std::min(right, edge + 1) - std::max(left, edge));
  }
}

// Neighbouring nodes share a band.
std::vector<Band> loadOf(const History& history, const Palette& palette, const Window& window,
                         std::size_t bandCount, std::size_t columns) {
  std::vector<Band> bands(bandCount, Band(columns));
  const auto bandOf = [&](std::size_t node) -> Band& {
    return bands[node * bandCount / history.nodes.size()];
  };
  for (std::size_t node = 0; node < history.nodes.size(); ++node) {
    const auto cpus = static_cast<double>(history.nodes[node].cpus);
    spread(bandOf(node), window, history.nodes[node].added, window.until,
           [&](Cell& cell, double part) { cell.offered += cpus * part; });
  }
  for (const Segment& segment : history.segments) {
    const std::size_t colour = palette.colourOf(history.jobs[segment.job].tier);
    for (const NodeShare& share : segment.shares) {
      spread(bandOf(share.node), window, segment.begin, segment.end, [&](Cell& cell, double part) {
        cell.used.at(colour) += static_cast<double>(share.cpus) * part;
      });
    }
  }
  return bands;
}

// The colour of the tier that ran most, and a shade from 0 to kShades.
std::pair<std::ptrdiff_t, long> paintOf(const Cell& cell) {
  const double busy = cell.share(std::accumulate(cell.used.begin(), cell.used.end(), 0.0));
  return {std::ranges::max_element(cell.used) - cell.used.begin(), std::lround(busy * kShades)};
}

// The outline of columns of equal width that stand on the bottom edge; a height is from 0 to 1.
std::string skyline(const std::vector<double>& heights, double bottom) {
  std::string path = fmt::format("M0 {}", bottom);
  for (std::size_t column = 0; column < heights.size(); ++column) {
    if (column + 1 < heights.size() && std::abs(heights[column + 1] - heights[column]) < 1e-9) continue;
    path +=
        fmt::format("V{:.1f}H{:g}", bottom * (1 - heights[column]),
                    Window::kWidth * static_cast<double>(column + 1) / static_cast<double>(heights.size()));
  }
  return path + fmt::format("V{}z", bottom);
}

}  // namespace

std::string densityChart(const History& history, const Palette& palette, const Window& window) {
  const auto bands =
      loadOf(history, palette, window, std::min(history.nodes.size(), kMostBands), kDensityColumns);
  std::map<std::pair<std::ptrdiff_t, long>, std::string> paths;
  for (std::size_t row = 0; row < bands.size(); ++row) {
    for (std::size_t first = 0, end = 0; first < kDensityColumns; first = end) {
      const auto paint = paintOf(bands[row][first]);
      while (end < kDensityColumns && paintOf(bands[row][end]) == paint) ++end;
      if (paint.second > 0) paths[paint] += fmt::format("M{} {}.5h{}", first, row, end - first);
    }
  }
  const double height = lanesHeight(history);
  std::string plot =
      fmt::format(R"svg(<g class="density" transform="scale({} {})">)svg", Window::kWidth / kDensityColumns,
                  height / static_cast<double>(bands.size()));
  for (const auto& [paint, path] : paths) {
    plot += fmt::format("<path class=\"c{}\" opacity=\"{}\" d=\"{}\"/>\n", paint.first,
                        static_cast<double>(paint.second) / kShades, path);
  }
  return framed(plot + "</g>", window, height, laneLabels(history), "How busy each node was");
}

std::string utilizationChart(const History& history, const Palette& palette, const Window& window) {
  // One column for each pixel shows when a few runs begin and end, but with many runs it is only noise.
  const std::size_t columns = history.segments.size() > 1000 ? kDensityColumns : 1000;
  const Band band = loadOf(history, palette, window, 1, columns).front();
  std::vector<double> heights(columns);
  std::string plot;
  for (std::size_t colour = 0; colour < std::min(palette.tiers().size(), Palette::kColours); ++colour) {
    for (std::size_t column = 0; column < columns; ++column)
      heights[column] += band[column].share(band[column].used.at(colour));
    plot.insert(0, fmt::format("<path class=\"area c{}\" d=\"{}\"/>\n", colour,
                               skyline(heights, kUtilizationHeight)));
  }
  plot += fmt::format(R"(<path class="grid" d="M0 {}H{}"/>)", kUtilizationHeight / 2, Window::kWidth);
  return framed(plot, window, kUtilizationHeight,
                {{0, "100%"}, {kUtilizationHeight / 2, "50%"}, {kUtilizationHeight, "0%"}},
                "The share of all CPUs in use");
}

std::string memoryChart(const History& history, const Window& window) {
  Band band(history.segments.size() > 1000 ? kDensityColumns : 1000);
  for (std::size_t level = 0; level < history.memory.size(); ++level) {
    const api::MemoryFigures& figures = history.memory[level].figures;
    const std::array amounts{figures.used, figures.swapped, figures.dumped};
    const Time end = level + 1 < history.memory.size() ? history.memory[level + 1].time : window.until;
    spread(band, window, history.memory[level].time, end, [&](Cell& cell, double part) {
      for (std::size_t kind = 0; kind < amounts.size(); ++kind)
        cell.used.at(kind) += static_cast<double>(amounts.at(kind).count) * part;
    });
  }
  double installed = 0;
  for (const NodeEntry& node : history.nodes) installed += static_cast<double>(node.memory.count);
  double most = installed;
  for (const Cell& cell : band)
    most = std::max(most, std::accumulate(cell.used.begin(), cell.used.end(), 0.0));

  std::vector<double> heights(band.size());
  std::string plot;
  for (std::size_t kind = 0; kind < 3; ++kind) {
    for (std::size_t column = 0; column < band.size(); ++column)
      heights[column] += band[column].used.at(kind) / most;
    plot.insert(
        0, fmt::format("<path class=\"area c{}\" d=\"{}\"/>\n", kind, skyline(heights, kUtilizationHeight)));
  }
  plot += fmt::format(R"(<path class="grid" d="M0 {:.1f}H{}"/>)", kUtilizationHeight * (1 - installed / most),
                      Window::kWidth);
  return framed(plot, window, kUtilizationHeight,
                {{0, roughly(Bytes{std::llround(most)})}, {kUtilizationHeight, "0"}},
                "Memory in use, in swap and in dumps");
}

std::string preemptionsChart(const History& history, const Window& window) {
  std::vector<double> counts(kDensityColumns);
  for (const Event& event : history.events) {
    if (givesWay(event)) ++counts[window.columnOf(event.time, counts.size())];
  }
  const double most = std::max(1.0, std::ranges::max(counts));
  for (double& count : counts) count /= most;
  return framed(fmt::format(R"(<path class="preemptions" d="{}"/>)", skyline(counts, kPreemptionsHeight)),
                window, kPreemptionsHeight, {{0, fmt::format("{:.0f}", most)}, {kPreemptionsHeight, "0"}},
                "The number of preemptions");
}

}  // namespace giveway::simulator
