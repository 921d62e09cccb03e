// Without cgroups, a run is its supervisor's session and all its descendants. It sets no limits.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <sstream>

#include "agent/isolation/enclosure.hpp"
#include "agent/system/posix.hpp"

namespace giveway::agent {
namespace {

struct Process {
  char state = 'X';
  pid_t parent = 0;
  pid_t group = 0;
  pid_t session = 0;
};

std::map<pid_t, Process> livingProcesses() {
  std::map<pid_t, Process> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    pid_t id = 0;
    if (!(std::istringstream(entry.path().filename().string()) >> id)) continue;
    // With hidepid, other users' processes are listed but cannot be read.
    if (::access((entry.path() / "stat").c_str(), R_OK) != 0) continue;
    const std::string text = readFileIfAny(entry.path() / "stat").value_or("");
    Process process;
    std::istringstream(text.substr(text.rfind(')') + 1)) >> process.state >> process.parent >>
        process.group >> process.session;
    if (process.state != 'Z' && process.state != 'X') found[id] = process;
  }
  return found;
}

class SessionEnclosure final : public Enclosure {
 public:
  explicit SessionEnclosure(pid_t supervisor) : supervisor_(supervisor) {}

  void create(const Launch& /*launch*/) override {}
  void remove() override {}
  pid_t fork() override { return ::fork(); }
  void enter() override {}

  std::vector<pid_t> members() const override {
    std::vector<pid_t> ids;
    for (const auto& [id, process] : scan()) ids.push_back(id);
    return ids;
  }

  bool isEmpty() const override { return scan().empty(); }

  bool freeze() override {
    const auto moving = [](const auto& member) {
      return member.second.state != 'T' && member.second.state != 't';
    };
    if (std::ranges::none_of(scan(), moving)) return true;
    signal(SIGSTOP);
    return false;
  }

  void kill() override { signal(SIGKILL); }
  void thaw() override { signal(SIGCONT); }
  void pin(const std::vector<int>& /*cores*/) override {}
  void lowerCpuWeight() override { lowerPriorityOf(members()); }
  MemoryCgroup* memory() override { return nullptr; }
  Consumption consumption() const override { return consumptionOfChildren(); }

 private:
  void signal(int number) const {
    for (const pid_t id : members()) ::kill(id, number);
  }

  std::map<pid_t, Process> scan() const {
    const std::map<pid_t, Process> all = livingProcesses();
    // The agent comes here only once the supervisor is dead. A process with its id is then a stranger, and
    // the id could not have been reused while the session had members.
    if (supervisor_ == 0 || (supervisor_ != ::getpid() && all.contains(supervisor_))) return {};
    std::map<pid_t, Process> found;
    for (const auto& [id, process] : all) {
      auto ancestor = all.find(id);
      while (ancestor != all.end() && ancestor->second.session != supervisor_)
        ancestor = all.find(ancestor->second.parent);
      if (ancestor != all.end() && id != supervisor_) found[id] = process;
    }
    return found;
  }

  pid_t supervisor_;
};

}  // namespace

std::unique_ptr<Enclosure> sessionEnclosure(pid_t supervisor) {
  return std::make_unique<SessionEnclosure>(supervisor);
}

void lowerPriorityOf(const std::vector<pid_t>& processes) {
  constexpr int kNicest = 19;
  for (const pid_t process : processes) {
    const pid_t group = ::getpgid(process);  // setting a group's priority reaches every thread
    if (group > 0) ::setpriority(PRIO_PGRP, static_cast<id_t>(group), kNicest);
  }
}

Consumption consumptionOfChildren() {
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  const auto inSeconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  return {inSeconds(usage.ru_utime) + inSeconds(usage.ru_stime), Bytes{usage.ru_maxrss * 1024}};
}

}  // namespace giveway::agent
