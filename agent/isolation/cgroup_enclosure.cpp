#include <fcntl.h>
#include <linux/sched.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <iterator>
#include <set>
#include <sstream>

#include <fmt/format.h>

#include "agent/isolation/cgroup_files.hpp"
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
    versionOne_ = {memory_, pids_, cpu_, cpuset_};
    versionOne_.erase(unified_);
    versionOne_.erase(Path());
  }

  void create(const Launch& launch) override {
    makeCgroup(unified_);
    for (const Path& folder : versionOne_) makeCgroup(folder);
    const Resources& resources = launch.spec.part().resources;
    if (!memory_.empty()) limitMemory(std::to_string(resources.memory));
    if (!pids_.empty()) setControl(pids_ / "pids.max", std::to_string(launch.site.maxProcesses));
    // A quota of all the machine's CPUs, or more, would limit nothing.
    if (!cpu_.empty() && launch.command.cores.empty() && resources.cpus < ::sysconf(_SC_NPROCESSORS_ONLN))
      limitCpus(resources.cpus);
    pin(launch.command.cores);
    for (const char* name : {"cgroup.freeze", "cgroup.kill"}) files_.open(unified_ / name, O_WRONLY);
    for (const char* name : {"cgroup.events", "cgroup.procs", "cpu.stat"})
      files_.open(unified_ / name, O_RDONLY);
    if (!memory_.empty()) {
      files_.open(memoryEvents(), O_RDONLY);
      files_.read(memoryPeak());  // opens the file if there is one; older kernels lack it
    }
  }

  void remove() override {
    for (const Path& folder : versionOne_) ::rmdir(folder.c_str());
    ::rmdir(unified_.c_str());
  }

  // Moving a process into a version 2 cgroup waits milliseconds for a global lock. Being born there does not.
  pid_t fork() override {
    const Descriptor folder = openFile(unified_, O_RDONLY | O_DIRECTORY);
    clone_args arguments{
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = static_cast<__u64>(folder.get())};
    return static_cast<pid_t>(::syscall(SYS_clone3, &arguments, sizeof arguments));
  }

  void enter() override {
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

  bool ranOutOfMemory() const override {
    return !memory_.empty() && numberIn(files_.read(memoryEvents()), "oom_kill") > 0;
  }

  int memoryAlarm() const override { return memoryAlarm_.get(); }

  Consumption consumption() const override {
    const Bytes peak{memory_.empty() ? 0 : numberIn(files_.read(memoryPeak()))};
    return {static_cast<double>(numberIn(files_.read(unified_ / "cpu.stat"), "usage_usec")) / 1e6,
            peak.count > 0 ? peak : consumptionOfChildren().peakMemory};
  }

 private:
  Path memoryEvents() const {
    return memory_ / (memory_ == unified_ ? "memory.events" : "memory.oom_control");
  }
  Path memoryPeak() const {
    return memory_ / (memory_ == unified_ ? "memory.peak" : "memory.max_usage_in_bytes");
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

  void limitMemory(const std::string& bytes) {
    const auto forbidSwap = [&](const char* name, const std::string& value) {
      if (std::filesystem::exists(memory_ / name)) setControl(memory_ / name, value);
    };
    if (memory_ == unified_) {
      setControl(memory_ / "memory.max", bytes);
      setControl(memory_ / "memory.oom.group", "1");
      return forbidSwap("memory.swap.max", "0");
    }
    setControl(memory_ / "memory.limit_in_bytes", bytes);
    forbidSwap("memory.memsw.limit_in_bytes", bytes);
    // Version 1 kills only one process, which need not be the supervisor's child. So ask to be told of it.
    memoryAlarm_ = Descriptor(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd"));
    const Descriptor control = openFile(memory_ / "memory.oom_control", O_RDONLY);
    setControl(memory_ / "cgroup.event_control", fmt::format("{} {}", memoryAlarm_.get(), control.get()));
  }

  Path unified_;
  Path memory_;
  Path pids_;
  Path cpu_;
  Path cpuset_;
  std::set<Path> versionOne_;
  Descriptor memoryAlarm_;
  mutable ControlFiles files_;
};

}  // namespace

std::unique_ptr<Enclosure> cgroupEnclosure(const CgroupFolders& parent, const api::RunKey& key) {
  return std::make_unique<CgroupEnclosure>(parent, key);
}

}  // namespace giveway::agent
