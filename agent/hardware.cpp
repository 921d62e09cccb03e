#include "agent/hardware.hpp"

#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <sstream>

#include <fmt/format.h>

#include "agent/system/cgroup_files.hpp"
#include "log/log.hpp"

namespace giveway::agent {
namespace {

std::vector<int> usableCores() {
  std::array<cpu_set_t, 8> allowed{};
  checked(::sched_getaffinity(0, sizeof allowed, allowed.data()), "cannot list the CPUs");
  std::vector<std::array<std::int64_t, 3>> places;
  for (int core = 0; core < static_cast<int>(allowed.size()) * CPU_SETSIZE; ++core) {
    if (!CPU_ISSET_S(core, sizeof allowed, allowed.data())) continue;
    const Path topology = fmt::format("/sys/devices/system/cpu/cpu{}/topology", core);
    places.push_back(
        {readControl(topology / "physical_package_id"), readControl(topology / "core_id"), core});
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

std::vector<std::string> gpuNames() {
  if (findProgram("nvidia-smi").empty()) return {};
  std::FILE* tool = ::popen("nvidia-smi --query-gpu=name --format=csv,noheader", "re");
  std::istringstream lines(tool != nullptr ? readAll(::fileno(tool)) : "");
  if (tool == nullptr || ::pclose(tool) != 0) {
    log::warning("nvidia-smi has failed, so this node offers no GPUs", {{"output", lines.str()}});
    return {};
  }
  std::vector<std::string> names;
  for (std::string name; std::getline(lines >> std::ws, name);) names.push_back(name);
  return names;
}

// "NVIDIA A100-SXM4-80GB" becomes nvidia-a100-sxm4-80gb.
std::string asLabel(const std::string& name) {
  constexpr std::size_t kLongestLabel = 63;
  std::string label;
  for (const unsigned char letter : name.substr(0, kLongestLabel)) {
    if (std::isalnum(letter) != 0) {
      label += static_cast<char>(std::tolower(letter));
    } else if (!label.empty() && label.back() != '-') {
      label += '-';
    }
  }
  return label.substr(0, label.find_last_not_of('-') + 1);
}

}  // namespace

Hardware discoverHardware(const Options& options) {
  const std::vector<int> cores = options.cpus ? std::vector<int>() : usableCores();
  const std::vector<std::string> gpus = options.gpus ? std::vector<std::string>() : gpuNames();
  const Resources whole{options.cpus.value_or(cores.size()), options.memory.value_or(installedMemory()).count,
                        options.gpus.value_or(gpus.size())};
  Hardware hardware{whole - Resources{options.reservedCpus, options.reservedMemory.value_or(Bytes{}).count}};
  if (hardware.capacity.cpus < 1 || hardware.capacity.memory < 1) {
    throw InputError("the node has " + describe(whole) +
                     ", of which --reserve-cpus and --reserve-memory leave nothing for jobs");
  }
  if (!cores.empty()) hardware.cores.assign(cores.begin() + options.reservedCpus, cores.end());
  if (!gpus.empty() && std::ranges::count(gpus, gpus[0]) == std::ssize(gpus))
    hardware.gpuType = asLabel(gpus[0]);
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
