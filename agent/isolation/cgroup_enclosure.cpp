#include <fcntl.h>
#include <linux/sched.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <iterator>
#include <set>
#include <sstream>

#include <fmt/format.h>

#include "agent/isolation/cgroup_files.hpp"
#include "agent/isolation/devices.hpp"
#include "agent/isolation/enclosure.hpp"

namespace giveway::agent {
namespace {

constexpr std::int64_t kCpuPeriodMicroseconds = 100'000;

class CgroupEnclosure final : public Enclosure {
 public:
  CgroupEnclosure(const CgroupFolders& parent, const api::RunKey& key) {
    const auto child = [&](const std::string& folder) {
      return folder.empty() ? Path() : Path(folder) / key.text();
    };
    unified_ = child(parent.unified);
    memory_ = child(parent.memory);
    pids_ = child(parent.pids);
    cpu_ = child(parent.cpu);
    cpuset_ = child(parent.cpuset);
    devices_ = child(parent.devices);
    versionOne_ = {memory_, pids_, cpu_, cpuset_, devices_};
    versionOne_.erase(unified_);
    versionOne_.erase(Path());
  }

  void create(const Launch& launch) override {
    makeCgroup(unified_);
    for (const Path& folder : versionOne_) makeCgroup(folder);
    const Resources& resources = launch.spec.part().resources;
    if (!memory_.empty()) memoryCgroup_.emplace(memory_, memory_ == unified_, resources.memory);
    if (!pids_.empty()) setControl(pids_ / "pids.max", std::to_string(launch.site.maxProcesses));
    // A quota of all the machine's CPUs, or more, would limit nothing.
    if (!cpu_.empty() && launch.command.cores.empty() && resources.cpus < ::sysconf(_SC_NPROCESSORS_ONLN))
      limitCpus(resources.cpus);
    pin(launch.command.cores);
    if (launch.site.confinesDevices && !launch.deniedDevices.empty())
      devices_.empty() ? denyInVersionTwo(unified_, launch.deniedDevices)
                       : denyInVersionOne(devices_, launch.deniedDevices);
    for (const char* name : {"cgroup.freeze", "cgroup.kill"}) files_.open(unified_ / name, O_WRONLY);
    for (const char* name : {"cgroup.events", "cgroup.procs", "cpu.stat"})
      files_.open(unified_ / name, O_RDONLY);
  }

  void remove() override {
    for (const Path& folder : versionOne_) ::rmdir(folder.c_str());
    ::rmdir(unified_.c_str());
  }

  // Moving a process into a version 2 cgroup waits milliseconds for a global lock. Being born there does not.
  // But the C library does not hear of that call, so its child could wait for ever for another thread, such
  // as one that looks up the operator's name.
  pid_t fork() override {
    mustMove_ = __libc_single_threaded == 0;
    if (mustMove_) return forkAndMove();
    const Descriptor folder = openFile(unified_, O_RDONLY | O_DIRECTORY);
    clone_args arguments{
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = static_cast<__u64>(folder.get())};
    return static_cast<pid_t>(::syscall(SYS_clone3, &arguments, sizeof arguments));
  }

  void enter() override {
    if (mustMove_) setControl(unified_ / "cgroup.procs", "0");
    for (const Path& folder : versionOne_) setControl(folder / "tasks", "0");
  }

  std::vector<pid_t> members() const override {
    std::istringstream list(files_.read(unified_ / "cgroup.procs"));
    return {std::istream_iterator<pid_t>(list), std::istream_iterator<pid_t>()};
  }

  bool isEmpty() const override {
    return numberIn(files_.read(unified_ / "cgroup.events"), "populated") == 0;
  }

  bool freeze() override {
    files_.write(unified_ / "cgroup.freeze", "1");
    return numberIn(files_.read(unified_ / "cgroup.events"), "frozen") == 1;
  }

  void kill() override {
    if (!isEmpty()) files_.write(unified_ / "cgroup.kill", "1");
  }

  void thaw() override { files_.write(unified_ / "cgroup.freeze", "0"); }

  void pin(const std::vector<int>& cores) override {
    if (!cpuset_.empty() && !cores.empty())
      files_.write(cpuset_ / "cpuset.cpus", fmt::format("{}", fmt::join(cores, ",")));
  }

  void lowerCpuWeight() override {
    if (cpu_.empty()) return lowerPriorityOf(members());
    cpu_ == unified_ ? setControl(cpu_ / "cpu.weight", "1") : setControl(cpu_ / "cpu.shares", "2");
  }

  MemoryCgroup* memory() override { return memoryCgroup_ ? &*memoryCgroup_ : nullptr; }

  Consumption consumption() const override {
    // The cgroup's own peak would count the page cache.
    return {static_cast<double>(numberIn(files_.read(unified_ / "cpu.stat"), "usage_usec")) / 1e6,
            consumptionOfChildren().peakMemory};
  }

 private:
  // The child moves itself too, so that it is inside whichever of the two runs first.
  pid_t forkAndMove() {
    const Descriptor members = openFile(unified_ / "cgroup.procs", O_WRONLY);
    const pid_t child = ::fork();
    if (child > 0) ::dprintf(members.get(), "%d", child);
    return child;
  }

  void limitCpus(std::int64_t cpus) {
    try {
      setControl(cpu_ / (cpu_ == unified_ ? "cpu.max" : "cpu.cfs_quota_us"),
                 std::to_string(cpus * kCpuPeriodMicroseconds));
    } catch (const std::system_error& error) {
      // Version 1 refuses a quota above an ancestor's, which is then the limit.
      if (error.code() != std::errc::invalid_argument) throw;
    }
  }

  Path unified_;
  Path memory_;
  Path pids_;
  Path cpu_;
  Path cpuset_;
  Path devices_;
  std::set<Path> versionOne_;
  std::optional<MemoryCgroup> memoryCgroup_;
  mutable ControlFiles files_;
  bool mustMove_ = false;  // the latest child was not born inside
};

}  // namespace

std::unique_ptr<Enclosure> cgroupEnclosure(const CgroupFolders& parent, const api::RunKey& key) {
  return std::make_unique<CgroupEnclosure>(parent, key);
}

}  // namespace giveway::agent
