#include "agent/daemon/hardware.hpp"

#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <sstream>

#include <fmt/format.h>

#include "agent/isolation/cgroup_files.hpp"

namespace giveway::agent {
namespace {

std::vector<int> usableCores() {
  std::array<cpu_set_t, 8> allowed{};
  checked(::sched_getaffinity(0, sizeof allowed, allowed.data()), "cannot list the CPUs");
  std::vector<std::array<std::int64_t, 3>> places;
  for (int core = 0; core < static_cast<int>(allowed.size()) * CPU_SETSIZE; ++core) {
    if (!CPU_ISSET_S(core, sizeof allowed, allowed.data())) continue;
    const Path topology = fmt::format("/sys/devices/system/cpu/cpu{}/topology", core);
    const auto fact = [&](const char* name) { return numberIn(readFileIfAny(topology / name).value_or("")); };
    places.push_back({fact("physical_package_id"), fact("core_id"), core});
  }
  std::ranges::sort(places);
  std::vector<int> cores(places.size());
  std::ranges::transform(places, cores.begin(), [](const auto& place) { return static_cast<int>(place[2]); });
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
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    const Path program = Path(folder) / name;
    if (program.is_absolute() && ::access(program.c_str(), X_OK) == 0) return program;
  }
  return {};
}

}  // namespace giveway::agent
