#include <fmt/format.h>

#include <cmath>

#include "cli/commands/report.hpp"
#include "cli/sbatch/notation.hpp"
#include "simulator/page/html.hpp"

namespace giveway::cli {
namespace {

using simulator::escaped;

constexpr std::array kFills{"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                            "#56b4e9", "#d55e00", "#f0e442", "#777777"};
constexpr double kPlotWidth = 880;
constexpr double kPlotHeight = 180;
constexpr std::size_t kMostNamedBars = 15;
constexpr const char* kReportStyle =
    "body{font:15px system-ui,sans-serif;color:#222;max-width:1000px;margin:2em auto;padding:0 1em}"
    "h2{font-size:1.1em;margin:1.8em 0 .5em}svg{width:100%;font-size:12px}svg line{stroke:#ddd}"
    "table{border-collapse:collapse;font-variant-numeric:tabular-nums}th{font-size:.8em}"
    "td,th{padding:.25em .7em;text-align:left;border-bottom:1px solid #ddd}"
    "i{display:inline-block;width:.8em;height:.8em;margin:0 .3em 0 1em}";

// 1, 2 or 5 times a power of ten.
double roundAbove(double most) {
  const double power = std::pow(10, std::floor(std::log10(std::max(most, 1e-3))));
  return power * (most <= power ? 1 : most <= 2 * power ? 2 : most <= 5 * power ? 5 : 10);
}

const char* fillOf(const Words& tiers, const std::string& tier) {
  return kFills.at(static_cast<std::size_t>(std::ranges::find(tiers, tier) - tiers.begin()) % kFills.size());
}

// One bar for each slice, with its tiers stacked or side by side.
std::string overTime(const UseReport& report, const Words& tiers, const std::string& title, bool stacks,
                     double (*amountOf)(const api::Sum&)) {
  const std::size_t slices = report.cuts.size() - 1;
  std::vector<double> heights(slices);
  for (const api::Sum& sum : report.view.series) {
    double& height = heights.at(static_cast<std::size_t>(sum.slice));
    height = stacks ? height + amountOf(sum) : std::max(height, amountOf(sum));
  }
  const double top = roundAbove(std::ranges::max(heights));
  const double width = kPlotWidth / static_cast<double>(slices);
  const char* layout = report.cuts.back() - report.cuts.front() < std::chrono::days{3} ? "%b %d %H:%M" : "%F";
  std::string plot = fmt::format(
      R"(<h2>{0}</h2><svg role="img" aria-label="{0}" viewBox="-70 -10 1000 {1}">)", title, kPlotHeight + 35);
  for (const double share : {0.0, 0.5, 1.0}) {
    plot += fmt::format(
        R"(<line x2="{0}" y1="{1}" y2="{1}"/><text x="-6" y="{1}" dy="4" text-anchor="end">{2:g}</text>)",
        kPlotWidth, kPlotHeight * (1 - share), top * share);
  }
  for (std::size_t slice = 0; slice < slices; slice += slices / 8 + 1)
    plot += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)",
                        (static_cast<double>(slice) + 0.45) * width, kPlotHeight + 18,
                        localTime(report.cuts[slice], layout));
  std::ranges::fill(heights, 0);
  for (const api::Sum& sum : report.view.series) {
    const auto slice = static_cast<std::size_t>(sum.slice);
    const double height = amountOf(sum) / top * kPlotHeight;
    const double own = width * 0.9 / (stacks ? 1 : static_cast<double>(tiers.size()));
    const double x =
        sum.slice * width +
        (stacks ? 0 : own * static_cast<double>(std::ranges::find(tiers, sum.tier) - tiers.begin()));
    heights[slice] = stacks ? heights[slice] + height : height;
    plot += fmt::format(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"><title>{}, {}: {:.2f}</title></rect>)",
        x, kPlotHeight - heights[slice], own, height, fillOf(tiers, sum.tier),
        localTime(report.cuts[slice], layout), escaped(sum.tier), amountOf(sum));
  }
  return plot + "</svg>";
}

std::string largest(const UseReport& report, const Words& tiers, const std::string& key,
                    std::string api::Sum::* name) {
  constexpr double kRowHeight = 22;
  std::vector<api::Sum> totals = report.groupedBy({key});
  totals.resize(std::min(totals.size(), kMostNamedBars));
  std::vector<api::Sum> parts = report.groupedBy({key, "tier"});
  std::ranges::sort(parts, {}, &api::Sum::tier);
  std::string plot = fmt::format(
      R"(<h2>CPU hours of the largest {0}s</h2><svg role="img" aria-label="CPU hours by {0}" viewBox="-180 0 1000 {1}">)",
      key, kRowHeight * static_cast<double>(totals.size()));
  for (double y = 0; const api::Sum& total : totals) {
    double x = 0;
    for (const api::Sum& part : parts) {
      if (part.*name != total.*name) continue;
      const double width = part.cpuSeconds / std::max(totals.front().cpuSeconds, 1e-3) * 720;
      plot += fmt::format(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="17" fill="{}"/>)",
                          std::exchange(x, x + width), y, width, fillOf(tiers, part.tier));
    }
    plot += fmt::format(
        R"(<text x="-6" y="{0}" text-anchor="end">{1}</text><text x="{2:.1f}" y="{0}">{3:.2f}</text>)",
        y + 13, escaped(total.*name), x + 6, total.cpuSeconds / 3600);
    y += kRowHeight;
  }
  return plot + "</svg>";
}

}  // namespace

std::string pageOf(const UseReport& report, const Words& keys) {
  const std::string title = "Use from " + localTime(report.cuts.front(), "%F %R") + " until " +
                            localTime(report.cuts.back(), "%F %R");
  std::string page = fmt::format(
      R"(<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">)"
      "<title>{0}</title><style>{1}</style><h1>{0}</h1>",
      title, kReportStyle);
  Words tiers;
  for (const api::Sum& sum : report.groupedBy({"tier"})) tiers.push_back(sum.tier);
  std::ranges::sort(tiers);
  page += tiers.empty() ? "<p>Nothing ran in this period." : "<p>Tiers:";
  for (const std::string& tier : tiers)
    page += fmt::format(R"(<i style="background:{}"></i>{})", fillOf(tiers, tier), escaped(tier));
  page += "</p>";
  if (!tiers.empty()) {
    page +=
        overTime(report, tiers, "CPU hours", true, [](const api::Sum& sum) { return sum.cpuSeconds / 3600; });
    page += overTime(report, tiers, "Mean wait, in minutes", false, [](const api::Sum& sum) {
      return sum.waitSeconds / 60 / static_cast<double>(std::max<std::int64_t>(sum.starts, 1));
    });
    page += overTime(report, tiers, "CPU hours lost to preemption", true,
                     [](const api::Sum& sum) { return sum.lostCpuSeconds / 3600; });
    page += largest(report, tiers, "account", &api::Sum::account) +
            largest(report, tiers, "user", &api::Sum::user);
    page += "<h2>By " + join(keys, " and ") + "</h2>" + simulator::htmlTable(report.table(keys));
  }
  if (!report.view.corrections.empty())
    page += "<h2>Corrections</h2>" + simulator::htmlTable(report.corrections());
  return page + "</html>\n";
}

}  // namespace giveway::cli
