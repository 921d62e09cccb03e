#include "agent/daemon/hardware.hpp"

#include <hwloc.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <memory>

#include "agent/system/posix.hpp"
#include "text/words.hpp"

namespace giveway::agent {
namespace {

// The CPUs that the agent may run on. hwloc lists them socket by socket, with a core's threads side by side.
std::vector<int> usableCores() {
  hwloc_topology_t topology = nullptr;
  checked(::hwloc_topology_init(&topology), "cannot list the CPUs");
  const std::unique_ptr<hwloc_topology, decltype(&::hwloc_topology_destroy)> owner(topology,
                                                                                   ::hwloc_topology_destroy);
  ::hwloc_topology_set_flags(topology,
                             HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
  checked(::hwloc_topology_load(topology), "cannot list the CPUs");
  std::vector<int> cores;
  for (hwloc_obj_t cpu = nullptr;
       (cpu = ::hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, cpu)) != nullptr;)
    cores.push_back(static_cast<int>(cpu->os_index));
  return cores;
}

Bytes installedMemory() {
  struct sysinfo facts{};
  checked(::sysinfo(&facts), "cannot measure the memory");
  return {static_cast<std::int64_t>(facts.totalram) * facts.mem_unit / kMebibyte * kMebibyte};
}

}  // namespace

Hardware discoverHardware(const Options& options, const Gpus& gpus) {
  const std::vector<int> cores = options.cpus ? std::vector<int>() : usableCores();
  const Resources whole{options.cpus.value_or(cores.size()), options.memory.value_or(installedMemory()).count,
                        gpus.count};
  Hardware hardware{whole - Resources{options.reservedCpus, options.reservedMemory.value_or(Bytes{}).count}};
  if (hardware.capacity.cpus < 1 || hardware.capacity.memory < 1) {
    throw InputError("the node has " + describe(whole) +
                     ", of which --reserve-cpus and --reserve-memory leave nothing for jobs");
  }
  if (!cores.empty()) hardware.cores.assign(cores.begin() + options.reservedCpus, cores.end());
  hardware.gpuType = gpus.type;
  hardware.problem = gpus.problem;
  return hardware;
}

std::string findProgram(const std::string& name) {
  for (const std::string& folder : split(environmentVariable("PATH"), ":")) {
    const Path program = Path(folder) / name;
    if (program.is_absolute() && ::access(program.c_str(), X_OK) == 0) return program;
  }
  return {};
}

}  // namespace giveway::agent
