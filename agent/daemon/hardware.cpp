#include "agent/daemon/hardware.hpp"

#include <hwloc.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <memory>

#include "agent/system/posix.hpp"
#include "text/words.hpp"

namespace giveway::agent {
namespace {

using Topology = std::unique_ptr<hwloc_topology, decltype(&::hwloc_topology_destroy)>;

Topology loadTopology() {
  hwloc_topology_t topology = nullptr;
  checked(::hwloc_topology_init(&topology), "cannot list the CPUs");
  Topology owner(topology, ::hwloc_topology_destroy);
  ::hwloc_topology_set_flags(topology,
                             HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
  checked(::hwloc_topology_load(topology), "cannot list the CPUs");
  return owner;
}

// The CPUs that the agent may run on. hwloc lists them socket by socket, with a core's threads side by side.
std::vector<int> usableCores() {
  const Topology topology = loadTopology();
  std::vector<int> cores;
  for (hwloc_obj_t cpu = nullptr;
       (cpu = ::hwloc_get_next_obj_by_type(topology.get(), HWLOC_OBJ_PU, cpu)) != nullptr;)
    cores.push_back(static_cast<int>(cpu->os_index));
  return cores;
}

Bytes installed(__kernel_ulong_t sysinfo::* amount) {
  struct sysinfo facts{};
  checked(::sysinfo(&facts), "cannot measure the memory");
  return {static_cast<std::int64_t>(facts.*amount) * facts.mem_unit};
}

Bytes installedMemory() { return {installed(&sysinfo::totalram).count / kMebibyte * kMebibyte}; }

std::int64_t swapOffered(const Options& options) {
  const Bytes wanted = options.swap.value_or(Bytes{});
  const Bytes there = installed(&sysinfo::totalswap);
  // A swap area is a little smaller than its disk, and people give the size of the disk.
  if (wanted.count > there.count + there.count / 100)
    throw InputError("--swap is " + roughly(wanted) + ", but the machine's swap is " + roughly(there));
  return std::min(wanted, there).count / kMebibyte * kMebibyte;
}

}  // namespace

Hardware discoverHardware(const Options& options, const Gpus& gpus) {
  const std::vector<int> cores = options.cpus ? std::vector<int>() : usableCores();
  const Resources whole{options.cpus.value_or(cores.size()), options.memory.value_or(installedMemory()).count,
                        std::ssize(gpus.all)};
  Hardware hardware{whole - Resources{options.reservedCpus, options.reservedMemory.value_or(Bytes{}).count}};
  if (hardware.capacity.cpus < 1 || hardware.capacity.memory < 1) {
    throw InputError("the node has " + describe(whole) +
                     ", of which --reserve-cpus and --reserve-memory leave nothing for jobs");
  }
  if (!cores.empty()) hardware.cores.assign(cores.begin() + options.reservedCpus, cores.end());
  hardware.capacity.swap = swapOffered(options);
  NamedAmounts::Map types;
  for (const Gpu& gpu : gpus.all) ++types[std::string(kGpuPrefix) + gpu.type];
  if (types.size() == 1) hardware.gpuType = gpus.all.front().type;
  if (types.size() == 1) types.clear();
  types.insert(options.resources.begin(), options.resources.end());
  hardware.capacity.extra = NamedAmounts(std::move(types));
  hardware.gpus = gpus;
  hardware.problem = gpus.problem;
  return hardware;
}

std::string processorModel() {
  const Topology topology = loadTopology();
  hwloc_obj_t package = ::hwloc_get_obj_by_type(topology.get(), HWLOC_OBJ_PACKAGE, 0);
  const char* model = package != nullptr ? ::hwloc_obj_get_info_by_name(package, "CPUModel") : nullptr;
  return model != nullptr ? model : "";
}

std::string findProgram(const std::string& name) {
  for (const std::string& folder : split(environmentVariable("PATH"), ":")) {
    const Path program = Path(folder) / name;
    if (program.is_absolute() && ::access(program.c_str(), X_OK) == 0) return program;
  }
  return {};
}

}  // namespace giveway::agent
