#include "agent/srun/options.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <filesystem>
#include <map>

#include "agent/steps/limits.hpp"
#include "options/job_options.hpp"
#include "options/memory.hpp"

namespace giveway::agent::srun {
namespace {

using Value = const std::string&;

int countIn(Value text) {
  const std::int64_t count = wholeNumber(text).value_or(0);
  if (count < 1 || count > INT_MAX) throw InputError("needs a whole number above 0, not '" + text + "'");
  return static_cast<int>(count);
}

// [TYPE:]N; the type was settled when the job was placed.
int gpusIn(Value text) { return countIn(text.substr(text.rfind(':') + 1)); }

template <int steps::Shape::* kField, int (*kParse)(Value) = countIn>
void setCount(Settings& to, Value value) {
  to.request.shape.*kField = kParse(value);
}

template <int steps::Shape::* kField>
void setMemory(Settings& to, Value value) {
  steps::Shape& shape = to.request.shape;
  shape.mebibytesPerNode = shape.mebibytesPerCpu = 0;
  shape.*kField = static_cast<int>(parseSlurmMemory(value).count / kMebibyte);
}

template <std::string Settings::* kField>
void setText(Settings& to, Value value) {
  to.*kField = value;
}

template <bool Settings::* kField>
void setFlag(Settings& to, Value value) {
  to.*kField = value != "0";
}

void setGres(Settings& to, Value value) {
  if (value == "none" || value == "gpu:0") return;
  if (value != "gpu" && !value.starts_with("gpu:")) throw InputError("knows only gpu, not " + value);
  to.request.shape.gpusPerNode = value == "gpu" ? 1 : gpusIn(value);
}

void setOpenMode(Settings& to, Value value) {
  if (value != "append" && value != "truncate")
    throw InputError("is append or truncate, not '" + value + "'");
  to.truncates = value == "truncate";
}

void checkMpi(Settings& /*unused*/, Value value) {
  if (value != "none") throw InputError(value + " is not supported; start MPI programs with mpirun");
}

void setExact(Settings& to, Value /*unused*/) { to.request.shape.overlap = 0; }

// One for each option that shapes a step.
const std::map<std::string_view, void (*)(Settings&, Value)> kRules{
    {"nodes",
     [](Settings& to, Value value) { to.request.shape.nodes = countIn(value.substr(0, value.find('-'))); }},
    {"ntasks", setCount<&steps::Shape::tasks>},
    {"ntasks-per-node", setCount<&steps::Shape::tasksPerNode>},
    {"tasks-per-node", setCount<&steps::Shape::tasksPerNode>},
    {"cpus-per-task", setCount<&steps::Shape::cpusPerTask>},
    {"mem", setMemory<&steps::Shape::mebibytesPerNode>},
    {"mem-per-cpu", setMemory<&steps::Shape::mebibytesPerCpu>},
    {"gres", setGres},
    {"gpus", setCount<&steps::Shape::gpus, gpusIn>},
    {"gpus-per-node", setCount<&steps::Shape::gpusPerNode, gpusIn>},
    {"gpus-per-task", setCount<&steps::Shape::gpusPerTask, gpusIn>},
    {"exact", setExact},
    {"exclusive", setExact},
    {"overlap", [](Settings& to, Value /*unused*/) { to.request.shape.overlap = 1; }},
    {"nodelist", [](Settings& to, Value value) { to.request.shape.included = value; }},
    {"exclude", [](Settings& to, Value value) { to.request.shape.excluded = value; }},
    {"output", setText<&Settings::output>},
    {"error", setText<&Settings::error>},
    {"input", setText<&Settings::input>},
    {"open-mode", setOpenMode},
    {"label", setFlag<&Settings::label>},
    {"unbuffered", setFlag<&Settings::unbuffered>},
    {"job-name", setText<&Settings::name>},
    {"chdir", setText<&Settings::folder>},
    {"export", setText<&Settings::exported>},
    {"kill-on-bad-exit", setFlag<&Settings::killOnBadExit>},
    {"mpi", checkMpi}};

// SLURM_NTASKS and its like are not among these: they tell of the job, whose layout is the default anyway.
std::vector<Given> optionsInEnvironment() {
  std::vector<Given> options;
  for (const auto& [source, name] : {std::pair("SRUN_CPUS_PER_TASK", "cpus-per-task"),
                                     {"SLURM_EXPORT_ENV", "export"},
                                     {"SRUN_EXPORT_ENV", "export"},
                                     {"SLURM_KILL_BAD_EXIT", "kill-on-bad-exit"},
                                     {"SLURM_LABELIO", "label"},
                                     {"SLURM_OPEN_MODE", "open-mode"},
                                     {"SLURM_OVERLAP", "overlap"},
                                     {"SLURM_UNBUFFEREDIO", "unbuffered"}}) {
    if (const std::string value = environmentVariable(source); !value.empty())
      options.push_back({{name}, value, source});
  }
  return options;
}

// Returns the warnings.
Words apply(const Arguments& arguments, Settings& settings) {
  std::vector<Given> options = optionsInEnvironment();
  options.insert(options.end(), arguments.options.begin(), arguments.options.end());
  Words warnings;
  for (const Given& given : options) {
    const auto warning = vet(given, Reader::Step);
    if (warning && given.value != "none" && given.value != "no" && !contains(warnings, *warning))
      warnings.push_back(*warning);
    if (treatmentOf(given.option.name, Reader::Step).support != Support::Shapes) continue;
    try {
      kRules.at(given.option.name)(settings, given.value);
    } catch (const InputError& error) {
      throw InputError(given.where() + given.flag() + " " + error.what());
    }
  }
  // Sites set it for every job, so it cannot be refused as --mpi is.
  if (!arguments.has("mpi") && valueOr(environmentVariable("SLURM_MPI_TYPE"), "none") != "none")
    warnings.emplace_back("SLURM_MPI_TYPE has no effect: start MPI programs with mpirun");
  return warnings;
}

Words environmentFor(const Settings& settings) {
  const Words items = split(settings.exported, ",");
  Words variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    const std::string name = variable.substr(0, variable.find('='));
    const bool essential = name.starts_with("SLURM") || name.starts_with("GIVEWAY_") || name == "PATH";
    if (essential || contains(items, "ALL") || contains(items, name)) variables.push_back(variable);
  }
  std::ranges::copy_if(items, std::back_inserter(variables),
                       [](const std::string& item) { return item.find('=') != item.npos; });
  if (!settings.name.empty()) variables.push_back("SLURM_JOB_NAME=" + settings.name);
  return variables;
}

void printHelp(const Options& options) {
  std::printf(
      "Usage: srun [OPTION]... PROGRAM [ARGUMENT]...\n"
      "Starts a step: copies of PROGRAM on this job's nodes. It waits while other steps have the CPUs or "
      "the\n"
      "memory, and exits with the highest of its tasks' codes.\n\n%s",
      describeOptions(options).c_str());
}

}  // namespace

std::optional<Settings> parseCommandLine(const Words& words) {
  Options listed = listedOptions(Reader::Step);
  listed.insert(listed.end(),
                {{"help", 'h', "", "Show this"}, {"version", 'V', "", "Show Giveway's version"}});
  Options known = unlistedOptions(Reader::Step);
  known.insert(known.end(), listed.begin(), listed.end());
  const Arguments arguments = parseArguments(known, words, FirstOperand::EndsOptions);
  if (arguments.has("help") || arguments.has("version")) {
    arguments.has("help") ? printHelp(listed) : void(std::puts("giveway-srun " GIVEWAY_VERSION));
    return std::nullopt;
  }
  Settings settings{.quiet = arguments.has("quiet")};
  const Words warnings = apply(arguments, settings);
  if (arguments.operands.empty()) throw InputError("name a program to run; see srun --help");
  if (!settings.quiet) say("srun: warning", join(warnings, "\n"));
  const std::filesystem::path here = std::filesystem::current_path();
  settings.request.invocation = {arguments.operands, environmentFor(settings),
                                 settings.folder.empty() ? here : here / settings.folder,
                                 steps::limitsOfThisProcess()};
  return settings;
}

}  // namespace giveway::agent::srun
