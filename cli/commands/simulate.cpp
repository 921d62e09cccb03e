#include "cli/commands/simulate.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "input/file.hpp"
#include "simulator/page/page.hpp"
#include "simulator/report.hpp"
#include "simulator/scenario.hpp"
#include "simulator/trace.hpp"

namespace giveway::cli {
namespace {

scheduler::Settings settingsOf(const SimulateOptions& options) {
  scheduler::Settings settings{.promises = options.reservations};
  if (options.policy == "easy") settings.backfillOrder = scheduler::BackfillOrder::QueueOrder;
  if (options.halfLife) settings.halfLife = *options.halfLife;
  return settings;
}

std::vector<std::string> inputsOf(const SimulateOptions& options) {
  return options.traceFile.empty() ? options.scenarioFiles : std::vector{options.traceFile};
}

std::string titleOf(const SimulateOptions& options) {
  std::vector<std::string> names = inputsOf(options);
  for (std::string& name : names) name = std::filesystem::path(input::nameOf(name)).filename();
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string describeSetting(const SimulateOptions& options, const simulator::History& history) {
  std::int64_t cpus = 0;
  for (const simulator::NodeEntry& node : history.nodes) cpus += node.cpus;
  return fmt::format(
      "{}, {}, {} policy{}{}{}{}", countOf(std::ssize(history.nodes), "node"), countOf(cpus, "CPU"),
      options.policy,
      options.reservations > 1 ? fmt::format(", {} promised starts", options.reservations) : "",
      options.fairShare ? ", fair share" : "",
      options.halfLife ? ", half-life " + formatDuration(*options.halfLife) : "",
      options.opportunistic ? ", every job opportunistic" : "");
}

void runTrace(const SimulateOptions& options, simulator::Simulation& simulation, simulator::Report& report) {
  if (options.halfLife && !options.fairShare)
    fmt::print(stderr,
               "giveway: without --fair-share a trace has one account, so the half-life cannot change its "
               "schedule\n");
  const simulator::Machine machine{options.nodes, options.cpus};
  Progress progress;
  const simulator::Trace trace = simulator::readTrace(options.traceFile, machine);
  report.skipped = trace.skipped;
  replay(simulation, trace, {machine, options.opportunistic, options.fairShare},
         [&](std::size_t submitted) { progress.show(submitted, trace.jobs.size(), "jobs submitted"); });
}

void runScenario(const SimulateOptions& options, simulator::Simulation& simulation,
                 simulator::Report& report) {
  const simulator::Scenario scenario = simulator::readScenario(options.scenarioFiles);
  report.isScenario = true;
  report.arrayIndices = scenario.arrayIndices;
  Progress progress;
  simulation.afterEachRound([&](const scheduler::Round& /*unused*/) {
    progress.show(simulation.history().completions.size(), scenario.tasks, "jobs finished");
  });
  play(simulation, scenario, options.opportunistic);
  simulation.afterEachRound(nullptr);
}

void protectInputs(const SimulateOptions& options) {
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

std::string simulate(const SimulateOptions& options) {
  protectInputs(options);
  simulator::Simulation simulation(settingsOf(options));
  simulator::Report report{.history = simulation.history(), .title = titleOf(options)};
  if (options.traceFile.empty()) {
    runScenario(options, simulation, report);
  } else {
    runTrace(options, simulation, report);
  }
  report.setting = describeSetting(options, report.history);
  report.figures = figuresOf(report.history);
  if (!options.pageFile.empty()) writeFile(options.pageFile, formatPage(report));
  return options.output == "json" ? formatJson(report) : formatSummary(report);
}

}  // namespace giveway::cli
