// The cgroup under which an agent keeps its runs and their supervisors.
#pragma once

#include <vector>

#include "agent/state/records.hpp"
#include "agent/system/posix.hpp"

namespace giveway::agent {

class CgroupTree {
 public:
  // `place` is an absolute path, or a name beneath the agent's own cgroup. It makes as much as the machine
  // allows, and logs what it then cannot enforce.
  CgroupTree(const Path& place, bool pinsCpus);

  const CgroupFolders& folders() const { return folders_; }
  const std::vector<Path>& roots() const { return roots_; }
  const std::vector<std::string>& missingControllers() const { return missing_; }
  void placeSupervisor(pid_t process) const;

 private:
  void useVersionTwo(const Path& root, const Path& own, bool pinsCpus);
  std::string* folderOf(const std::string& controller, bool pinsCpus);

  CgroupFolders folders_;
  std::vector<std::string> missing_;
  std::vector<Path> roots_;  // one in each hierarchy
};

bool removeCgroupTree(const Path& root);  // false if it stays, as it does while it has processes

}  // namespace giveway::agent
