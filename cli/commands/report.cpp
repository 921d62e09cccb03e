#include "cli/commands/report.hpp"

#include <fmt/format.h>

#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "api/json.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/style.hpp"
#include "cli/sbatch/notation.hpp"

namespace giveway::cli {
namespace {

const std::map<std::string, std::string api::Sum::*> kKeys{{"account", &api::Sum::account},
                                                           {"user", &api::Sum::user},
                                                           {"pool", &api::Sum::pool},
                                                           {"tier", &api::Sum::tier}};

double meanWaitOf(const api::Sum& sum) {
  return sum.starts > 0 ? sum.waitSeconds / static_cast<double>(sum.starts) : 0;
}

// In hours for a short period, and else in whole local days.
std::vector<Time> cutsOf(Time from, Time until) {
  using std::chrono::days, std::chrono::floor, std::chrono::hours;
  constexpr int kMostBars = 62;
  const bool isShort = until - from <= hours{kMostBars};
  const days step{(until - from) / days{kMostBars} + 1};
  std::vector<Time> cuts{from};
  while (cuts.back() < until) {
    const Time midnight = parseMoment("today", cuts.back(), BareClock::Today);
    const Time next = isShort ? midnight + floor<hours>(cuts.back() - midnight) + hours{1}
                              : parseMoment("today", midnight + step + hours{12}, BareClock::Today);
    cuts.push_back(std::min(next, until));
  }
  return cuts;
}

// A spreadsheet would take what begins so for a formula, and a name such as 007 for a number.
std::string csvText(const std::string& text) {
  std::string cell =
      !text.empty() && std::string_view("=+-@.0123456789 ").find(text.front()) != std::string_view::npos
          ? "\"'"
          : "\"";
  for (const char letter : printable(text)) cell += letter == '"' ? "\"\"" : std::string(1, letter);
  return cell + "\"";
}

std::string csvOf(const UseReport& report, const Words& keys) {
  std::string text = join(keys, ",") +
                     ",cpu_seconds,charged_cpu_seconds,gpu_seconds,starts,mean_wait_seconds,longest_wait_"
                     "seconds,preemptions,lost_cpu_seconds\r\n";
  for (const api::Sum& sum : report.groupedBy(keys)) {
    for (const std::string& key : keys) text += csvText(sum.*kKeys.at(key)) + ",";
    text += fmt::format("{:.3f},{:.3f},{:.3f},{},{:.3f},{:.3f},{},{:.3f}\r\n", sum.cpuSeconds,
                        sum.chargedCpuSeconds, sum.gpuSeconds, sum.starts, meanWaitOf(sum),
                        sum.longestWaitSeconds, sum.preemptions, sum.lostCpuSeconds);
  }
  return text;
}

std::string jsonOf(const UseReport& report, const Words& keys) {
  nlohmann::json document{{"from", formatTime(report.cuts.front())},
                          {"until", formatTime(report.cuts.back())},
                          {"rows", nlohmann::json::array()},
                          {"corrections", nlohmann::json::array()}};
  for (const api::Sum& sum : report.groupedBy(keys))
    document["rows"].emplace_back(api::parseJson(api::write(sum))).erase("slice");
  for (const api::AccountCorrection& made : report.view.corrections)
    document["corrections"].push_back(api::parseJson(api::write(made)));
  return document.dump(2) + "\n";
}

std::string inHours(double count) { return fmt::format("{:.2f}", count / 3600); }

}  // namespace

std::vector<api::Sum> UseReport::groupedBy(const Words& keys) const {
  std::map<Words, api::Sum> groups;
  for (const api::Sum& sum : view.sums) {
    api::Sum named;
    Words names;
    for (const std::string& key : keys) names.push_back(named.*kKeys.at(key) = sum.*kKeys.at(key));
    groups.try_emplace(names, named).first->second.add(sum);
  }
  std::vector<api::Sum> sums;
  sums.reserve(groups.size());
  for (const auto& [names, sum] : groups) sums.push_back(sum);
  std::ranges::sort(sums, {}, [](const api::Sum& sum) {
    return std::tuple(-sum.cpuSeconds, sum.account, sum.user, sum.pool, sum.tier);
  });
  return sums;
}

Table UseReport::table(const Words& keys) const {
  Table rows{split(uppercase(join(keys, " ")) +
                       " CPU-HOURS CHARGED GPU-HOURS STARTS MEAN-WAIT MAX-WAIT PREEMPTED LOST-CPU-HOURS",
                   " ")};
  const auto add = [&](Words row, const api::Sum& sum) {
    row.resize(keys.size());
    const auto waited = [&](double count) {
      return sum.starts > 0 ? roughly(Duration{std::llround(count * 1000)}) : "-";
    };
    row.insert(row.end(),
               {inHours(sum.cpuSeconds), inHours(sum.chargedCpuSeconds), inHours(sum.gpuSeconds),
                std::to_string(sum.starts), waited(meanWaitOf(sum)), waited(sum.longestWaitSeconds),
                std::to_string(sum.preemptions), inHours(sum.lostCpuSeconds)});
    rows.push_back(std::move(row));
  };
  api::Sum total;
  for (const api::Sum& sum : groupedBy(keys)) {
    Words names;
    for (const std::string& key : keys) names.push_back(valueOr(sum.*kKeys.at(key), "-"));
    add(names, sum);
    total.add(sum);
  }
  add({"(all)"}, total);
  return rows;
}

Table UseReport::corrections() const {
  Table rows{{"CORRECTION", "ACCOUNT", "MADE", "CPU-HOURS", "REASON"}};
  for (const auto& [account, made] : view.corrections)
    rows.push_back({made.name, account, localTime(made.time, "%F %T"),
                    fmt::format("{:+.2f}", made.cpuSeconds / 3600), made.reason});
  return rows;
}

int showReport(const Common& common, const ReportOptions& options) {
  const Time from = parseMoment(valueOr(options.from, localTime(now(), "%Y-%m-01")), now(), BareClock::Today);
  const Time until = options.until.empty() ? now() : parseMoment(options.until, now(), BareClock::Today);
  if (until <= from)
    throw InputError("--until must be after --from; without them, the period is this month until now");
  Cluster cluster(common.access);
  UseReport report{options.pageFile.empty() ? std::vector{from, until} : cutsOf(from, until)};
  report.view = cluster.askHistory(api::SumUse{report.cuts}, Reach::Anyones);

  if (!options.pageFile.empty() &&
      !(std::ofstream(options.pageFile) << pageOf(report, options.by) << std::flush))
    throw std::system_error(errno, std::generic_category(), "cannot write " + options.pageFile);
  if (!common.output.empty()) {
    std::cout << (common.output == "csv" ? csvOf(report, options.by) : jsonOf(report, options.by));
    return 0;
  }
  std::cout << "From " << localTime(from, "%F %T") << " until " << localTime(until, "%F %T") << "\n\n"
            << formatTable(report.table(options.by));
  if (!report.view.corrections.empty()) std::cout << '\n' << formatTable(report.corrections());
  return 0;
}

}  // namespace giveway::cli
