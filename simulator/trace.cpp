#include "simulator/trace.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>

#include <set>
#include "input/file.hpp"

namespace giveway::simulator {
namespace {

constexpr std::size_t kFields = 18;
constexpr std::size_t kMostLinesReported = 10;
constexpr std::size_t kMostBadLines = 10'000;  // a file with more is taken not to be a trace
constexpr double kLargestValue = 1e12;
enum Field {
  kNumber = 0,
  kSubmitTime = 1,
  kRunTime = 3,
  kAllocated = 4,
  kRequested = 7,
  kRequestedTime = 8,
  kUser = 11,
  kGroup = 12
};

std::array<double, kFields> parseLine(std::string_view line) {
  std::array<double, kFields> values{};
  std::size_t count = 0;
  for (std::size_t at = 0; (at = line.find_first_not_of(" \t\r", at)) != std::string_view::npos; ++count) {
    const std::string_view word = line.substr(at, line.find_first_of(" \t\r", at) - at);
    at += word.size();
    double value = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
    if (error != std::errc{} || end != word.end() || !(std::abs(value) <= kLargestValue)) {
      throw InputError(
          fmt::format("field {} is {:?}, not a number from -1 to 1e12", count + 1, word.substr(0, 40)));
    }
    if (count < kFields) values.at(count) = value;
  }
  if (count != kFields)
    throw InputError(
        fmt::format("it has {}, not {}", countOf(static_cast<std::int64_t>(count), "field"), kFields));
  if (values[kSubmitTime] < 0) throw InputError("field 2, the submit time, is missing");
  return values;
}

Duration fromSeconds(double count) { return Duration{std::llround(count * 1000)}; }

std::string nameOf(const char* kind, std::int64_t number) {
  return number < 0 ? "unknown" : fmt::format("{}-{}", kind, number);
}

}  // namespace

Trace readTrace(const std::string& path, const Machine& machine) {
  Trace trace;
  std::vector<std::string> complaints;
  std::size_t badLines = 0;
  const std::string text = input::asText(input::readMaybeGzip(path, input::kLargestTrace), path);
  std::string_view rest = text;
  for (std::size_t lineNumber = 1; !rest.empty() && badLines < kMostBadLines; ++lineNumber) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    const std::string_view data = line.substr(0, line.find(';'));
    if (data.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    try {
      const auto values = parseLine(data);
      const double processors = values[kRequested] > 0 ? values[kRequested] : values[kAllocated];
      const Duration limit = fromSeconds(values[kRequestedTime]);
      const Duration runtime = std::min(fromSeconds(values[kRunTime]), limit);
      if (processors < 1 || processors > static_cast<double>(machine.nodes) * machine.cpus ||
          runtime <= Duration{}) {
        ++trace.skipped;
        continue;
      }
      trace.jobs.push_back({std::llround(values[kNumber]), Time{fromSeconds(values[kSubmitTime])}, runtime,
                            limit, static_cast<int>(processors), lineNumber, std::llround(values[kUser]),
                            std::llround(values[kGroup])});
    } catch (const InputError& error) {
      if (++badLines <= kMostLinesReported)
        complaints.push_back(fmt::format("{}, line {}: {}", input::nameOf(path), lineNumber, error.what()));
    }
  }
  if (badLines > kMostLinesReported)
    complaints.push_back(
        fmt::format("and {}{} more", rest.empty() ? "" : "at least ", badLines - kMostLinesReported));
  if (!complaints.empty()) throw InputError(fmt::format("{}", fmt::join(complaints, "\n")));
  if (trace.jobs.empty() && trace.skipped == 0) throw InputError(input::nameOf(path) + " holds no jobs");
  std::ranges::sort(trace.jobs, {}, [](const TraceJob& job) { return std::pair(job.submitted, job.line); });
  return trace;
}

void replay(Simulation& simulation, const Trace& trace, const Replay& how,
            const std::function<void(std::size_t)>& onProgress) {
  const Machine& machine = how.machine;
  const auto accountOf = [&](const TraceJob& job) {
    return how.fairShare ? nameOf("group", job.group) : "default";
  };
  const auto spaceOf = [&](const TraceJob& job) {
    return how.fairShare ? nameOf("user", job.user) : "default";
  };
  simulation.forgetFinishedJobs();
  simulation.apply(api::Tier{.metadata = {.name = "normal"}});
  std::map<std::string, std::set<std::string>> members;
  for (const TraceJob& job : trace.jobs) members[accountOf(job)].insert(spaceOf(job));
  for (const auto& [name, spaces] : members) {
    api::Account account{{.name = name}};
    for (const std::string& space : spaces) account.spec.members.push_back({space});
    simulation.apply(account);
  }
  const std::size_t digits = std::to_string(machine.nodes).size();
  for (int node = 1; node <= machine.nodes; ++node) {
    simulation.apply(api::Node{.metadata = {.name = fmt::format("node-{:0{}}", node, digits)},
                               .status = {.capacity = {machine.cpus, machine.cpus * kGibibyte}}});
  }
  std::map<std::int64_t, int> uses;
  std::size_t submitted = 0;
  for (const TraceJob& job : trace.jobs) {
    simulation.runUntil(job.submitted);
    const int use = ++uses[job.number];  // logs that were joined repeat their numbers
    const std::string name = use == 1 ? std::to_string(job.number) : fmt::format("{}-{}", job.number, use);
    simulation.apply(api::Job{.metadata = {.name = name, .space = spaceOf(job)},
                              .spec = {.tier = "normal",
                                       .account = accountOf(job),
                                       .tasks = api::Tasks{.count = job.processors},
                                       .timeLimit = job.limit,
                                       .opportunistic = how.opportunistic}},
                     {.runtime = job.runtime, .user = nameOf("user", job.user)});
    onProgress(++submitted);
  }
  simulation.runToEnd();
}

}  // namespace giveway::simulator
