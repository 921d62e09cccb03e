#include "cli/sbatch/request.hpp"

#include <set>

#include "api/hostlist.hpp"
#include "api/indices.hpp"
#include "api/slurm_memory.hpp"
#include "cli/client/cluster.hpp"
#include "cli/sbatch/notation.hpp"
#include "cli/sbatch/other_options.hpp"

namespace giveway::cli {
namespace {

using Value = const std::string&;

struct Rule {
  Option option;
  void (*apply)(Request& request, Value value);
};

void setNodes(Request& request, Value value) {
  const auto dash = value.find('-', 1);
  request.nodes = parseCount(value.substr(0, dash));
  request.maxNodes = dash == std::string::npos ? request.nodes : parseCount(value.substr(dash + 1));
  if (request.maxNodes < request.nodes) throw InputError("the range " + value + " runs backwards");
}

template <Per kPer>
void setMemory(Request& request, Value value) {
  request.memory = parseSlurmMemory(value);
  request.memoryPer = request.memory->count == 0 ? Per::Node : kPer;
}

template <Per kPer, GpuCount (*kParse)(Value) = parseGpus>
void setGpus(Request& request, Value value) {
  const GpuCount gpus = kParse(value);
  request.gpus = gpus.count;
  request.gpusPer = kPer;
  request.spec.resources.gpuType = gpus.count > 0 ? gpus.type : "";
}

void setTasksPerNode(Request& request, Value value) { request.tasksPerNode = parseCount(value); }

void setArray(Request& request, Value value) {
  const auto percent = value.find('%');
  api::ArraySpec array{.indices = value.substr(0, percent)};
  if (array.indices.starts_with('[') && array.indices.ends_with(']'))
    array.indices = array.indices.substr(1, array.indices.size() - 2);
  api::parseIndices(array.indices);
  const int most = percent == std::string::npos ? 0 : parseCount(value.substr(percent + 1), 0);
  if (most > 0) array.maxParallel = most;
  request.spec.array = array;
}

void setDependencies(Request& request, Value value) {
  Dependencies dependencies = parseDependencies(value);
  request.spec.dependsOn = std::move(dependencies.onJobs);
  request.spec.singleton = dependencies.singleton;
}

void setOpenMode(Request& request, Value value) {
  const auto abbreviates = [&](std::string_view word) {
    return !value.empty() && word.starts_with(lowercase(value));
  };
  if (!abbreviates("append") && !abbreviates("truncate"))
    throw InputError("\"" + value + "\" is neither append nor truncate");
  request.spec.openMode = abbreviates("append") ? api::OpenMode::Append : api::OpenMode::Truncate;
}

void setConstraint(Request& request, Value value) {
  if (value.find_first_of("|[]()*") != std::string::npos)
    throw InputError("\"" + value +
                     "\" is not supported; name features that must all hold, such as ssd&avx2");
  request.features = split(value, "&,");
}

void setExclusive(Request& request, Value value) {
  if (!value.empty())
    throw InputError("sharing nodes by " + value + " is not supported; leave out the value");
  request.spec.exclusive = true;
}

void setPropagated(Request& request, Value value) {
  Words known;
  for (const auto& [name, resource] : api::kUlimits) known.emplace_back(name);
  const std::string wish = lowercase(valueOr(value, "all"));
  request.propagated = wish == "all" ? known : wish == "none" ? Words{} : split(wish, ",");
  for (const std::string& name : request.propagated) {
    if (!contains(known, name))
      throw InputError(uppercase(name) + " is none of ALL, NONE, " + uppercase(join(known, ", ")));
  }
}

void checkInput(Request& /*unused*/, Value value) {
  if (value != "/dev/null" && value != "none")
    throw InputError("only /dev/null is supported; redirect the file in the script, with <");
}

const std::vector<Rule> kRules{
    {{"job-name", 'J', "NAME", "The job's name"},
     [](Request& to, Value value) { to.spec.displayName = value; }},
    {{"time", 't', "TIME", "The time limit: minutes, H:M:S or D-H"},
     [](Request& to, Value value) { to.spec.timeLimit = parseTimeLimit(value); }},
    {{"time-min", 0, "TIME", "Accept a limit as short as this, to start sooner"},
     [](Request& to, Value value) { to.spec.timeMin = parseTimeLimit(value); }},
    {{"nodes", 'N', "MIN[-MAX]", "How many nodes"}, setNodes},
    {{"ntasks", 'n', "COUNT", "How many tasks"},
     [](Request& to, Value value) { to.tasks = parseCount(value); }},
    {{"ntasks-per-node", 0, "COUNT", "Tasks on each node"}, setTasksPerNode},
    {{"tasks-per-node", 0, "COUNT", "The same"}, setTasksPerNode},
    {{"cpus-per-task", 'c', "COUNT", "CPUs for each task"},
     [](Request& to, Value value) { to.cpusPerTask = parseCount(value); }},
    {{"mem", 0, "SIZE", "Memory on each node, in MiB or like 50G; 0 for all"}, setMemory<Per::Node>},
    {{"mem-per-cpu", 0, "SIZE", "Memory for each CPU"}, setMemory<Per::Cpu>},
    {{"mem-per-gpu", 0, "SIZE", "Memory for each GPU"}, setMemory<Per::Gpu>},
    {{"gres", 0, "gpu[:TYPE][:COUNT]", "GPUs on each node"}, setGpus<Per::Node, parseGres>},
    {{"gpus-per-node", 0, "COUNT", "GPUs on each node; also TYPE:COUNT"}, setGpus<Per::Node>},
    {{"gpus-per-task", 0, "COUNT", "GPUs for each task"}, setGpus<Per::Task>},
    {{"gpus", 'G', "COUNT", "GPUs in all"}, setGpus<Per::Job>},
    {{"exclusive", 0, "[user]", "Share no node with another job"}, setExclusive},
    {{"partition", 'p', "NAMES", "Pools, or a tier where no pool has that name"},
     [](Request& to, Value value) { to.partitions = split(value, ","); }},
    {{"account", 'A', "NAME", "Your account; any other is refused"},
     [](Request& to, Value value) { to.spec.account = lowercase(value); }},
    {{"qos", 'q', "TIER", "The tier"}, [](Request& to, Value value) { to.spec.tier = value; }},
    {{"constraint", 'C', "FEATURES", "Labels that the nodes must have: VALUE or KEY=VALUE"}, setConstraint},
    {{"nodelist", 'w', "NODES", "Nodes that must be among the job's"},
     [](Request& to, Value value) { to.spec.nodeNames = api::expandHostlist(value); }},
    {{"exclude", 'x', "NODES", "Nodes to keep off"},
     [](Request& to, Value value) { to.spec.excludeNodes = api::expandHostlist(value); }},
    {{"reservation", 0, "NAME", "Run in this Reservation"},
     [](Request& to, Value value) { to.spec.reservation = value; }},
    {{"array", 'a', "INDICES[%MOST]", "Run once for each index, such as 0-99%10"}, setArray},
    {{"dependency", 'd', "TYPE:ID", "afterok, afternotok, afterany, after or singleton"}, setDependencies},
    {{"begin", 'b', "TIME", "Start no sooner, such as now+1hour or 16:00"},
     [](Request& to, Value value) { to.spec.notBefore = parseMoment(value, now(), BareClock::Next); }},
    {{"hold", 'H', "", "Wait until released"}, [](Request& to, Value /*unused*/) { to.spec.hold = true; }},
    {{"requeue", 0, "", "May be started again"},
     [](Request& to, Value /*unused*/) { to.spec.requeue = true; }},
    {{"no-requeue", 0, "", "Never start it again"},
     [](Request& to, Value /*unused*/) { to.spec.requeue = false; }},
    {{"signal", 0, "SIGNAL@SECONDS", "A warning before the limit; B: sends it to the script"},
     [](Request& to, Value value) { to.spec.signal = parseSignal(value); }},
    {{"output", 'o', "FILE", "Standard output; takes %j %x %N %u %A %a"},
     [](Request& to, Value value) { to.spec.output = parseFilePattern(value); }},
    {{"error", 'e', "FILE", "Standard error"},
     [](Request& to, Value value) { to.spec.error = parseFilePattern(value); }},
    {{"input", 'i', "/dev/null", "Standard input"}, checkInput},
    {{"open-mode", 0, "MODE", "append, or truncate (the default)"}, setOpenMode},
    {{"chdir", 'D', "FOLDER", "The working folder"},
     [](Request& to, Value value) { to.spec.workingDir = value; }},
    {{"export", 0, "VARIABLES", "What to send of the environment: ALL, NONE, NAME, NAME=VALUE"},
     [](Request& to, Value value) { to.exported = value; }},
    {{"propagate", 0, "[LIMITS]", "Which of your soft ulimits go with the job; default: all but MEMLOCK"},
     setPropagated},
    {{"image", 0, "IMAGE", "Run in this container image (not in Slurm)"},
     [](Request& to, Value value) { to.spec.image = value; }},
    {{"opportunistic", 0, "", "Start sooner, at the risk of being displaced (not in Slurm)"},
     [](Request& to, Value /*unused*/) { to.spec.opportunistic = true; }},
};

const Option* findIn(const Options& options, const Given& given) {
  const auto found = std::ranges::find(options, given.option.name, &Option::name);
  return found == options.end() ? nullptr : &*found;
}

// The command line may override the script's choice, but within one of them it is a mistake.
void refuseTwoKindsOfMemory(const std::vector<Given>& options) {
  const Given* earlier = nullptr;
  for (const Given& given : options) {
    if (!contains({"mem", "mem-per-cpu", "mem-per-gpu"}, given.option.name)) continue;
    if (earlier != nullptr && earlier->source == given.source && earlier->option.name != given.option.name)
      throw InputError(given.where() + given.flag() + " and " + earlier->flag() + " exclude each other");
    earlier = &given;
  }
}

}  // namespace

const Options& jobOptions() {
  static const Options options = [] {
    Options described;
    for (const Rule& rule : kRules) described.push_back(rule.option);
    return described;
  }();
  return options;
}

Options allJobOptions() {
  Options options = jobOptions();
  options.insert(options.end(), kHarmlessOptions.begin(), kHarmlessOptions.end());
  options.insert(options.end(), kLackingOptions.begin(), kLackingOptions.end());
  return options;
}

void applyOptions(const std::vector<Given>& options, Request& request) {
  refuseTwoKindsOfMemory(options);
  std::set<std::string_view> warnedOf;
  for (const Given& given : options) {
    const std::string subject = given.where() + given.flag();
    if (const Option* lacking = findIn(kLackingOptions, given))
      throw InputError(subject + " is not supported: " + std::string(lacking->help));
    if (const Option* harmless = findIn(kHarmlessOptions, given);
        harmless && warnedOf.insert(harmless->name).second)
      request.warnings.push_back(subject + " has no effect: " + std::string(harmless->help));
    const auto rule =
        std::ranges::find(kRules, given.option.name, [](const Rule& each) { return each.option.name; });
    try {
      if (rule != kRules.end()) rule->apply(request, given.value);
    } catch (const InputError& error) {
      throw InputError(subject + ": " + error.what());
    }
  }
}

}  // namespace giveway::cli
