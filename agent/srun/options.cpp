#include "agent/srun/options.hpp"

#include <getopt.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <sstream>

#include "agent/steps/limits.hpp"
#include "api/slurm_memory.hpp"

namespace giveway::agent::srun {
namespace {

using namespace std::string_literals;

constexpr const char* kHelp = R"(Usage: srun [OPTION]... PROGRAM [ARGUMENT]...
Starts a step: copies of PROGRAM on this job's nodes. It waits its turn if other steps hold the CPUs or the memory.

  -n, --ntasks=N             how many copies; default: as many as the job has tasks
  -N, --nodes=N              on how many nodes
      --ntasks-per-node=N
  -c, --cpus-per-task=N
      --mem=SIZE, --mem-per-cpu=SIZE
                             memory that no other such step counts on; default: none is set aside
  -w, --nodelist=NODES       include these nodes
  -x, --exclude=NODES
      --gres=gpu:N, --gpus-per-node=N, --gpus-per-task=N, -G, --gpus=N
                             default: every task sees all of the job's GPUs on its node
      --overlap              share CPUs and memory with other steps; default: --exact
  -K, --kill-on-bad-exit     one failing task kills the others
  -l, --label                put the task's number before each line
  -u, --unbuffered           pass output on without waiting for whole lines
  -i, --input=FILE|none, -o, --output=PATTERN, -e, --error=PATTERN
      --open-mode=append|truncate
                             for those files; default: truncate, unless the job appends
  -D, --chdir=FOLDER
      --export=ALL|NONE[,NAME[=VALUE]]...
  -J, --job-name=NAME        SLURM_JOB_NAME for the tasks
  -Q, --quiet                no warnings
      --help, --version

It exits with the highest of the tasks' codes. Start MPI programs with mpirun.
)";

int countIn(const std::string& name, const std::string& text) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || *end != '\0' || count < 1)
    throw std::runtime_error("--" + name + " needs a whole number above 0, not '" + text + "'");
  return count;
}

// [TYPE:]N; the type was settled when the job was placed.
int gpusIn(const std::string& name, const std::string& text) {
  return countIn(name, text.substr(text.rfind(':') + 1));
}

std::vector<std::string> environmentFor(const std::string& exported) {
  std::vector<std::string> items;
  std::istringstream list(exported);
  for (std::string item; std::getline(list, item, ',');) items.push_back(item);
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    const std::string name = variable.substr(0, variable.find('='));
    const bool essential = name.starts_with("SLURM") || name.starts_with("GIVEWAY_") || name == "PATH";
    if (essential || std::ranges::count(items, "ALL") + std::ranges::count(items, name) > 0)
      variables.push_back(variable);
  }
  std::ranges::copy_if(items, std::back_inserter(variables),
                       [](const std::string& item) { return item.find('=') != item.npos; });
  return variables;
}

using Warnings = std::map<std::string, std::string>;  // by option

struct Known {
  const char* name;
  char letter;
  int argument;
  std::function<void(const std::string& name, const std::string& value)> apply;
};

std::vector<Known> shapeOptions(steps::Shape& shape) {
  using Text = const std::string&;
  const auto count = [](int& target) {
    return [&target](Text name, Text value) { target = countIn(name, value); };
  };
  const auto gpus = [](int& target) {
    return [&target](Text name, Text value) { target = gpusIn(name, value); };
  };
  const auto overlap = [&shape](int wanted) {
    return [&shape, wanted](Text, Text) { shape.overlap = wanted; };
  };
  const auto nodes = [&shape](Text name, Text value) {
    shape.nodes = countIn(name, value.substr(0, value.find('-')));
  };
  const auto memory = [&shape](int& target) {
    return [&shape, &target](Text /*name*/, Text value) {
      shape.mebibytesPerNode = shape.mebibytesPerCpu = 0;
      target = static_cast<int>(parseSlurmMemory(value).count / kMebibyte);
    };
  };
  const auto gres = [&shape](Text name, Text value) {
    if (value == "none" || value == "gpu:0") return;
    if (value != "gpu" && !value.starts_with("gpu:"))
      throw std::runtime_error("--gres knows only gpu, not " + value);
    shape.gpusPerNode = value == "gpu" ? 1 : gpusIn(name, value);
  };
  return {{"ntasks", 'n', required_argument, count(shape.tasks)},
          {"nodes", 'N', required_argument, nodes},
          {"ntasks-per-node", 0, required_argument, count(shape.tasksPerNode)},
          {"tasks-per-node", 0, required_argument, count(shape.tasksPerNode)},
          {"cpus-per-task", 'c', required_argument, count(shape.cpusPerTask)},
          {"nodelist", 'w', required_argument, [&shape](Text, Text value) { shape.included = value; }},
          {"exclude", 'x', required_argument, [&shape](Text, Text value) { shape.excluded = value; }},
          {"mem", 0, required_argument, memory(shape.mebibytesPerNode)},
          {"mem-per-cpu", 0, required_argument, memory(shape.mebibytesPerCpu)},
          {"gres", 0, required_argument, gres},
          {"gpus", 'G', required_argument, gpus(shape.gpus)},
          {"gpus-per-node", 0, required_argument, gpus(shape.gpusPerNode)},
          {"gpus-per-task", 0, required_argument, gpus(shape.gpusPerTask)},
          {"overlap", 0, no_argument, overlap(1)},
          {"exact", 0, no_argument, overlap(0)},
          {"exclusive", 0, optional_argument, overlap(0)}};
}

// Scripts often give these, and they change no result.
std::vector<Known> harmlessOptions(Warnings& warnings) {
  const auto warn = [&warnings](const char* why) {
    return [&warnings, why](const std::string& name, const std::string& value) {
      if (value != "none" && value != "no") warnings[name] = "--" + name + " has no effect: " + why;
    };
  };
  const auto binding = warn("tasks share the job's CPUs");
  const auto mpi = [&warnings](const std::string& name, const std::string& value) {
    warnings.erase(name);
    if (value != "none")
      throw std::runtime_error("--mpi=" + value + " is not supported; start MPI programs with mpirun");
  };
  return {{"cpu-bind", 0, required_argument, binding},
          {"cpu_bind", 0, required_argument, binding},
          {"hint", 0, required_argument, binding},
          {"mpi", 0, required_argument, mpi},
          {"verbose", 'v', no_argument, warn("there is no more to say")},
          {"mem-bind", 0, required_argument, binding},
          {"threads-per-core", 0, required_argument, binding},
          {"gpu-bind", 0, required_argument, warn("use --gpus-per-task to give each task its own")},
          {"distribution", 'm', required_argument, warn("tasks are numbered node by node")}};
}

// SLURM_NTASKS and its like are not among these: they tell of the job, whose layout is the default anyway.
void applyVariables(const std::vector<Known>& known, Warnings& warnings) {
  for (const auto& [source, name] : {std::pair("SRUN_CPUS_PER_TASK", "cpus-per-task"),
                                     {"SLURM_EXPORT_ENV", "export"},
                                     {"SRUN_EXPORT_ENV", "export"},
                                     {"SLURM_KILL_BAD_EXIT", "kill-on-bad-exit"},
                                     {"SLURM_LABELIO", "label"},
                                     {"SLURM_OPEN_MODE", "open-mode"},
                                     {"SLURM_OVERLAP", "overlap"},
                                     {"SLURM_UNBUFFEREDIO", "unbuffered"}}) {
    if (const std::string value = variable(source); !value.empty())
      std::ranges::find(known, std::string_view(name), &Known::name)
          ->apply(name + " (from "s + source + ")", value);
  }
  // Sites set it for every job, so it cannot be refused as --mpi is.
  if (const std::string type = variable("SLURM_MPI_TYPE"); !type.empty() && type != "none")
    warnings["mpi"] = "SLURM_MPI_TYPE has no effect: start MPI programs with mpirun";
}

void applyOptions(const std::vector<Known>& known, int count, char** arguments) {
  constexpr int kFirstCode = 256;
  std::string letters = "+:";
  std::vector<option> table;
  std::map<int, const Known*> byCode;
  for (const Known& one : known) {
    const int code = one.letter != 0 ? one.letter : kFirstCode + static_cast<int>(table.size());
    table.push_back({one.name, one.argument, nullptr, code});
    byCode[code] = &one;
    if (one.letter != 0) letters += one.letter + std::string(static_cast<std::size_t>(one.argument), ':');
  }
  table.push_back({});
  for (int code = 0, at = optind;
       (code = ::getopt_long(count, arguments, letters.c_str(), table.data(), nullptr)) != -1; at = optind) {
    if (code == ':') throw std::runtime_error(std::string(arguments[at]) + " needs a value");
    if (!byCode.contains(code))
      throw std::runtime_error(std::string(arguments[at]) + " is not supported in a step; see srun --help");
    byCode[code]->apply(byCode[code]->name, optarg != nullptr ? optarg : "");
  }
}

}  // namespace

std::string variable(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

void say(const std::string& text) { std::fprintf(stderr, "srun: %s\n", text.c_str()); }

std::optional<Options> parseOptions(int count, char** arguments) {
  using Text = const std::string&;
  Options options;
  std::string exported = "ALL";
  std::string folder;
  std::string name;
  std::string answer;
  Warnings warnings;
  bool quiet = false;
  const auto text = [](std::string& target) { return [&target](Text, Text value) { target = value; }; };
  const auto flag = [](bool& target) { return [&target](Text, Text value) { target = value != "0"; }; };
  const auto openMode = [&options](Text option, Text value) {
    if (value != "append" && value != "truncate")
      throw std::runtime_error("--" + option + " is append or truncate, not '" + value + "'");
    options.truncates = value == "truncate";
  };
  std::vector<Known> known{
      {"label", 'l', no_argument, flag(options.label)},
      {"unbuffered", 'u', no_argument, flag(options.unbuffered)},
      {"kill-on-bad-exit", 'K', optional_argument, flag(options.killOnBadExit)},
      {"input", 'i', required_argument, text(options.input)},
      {"output", 'o', required_argument, text(options.output)},
      {"error", 'e', required_argument, text(options.error)},
      {"open-mode", 0, required_argument, openMode},
      {"quiet", 'Q', no_argument, flag(quiet)},
      {"chdir", 'D', required_argument, text(folder)},
      {"export", 0, required_argument, text(exported)},
      {"job-name", 'J', required_argument, text(name)},
      {"help", 'h', no_argument, [&](Text, Text) { answer = kHelp; }},
      {"version", 'V', no_argument, [&](Text, Text) { answer = "giveway-srun " GIVEWAY_VERSION "\n"; }}};
  std::ranges::copy(shapeOptions(options.request.shape), std::back_inserter(known));
  std::ranges::copy(harmlessOptions(warnings), std::back_inserter(known));
  applyVariables(known, warnings);
  applyOptions(known, count, arguments);
  if (!answer.empty()) {
    std::fputs(answer.c_str(), stdout);
    return std::nullopt;
  }
  if (optind == count) throw std::runtime_error("name a program to run; see srun --help");
  if (quiet) warnings.clear();
  for (const auto& [option, warning] : warnings) say("warning: " + warning);
  const std::filesystem::path here = std::filesystem::current_path();
  options.request.invocation = {{arguments + optind, arguments + count},
                                environmentFor(exported),
                                folder.empty() ? here : here / folder,
                                steps::limitsOfThisProcess()};
  if (!name.empty()) options.request.invocation.environment.push_back("SLURM_JOB_NAME=" + name);
  return options;
}

}  // namespace giveway::agent::srun
