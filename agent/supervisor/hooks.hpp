// The site's prolog and epilog. They run with the agent's rights, outside the job's cgroup and namespaces,
// and get none of the job's own variables.
#pragma once

#include <optional>

#include "agent/isolation/shared_memory.hpp"
#include "agent/state/records.hpp"
#include "agent/supervisor/children.hpp"
#include "agent/system/site_program.hpp"

namespace giveway::agent {

class Hooks {
 public:
  using Done = std::function<void(const std::string& failure)>;  // which is empty if all went well

  Hooks(net::EventLoop& loop, Children& children, const Launch& launch,
        const std::optional<PrivateSharedMemory>& spaces)
      : children_(children), launch_(launch), spaces_(spaces), timer_(loop) {}

  // Without such a program, `done` is called at once.
  void runProlog(const User& user, const Done& done);
  void runEpilog(const User& user, const api::Outcome& outcome, const Done& done);
  bool isBusy() const { return process_ != 0; }

 private:
  void run(const std::string& role, const SiteProgram& program, const User& user, std::optional<int> exitCode,
           const Done& done);

  Children& children_;
  const Launch& launch_;
  const std::optional<PrivateSharedMemory>& spaces_;
  net::Timer timer_;
  std::optional<Transcript> transcript_;
  pid_t process_ = 0;
};

}  // namespace giveway::agent
