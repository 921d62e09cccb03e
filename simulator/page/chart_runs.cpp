// Nodes against time, run by run.
#include <fmt/format.h>

#include <map>

#include "simulator/page/chart.hpp"
#include "simulator/page/html.hpp"

namespace giveway::simulator {
namespace {

constexpr std::size_t kMostBoxes = 3000;
constexpr double kLetterWidth = 6.8;
constexpr double kLineHeight = 13;
constexpr double kThinnestRuledLane = 12;

// Which CPUs of a node a run is drawn on. The scheduler only counts them.
class Seats {
 public:
  struct Range {
    std::int64_t first = 0;
    std::int64_t count = 0;
  };

  // Runs come in order of their beginning. A run is split only if no gap holds it whole.
  std::vector<Range> take(const Segment& segment, std::int64_t wanted, std::int64_t capacity) {
    std::erase_if(taken_, [&](const auto& seat) { return seat.second.until <= segment.begin; });
    std::vector<Range> gaps;
    std::int64_t next = 0;
    for (const auto& [first, seat] : taken_) {
      if (first > next) gaps.push_back({next, first - next});
      next = first + seat.count;
    }
    if (capacity > next) gaps.push_back({next, capacity - next});
    const auto whole = std::ranges::find_if(gaps, [&](const Range& gap) { return gap.count >= wanted; });
    std::vector<Range> ranges;
    for (auto gap = whole == gaps.end() ? gaps.begin() : whole; gap != gaps.end() && wanted > 0; ++gap) {
      ranges.push_back({gap->first, std::min(gap->count, wanted)});
      taken_[gap->first] = {ranges.back().count, segment.end};
      wanted -= ranges.back().count;
    }
    return ranges;
  }

 private:
  struct Seat {
    std::int64_t count = 0;
    Time until;
  };
  std::map<std::int64_t, Seat> taken_;  // by first CPU
};

struct Box {
  double top = 0;
  double bottom = 0;

  double height() const { return bottom - top; }
};

struct Run {
  const Segment* segment = nullptr;
  std::vector<Box> boxes;
  const Event* interruption = nullptr;
  Time frozenUntil = kNever;
};

std::vector<Box> boxesOf(const History& history, const Segment& segment, std::vector<Seats>& seats) {
  const double lane = lanesHeight(history) / static_cast<double>(history.nodes.size());
  std::vector<NodeShare> shares = segment.shares;
  std::ranges::sort(shares, {}, &NodeShare::node);
  std::vector<Box> boxes;
  for (const auto& [node, cpus] : shares) {
    const std::int64_t capacity = history.nodes[node].cpus;
    const auto yOf = [&, top = static_cast<double>(node)](std::int64_t cpu) {
      return lane * (top + static_cast<double>(cpu) / static_cast<double>(capacity));
    };
    for (const auto& [first, count] : seats[node].take(segment, cpus, capacity)) {
      if (boxes.empty() || boxes.back().bottom != yOf(first)) boxes.push_back({yOf(first)});
      boxes.back().bottom = yOf(first + count);
    }
  }
  return boxes;
}

std::optional<std::vector<Run>> layOut(const History& history, const Window& window) {
  std::vector<Seats> seats(history.nodes.size());
  std::vector<Run> runs;
  std::size_t boxes = 0;
  for (const Segment& segment : history.segments) {
    if (segment.end < window.from || segment.begin > window.until) continue;
    Run run{&segment, boxesOf(history, segment, seats)};
    boxes += run.boxes.size();
    if (boxes > kMostBoxes) return std::nullopt;
    if (!run.boxes.empty()) runs.push_back(std::move(run));
  }
  return runs;
}

bool interrupts(const Event& event, const Segment& segment) {
  if (!std::ranges::equal(event.shares, segment.shares, {}, &NodeShare::node, &NodeShare::node)) return false;
  if (event.kind == EventKind::Suspended)
    return segment.ending == SegmentEnd::Frozen && segment.end == event.time;
  return segment.ending == SegmentEnd::Discarded && segment.begin <= event.time && event.time <= segment.end;
}

void findInterruptions(const History& history, std::vector<Run>& runs) {
  std::multimap<std::size_t, Run*> unmarked;  // by job
  for (Run& run : runs) unmarked.emplace(run.segment->job, &run);
  std::map<std::pair<std::size_t, std::optional<int>>, Run*> frozen;  // by task
  for (const Event& event : history.events) {
    if (const auto thawed = frozen.extract({event.job, event.ordinal}))
      thawed.mapped()->frozenUntil = event.time;
    if (!givesWay(event)) continue;
    const auto [first, last] = unmarked.equal_range(event.job);
    const auto found = std::find_if(
        first, last, [&](const auto& entry) { return interrupts(event, *entry.second->segment); });
    if (found == last) continue;
    found->second->interruption = &event;
    if (event.kind == EventKind::Suspended) frozen[{event.job, event.ordinal}] = found->second;
    unmarked.erase(found);
  }
}

std::string describe(const Report& report, const Run& run, const Window& window) {
  const Segment& segment = *run.segment;
  std::int64_t cpus = 0;
  for (const NodeShare& share : segment.shares) cpus += share.cpus;
  std::string text = fmt::format("{} ({}): {} on {}, from {} to {}", report.nameOf(segment.job),
                                 report.history.jobs[segment.job].tier, countOf(cpus, "CPU"),
                                 report.nodesOf(segment.shares), formatMoment(segment.begin),
                                 formatMoment(segment.end == kNever ? window.until : segment.end));
  if (segment.ending == SegmentEnd::Failed) text += "; failed";
  if (const Event* event = run.interruption) {
    text += fmt::format("; {} at {}: {}", event->kind == EventKind::Suspended ? "frozen" : "told to stop",
                        formatMoment(event->time), report.causeOf(*event));
  }
  return escaped(text);
}

std::string drawBoxes(const Report& report, const Palette& palette, const Run& run, const Window& window) {
  const Segment& segment = *run.segment;
  const double left = window.x(segment.begin);
  const double width = std::max(window.x(segment.end) - left, 0.5);
  std::string path;
  for (const Box& box : run.boxes)
    path += fmt::format("M{:.1f} {:.2f}h{:.1f}V{:.2f}h-{:.1f}z", left, box.top, width, box.bottom, width);
  const std::size_t colour = palette.tellsTiersApart()
                                 ? palette.colourOf(report.history.jobs[segment.job].tier)
                                 : segment.job % Palette::kColours;
  std::string svg = fmt::format(R"(<g class="run c{}"><title>{}</title><path d="{}"/>)", colour,
                                describe(report, run, window), path);
  if (segment.ending == SegmentEnd::Discarded || segment.ending == SegmentEnd::Failed)
    svg += fmt::format(R"(<path class="lost" d="{}"/>)", path);
  const std::string name = report.nameOf(segment.job);
  for (const Box& box : run.boxes) {
    if (box.height() < kLineHeight || width < kLetterWidth * static_cast<double>(name.size() + 1)) continue;
    svg += fmt::format(R"(<text x="{:.1f}" y="{:.1f}">{}</text>)", left + width / 2,
                       box.top + box.height() / 2, escaped(name));
  }
  return svg + "</g>\n";
}

std::string drawMark(const Report& report, const Run& run, const Window& window) {
  const Event* event = run.interruption;
  if (event == nullptr || event->time < window.from || event->time > window.until) return "";
  const bool frozen = event->kind == EventKind::Suspended;
  const double x = window.x(event->time);
  const Box tallest = std::ranges::max(run.boxes, {}, &Box::height);
  const double y = tallest.top + std::min(tallest.height() / 2, 7.0);
  std::string edge;
  for (const Box& box : run.boxes) edge += fmt::format("M{:.1f} {:.2f}V{:.2f}", x, box.top, box.bottom);
  std::string svg = fmt::format(R"(<g class="mark {}"><title>{}</title><path class="edge" d="{}"/>)",
                                frozen ? "frozen" : "stopped", describe(report, run, window), edge);
  if (frozen)
    svg += fmt::format(R"(<path class="wait" d="M{:.1f} {:.1f}H{:.1f}"/>)", x, y, window.x(run.frozenUntil));
  return svg + fmt::format("<use href=\"#{}\" x=\"{:.1f}\" y=\"{:.1f}\"/></g>\n",
                           frozen ? "frozen" : "stopped", x, y);
}

std::string drawLanes(const History& history) {
  const double lane = lanesHeight(history) / static_cast<double>(history.nodes.size());
  std::string path;
  for (std::size_t node = 1; node < history.nodes.size() && lane >= kThinnestRuledLane; ++node)
    path += fmt::format("M0 {:.1f}H{}", lane * static_cast<double>(node), Window::kWidth);
  return fmt::format("<path class=\"grid\" d=\"{}\"/>\n", path);
}

}  // namespace

std::optional<std::string> runsChart(const Report& report, const Palette& palette, const Window& window) {
  const History& history = report.history;
  auto runs = layOut(history, window);
  if (!runs) return std::nullopt;
  findInterruptions(history, *runs);
  std::string plot = drawLanes(history);
  for (const Run& run : *runs) plot += drawBoxes(report, palette, run, window);
  for (const Run& run : *runs) plot += drawMark(report, run, window);
  return framed(plot, window, lanesHeight(history), laneLabels(history), "The jobs on each node");
}

}  // namespace giveway::simulator
