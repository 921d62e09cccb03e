// The cgroup under which an agent keeps its runs and their supervisors.
#pragma once

#include <vector>

#include "agent/state/records.hpp"
#include "agent/system/posix.hpp"

namespace giveway::agent {

class CgroupTree {
 public:
  struct Needs {
    bool pinsCpus = false;
    bool hasGpus = false;
  };

  // `wanted` is an absolute path, or a name beneath the agent's own cgroup. It makes as much as the machine
  // allows, and logs what it then cannot enforce.
  CgroupTree(const Path& wanted, const Needs& needs);

  const CgroupFolders& folders() const { return folders_; }
  const std::vector<Path>& roots() const { return roots_; }
  const std::vector<std::string>& missingControllers() const { return missing_; }
  bool confinesDevices() const { return confinesDevices_; }
  void placeSupervisor(pid_t process) const;

 private:
  void useVersionTwo(const Path& root, const Path& own, bool isDelegated);
  std::string* folderOf(const std::string& controller);

  Needs needs_;
  bool confinesDevices_ = false;
  CgroupFolders folders_;
  std::vector<std::string> missing_;
  std::vector<Path> roots_;  // one in each hierarchy
};

bool removeCgroupTree(const Path& root);  // false if it stays, as it does while it has processes

}  // namespace giveway::agent
