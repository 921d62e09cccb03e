// Holds all of a run's processes on one node: a cgroup where the agent has cgroups, else a process session.
#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "agent/isolation/memory_cgroup.hpp"
#include "agent/state/records.hpp"

namespace giveway::agent {

struct Consumption {
  double cpuSeconds = 0;
  Bytes peakMemory;
};

// A method that cannot inspect the processes throws std::system_error, so that they are never taken for gone.
class Enclosure {
 public:
  virtual ~Enclosure() = default;

  virtual void create(const Launch& launch) = 0;
  virtual void remove() = 0;  // once it is empty; it need not exist

  virtual pid_t fork() = 0;  // the child is inside
  virtual void enter() = 0;  // in that child, before it gives up its rights
  virtual std::vector<pid_t> members() const = 0;
  virtual bool isEmpty() const = 0;

  // Neither waits. Call freeze() until it returns true, and kill() until it is empty.
  virtual bool freeze() = 0;
  virtual void kill() = 0;
  virtual void thaw() = 0;
  virtual void pin(const std::vector<int>& cores) = 0;
  virtual void lowerCpuWeight() = 0;  // to the minimum, once another run has been given its CPUs

  virtual MemoryCgroup* memory() = 0;  // none before create(), or without the controller
  virtual Consumption consumption() const = 0;
};

std::unique_ptr<Enclosure> cgroupEnclosure(const CgroupFolders& parent, const api::RunKey& key);
std::unique_ptr<Enclosure> sessionEnclosure(pid_t supervisor);

inline std::unique_ptr<Enclosure> enclosureOf(const Launch& launch, pid_t supervisor) {
  return launch.site.cgroup.unified.empty() ? sessionEnclosure(supervisor)
                                            : cgroupEnclosure(launch.site.cgroup, launch.key);
}

Consumption consumptionOfChildren();                        // as far as this process has reaped them
void lowerPriorityOf(const std::vector<pid_t>& processes);  // where there is no controller for CPUs

}  // namespace giveway::agent
