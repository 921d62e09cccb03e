// The command line of `giveway`. Only this file includes CLI11, which is slow to compile; each subcommand
// fills a plain struct and does its work elsewhere.
#include <iostream>
#include <memory>
#include <sstream>

#include <CLI/CLI.hpp>

#include "api/version.hpp"
#include "cli/simulator/command.hpp"
#include "cli/terminal.hpp"

namespace giveway::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

Duration positiveDuration(const std::string& option, const std::string& text) {
  try {
    const Duration duration = parseDuration(text);
    if (duration == Duration{}) throw InputError("it must be longer than zero");
    return duration;
  } catch (const InputError& error) {
    throw CLI::ValidationError(option, error.what());
  }
}

void addSimulate(CLI::App& app) {
  const auto options = std::make_shared<simulator::Options>();
  CLI::App& command = *app.add_subcommand("simulate", "Replay a trace or manifests through the scheduler");
  const CLI::Validator named([](const std::string& path) { return path.empty() ? "name a file" : ""; }, "");
  auto* files = command.add_option("-f,--filename", options->scenarioFiles,
                                   "A scenario of manifests; repeatable, and - is standard input");
  auto* swf = command.add_option("--swf", options->traceFile, "A trace in SWF, plain or gzip");
  auto* nodes = command.add_option("--nodes", options->nodes, "How many nodes the trace runs on");
  auto* cpus = command.add_option("--cpus", options->cpus, "CPUs on each of those nodes (default 1)");
  files->type_name("FILE")->check(named);
  swf->type_name("FILE")->check(named)->excludes(files)->needs(nodes);
  nodes->check(CLI::Range(1, 100'000))->needs(swf);
  cpus->check(CLI::Range(1, 10'000))->needs(swf);
  command
      .add_option("--policy", options->policy, "Backfill the shortest first (default), or in order (easy)")
      ->check(CLI::IsMember({"default", "easy"}));
  command.add_flag("--opportunistic", options->opportunistic, "Make every job opportunistic");
  command
      .add_option("--reservations", options->reservations, "Promised starts for each priority (default 1)")
      ->check(CLI::Range(1, 1000));
  command
      .add_option_function<std::string>(
          "--fair-share-half-life",
          [options](const std::string& text) {
            options->halfLife = positiveDuration("--fair-share-half-life", text);
          },
          "How fast past usage is forgotten (default 7d)")
      ->type_name("DURATION");
  command.add_option("-o,--output", options->output, "A summary (text, the default), or json")
      ->check(CLI::IsMember({"text", "json"}));
  command.add_option("--html", options->pageFile, "Also draw the run on a web page")
      ->type_name("FILE")
      ->check(named);
  command.footer(
      "Examples:\n"
      "  giveway simulate -f nodes.yaml -f jobs.yaml --html run.html\n"
      "  giveway simulate --swf log.swf.gz --nodes 100 --cpus 1 --policy easy -o json");
  command.callback([options] {
    if (options->scenarioFiles.empty() && options->traceFile.empty())
      throw CLI::ValidationError("simulate needs a scenario (-f FILE) or a trace (--swf FILE --nodes N)");
    if (options->policy == "easy" && options->reservations != 1)
      throw CLI::ValidationError("--policy easy keeps one reservation; leave out it or --reservations");
    if (options->pageFile == "-") throw CLI::ValidationError("--html needs the name of a file, not -");
    std::cout << simulator::simulate(*options);
  });
}

int complain(const std::string& message, int exitCode) {
  std::istringstream lines(message);
  for (std::string line; std::getline(lines, line);) std::cerr << "giveway: " << printable(line) << '\n';
  return exitCode;
}

int run(int argc, char** argv) {
  CLI::App app("Giveway, a batch scheduler for Kubernetes whose jobs give way to more urgent ones.",
               "giveway");
  app.set_version_flag("--version", std::string("giveway ") + version());
  app.require_subcommand(0, 1);
  app.footer("Exits with 0 on success, 1 on failure, and 2 if the command line is wrong.");
  addSimulate(app);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) {
      std::cerr << app.help();
      return kExitUsage;
    }
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    return complain(std::string(error.what()) + " (see --help)", kExitUsage);
  } catch (const std::exception& error) {
    return complain(error.what(), kExitFailure);
  }
  return std::cout.flush() ? 0 : complain("cannot write to standard output", kExitFailure);
}

}  // namespace
}  // namespace giveway::cli

int main(int argc, char** argv) { return giveway::cli::run(argc, argv); }
