// Charts of a simulation, as SVG. The size of each has a bound that does not depend on the number of jobs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "simulator/report.hpp"

namespace giveway::simulator {

// The stretch of time that a chart shows, which is never empty.
struct Window {
  static constexpr double kWidth = 1000;  // pixels

  Time from;
  Time until;

  double x(Time time) const {
    return kWidth * seconds(std::clamp(time, from, until) - from) / seconds(until - from);
  }
  std::size_t columnOf(Time time, std::size_t columns) const {
    return std::min(static_cast<std::size_t>(x(time) / kWidth * static_cast<double>(columns)), columns - 1);
  }
};

// The tiers that ran, in order of name. A tier's position picks its colour.
class Palette {
 public:
  static constexpr std::size_t kColours = 8;

  explicit Palette(const History& history);

  const std::vector<std::string>& tiers() const { return tiers_; }
  bool tellsTiersApart() const { return tiers_.size() > 1; }  // if not, boxes are coloured by job
  std::size_t colourOf(const std::string& tier) const;

 private:
  std::vector<std::string> tiers_;
};

struct AxisLabel {
  double y = 0;
  std::string text;
};

// Puts axes around a plot, whose origin is its top left corner.
std::string framed(const std::string& plot, const Window& window, double height,
                   const std::vector<AxisLabel>& labels, const std::string& description);

// Every node gets a lane of the same height, whatever its size.
double lanesHeight(const History& history);
std::vector<AxisLabel> laneLabels(const History& history);

inline bool givesWay(const Event& event) {
  return event.kind == EventKind::Preempted || event.kind == EventKind::Suspended;
}

// Nodes against time, with a box for each run. Nothing if that would take too many boxes.
std::optional<std::string> runsChart(const Report& report, const Palette& palette, const Window& window);

// Nodes against time, shaded by how busy they were.
std::string densityChart(const History& history, const Palette& palette, const Window& window);

std::string utilizationChart(const History& history, const Palette& palette, const Window& window);
// Memory in use, in swap and in dumps, one above the other, in the first three colours.
std::string memoryChart(const History& history, const Window& window);
std::string preemptionsChart(const History& history, const Window& window);

}  // namespace giveway::simulator
