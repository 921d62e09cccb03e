// Reports. What an attempt was charged is spread evenly over the time that it ran, so the sums of periods
// that follow each other add up to the sum of the whole.
#include <nlohmann/json.hpp>

#include "api/json.hpp"
#include "operator/history/book.hpp"
#include "operator/history/schema.hpp"

namespace giveway::history {
namespace {

// The record is fetched only where the columns cannot say when the attempt ran.
constexpr const char* kSummed =
    "SELECT account, login, namespace, pool, tier, start_ms, end_ms, wait_ms, cpu_seconds, gpu_seconds, "
    "usage_factor, preempted, "
    "CASE WHEN paused = 1 OR state = 0 THEN record ELSE '' END FROM attempts WHERE start_ms < ? AND end_ms "
    "BETWEEN ? AND ?";
enum Column {
  kAccount,
  kLogin,
  kSpace,
  kPool,
  kTier,
  kStart,
  kEnd,
  kWait,
  kCpus,
  kGpus,
  kFactor,
  kPreempted,
  kRecord,
  kColumns
};

class Sums {
 public:
  Sums(const std::vector<Time>& cuts, Time now) : cuts_(cuts), now_(now) {}

  void add(const Row& row) {
    api::Attempt record{.start = timeIn(row[kStart]), .end = timeIn(row[kEnd])};
    double cpuSeconds = std::stod(row[kCpus]);
    double gpuSeconds = std::stod(row[kGpus]);
    if (!row[kRecord].empty()) {
      record = api::read<api::Attempt>(api::parseJson(row[kRecord]));
      cpuSeconds = record.heldCpuSeconds(now_);
      gpuSeconds = static_cast<double>(record.resources.gpus) * seconds(record.elapsed(now_));
    }
    const double whole = seconds(record.runningWithin(Time{}, kNever, now_));
    const bool wasPreempted = row[kPreempted] == "1";
    const auto first = std::max(std::ranges::upper_bound(cuts_, *record.start), cuts_.begin() + 1);
    for (auto until = first; until != cuts_.end() && until[-1] <= record.end.value_or(now_); ++until) {
      const auto holds = [&](std::optional<Time> time) { return time >= until[-1] && time < *until; };
      const double share = whole > 0 ? seconds(record.runningWithin(until[-1], *until, now_)) / whole
                           : holds(record.start) ? 1
                                                 : 0;
      const double wait = holds(record.start) ? std::stod(row[kWait]) / 1000 : 0;
      const api::Sum part{.cpuSeconds = cpuSeconds * share,
                          .chargedCpuSeconds = cpuSeconds * share * std::stod(row[kFactor]),
                          .gpuSeconds = gpuSeconds * share,
                          .lostCpuSeconds = wasPreempted ? cpuSeconds * share : 0,
                          .starts = holds(record.start) ? 1 : 0,
                          .preemptions = wasPreempted && holds(record.end) ? 1 : 0,
                          .waitSeconds = wait,
                          .longestWaitSeconds = wait};
      if (share == 0 && part.starts + part.preemptions == 0) continue;
      sums_[{row[kAccount], row[kLogin], row[kSpace], row[kPool], row[kTier]}].add(part);
      series_[{static_cast<int>(until - cuts_.begin() - 1), row[kTier]}].add(part);
    }
  }

  api::View view() const {
    api::View view;
    for (const auto& [names, sum] : sums_)
      view.sums.emplace_back(api::Sum{names[0], names[1], names[2], names[3], names[4]}).add(sum);
    for (const auto& [key, sum] : series_)
      view.series.emplace_back(api::Sum{.tier = key.second, .slice = key.first}).add(sum);
    return view;
  }

 private:
  const std::vector<Time>& cuts_;
  Time now_;
  std::map<std::array<std::string, 5>, api::Sum> sums_;
  std::map<std::pair<int, std::string>, api::Sum> series_;
};

}  // namespace

api::View Book::answer(const api::SumUse& call, Time now) {
  if (call.cuts.size() < 2 || call.cuts.size() > api::kMostSlices + 1 || !std::ranges::is_sorted(call.cuts))
    throw InputError("a period needs a beginning, and then an end");
  const std::int64_t from = millisOf(call.cuts.front());
  const std::int64_t until = millisOf(call.cuts.back());
  const std::int64_t longest = std::stoll(factNamed(sql_, "longest").value_or("0"));
  Sums sums(call.cuts, now);
  sql_.forEach(std::string(kSummed) + " UNION ALL " + kSummed,
               {until, from, until + longest, until, millisOf(kNever), millisOf(kNever)}, kColumns,
               [&](const Row& row) { sums.add(row); });
  api::View view = sums.view();
  sql_.forEach(
      "SELECT account, name, time_ms, cpu_seconds, reason FROM corrections WHERE time_ms >= ? AND time_ms < "
      "? ORDER BY time_ms",
      {from, until}, 5, [&](const Row& row) {
        view.corrections.push_back({row[0], {row[1], timeIn(row[2]), std::stod(row[3]), row[4]}});
      });
  return view;
}

}  // namespace giveway::history
