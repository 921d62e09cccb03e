#include "cli/simulator/command.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "cli/simulator/page.hpp"
#include "cli/simulator/report.hpp"
#include "cli/simulator/scenario.hpp"
#include "cli/simulator/trace.hpp"
#include "input/file.hpp"

namespace giveway::simulator {
namespace {

scheduler::Settings settingsOf(const Options& options) {
  scheduler::Settings settings{.reservations = options.reservations};
  if (options.policy == "easy") settings.backfillOrder = scheduler::BackfillOrder::QueueOrder;
  if (options.halfLife) settings.halfLife = *options.halfLife;
  return settings;
}

std::vector<std::string> inputsOf(const Options& options) {
  return options.traceFile.empty() ? options.scenarioFiles : std::vector{options.traceFile};
}

std::string titleOf(const Options& options) {
  std::vector<std::string> names = inputsOf(options);
  for (std::string& name : names) name = std::filesystem::path(input::nameOf(name)).filename();
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string settingOf(const Options& options, const History& history) {
  std::int64_t cpus = 0;
  for (const NodeEntry& node : history.nodes) cpus += node.cpus;
  return fmt::format(
      "{}, {}, {} policy{}{}{}", countOf(std::ssize(history.nodes), "node"), countOf(cpus, "CPU"),
      options.policy,
      options.reservations > 1 ? fmt::format(", {} promised starts", options.reservations) : "",
      options.halfLife ? ", half-life " + formatDuration(*options.halfLife) : "",
      options.opportunistic ? ", every job opportunistic" : "");
}

void runTrace(const Options& options, Simulation& simulation, Report& report) {
  if (options.halfLife)
    fmt::print(stderr, "giveway: a trace has one account, so the half-life cannot change its schedule\n");
  const Machine machine{options.nodes, options.cpus};
  cli::Progress progress;
  const Trace trace = readTrace(options.traceFile, machine);
  report.skipped = trace.skipped;
  replay(simulation, trace, machine, options.opportunistic,
         [&](std::size_t submitted) { progress.show(submitted, trace.jobs.size(), "jobs submitted"); });
}

void runScenario(const Options& options, Simulation& simulation, Report& report) {
  const Scenario scenario = readScenario(options.scenarioFiles);
  report.isScenario = true;
  report.arrayIndices = scenario.arrayIndices;
  cli::Progress progress;
  simulation.afterEachRound([&](const scheduler::Round& /*unused*/) {
    progress.show(simulation.history().completions.size(), scenario.tasks, "jobs finished");
  });
  play(simulation, scenario, options.opportunistic);
  simulation.afterEachRound(nullptr);
}

void protectInputs(const Options& options) {
  for (const std::string& path : inputsOf(options)) {
    std::error_code absent;
    if (std::filesystem::equivalent(path, options.pageFile, absent))
      throw InputError(fmt::format("--html would overwrite {}, which is the input", path));
  }
}

void writeFile(const std::string& path, const std::string& text) {
  std::ofstream file(path);
  if (!(file << text << std::flush))
    throw InputError(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
}

}  // namespace

std::string simulate(const Options& options) {
  protectInputs(options);
  Simulation simulation(settingsOf(options));
  Report report{.history = simulation.history(), .title = titleOf(options)};
  if (options.traceFile.empty()) {
    runScenario(options, simulation, report);
  } else {
    runTrace(options, simulation, report);
  }
  report.setting = settingOf(options, report.history);
  report.figures = figuresOf(report.history);
  if (!options.pageFile.empty()) writeFile(options.pageFile, formatPage(report));
  return options.output == "json" ? formatJson(report) : formatSummary(report);
}

}  // namespace giveway::simulator
