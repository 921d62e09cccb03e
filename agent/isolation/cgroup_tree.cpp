#include "agent/isolation/cgroup_tree.hpp"

#include <libmount/libmount.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <memory>

#include "agent/isolation/cgroup_files.hpp"
#include "agent/isolation/delegation.hpp"
#include "agent/isolation/devices.hpp"
#include "log/log.hpp"
#include "text/words.hpp"

namespace giveway::agent {
namespace {

constexpr const char* kSupervisors = "supervisors";

struct Hierarchy {
  std::vector<std::string> controllers;  // none for version 2
  Path mount;
  Path own;  // the agent's cgroup, as a folder
};

// The first mount of the hierarchy with these controllers.
libmnt_fs* mountOf(libmnt_table* mounts, const Words& controllers) {
  const std::unique_ptr<libmnt_iter, decltype(&::mnt_free_iter)> position(::mnt_new_iter(MNT_ITER_FORWARD),
                                                                          ::mnt_free_iter);
  for (libmnt_fs* mount = nullptr; ::mnt_table_next_fs(mounts, position.get(), &mount) == 0;) {
    if (::mnt_fs_match_fstype(mount, controllers.empty() ? "cgroup2" : "cgroup") == 0) continue;
    if (controllers.empty() || ::mnt_fs_match_options(mount, ("+" + controllers.front()).c_str()) != 0)
      return mount;
  }
  return nullptr;
}

// Version 2 comes first.
std::vector<Hierarchy> mountedHierarchies() {
  const std::unique_ptr<libmnt_table, decltype(&::mnt_unref_table)> mounts(
      ::mnt_new_table_from_file("/proc/self/mountinfo"), ::mnt_unref_table);
  if (!mounts) checked(-1, "cannot read /proc/self/mountinfo");
  std::vector<Hierarchy> found;
  for (const std::string& line : split(readFile("/proc/self/cgroup"), "\n")) {  // NUMBER:CONTROLLERS:PATH
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    const Words controllers = split(line.substr(first + 1, second - first - 1), ",");
    libmnt_fs* mount = mountOf(mounts.get(), controllers);
    if (mount == nullptr) continue;
    const Path target = ::mnt_fs_get_target(mount);
    const Path own = target / Path(line.substr(second + 1)).lexically_relative(::mnt_fs_get_root(mount));
    found.insert(controllers.empty() ? found.begin() : found.end(),
                 {controllers, target, own.lexically_normal()});
  }
  return found;
}

std::vector<const char*> controllersFor(bool pinsCpus) {
  std::vector<const char*> names{"memory", "pids", "cpu"};
  if (pinsCpus) names.push_back("cpuset");
  return names;
}

void makeCgroups(const Path& folder) {
  if (!std::filesystem::exists(folder.parent_path())) makeCgroups(folder.parent_path());
  makeCgroup(folder);
}

// A cgroup can hand down only the controllers that its parent hands to it.
void handDown(const Path& folder, const std::string& controller) {
  const auto lists = [&](const char* file) {
    std::ifstream names(folder / file);
    return std::count(std::istream_iterator<std::string>(names), {}, controller) > 0;
  };
  if (lists("cgroup.subtree_control")) return;
  if (!lists("cgroup.controllers") && std::filesystem::exists(folder / "cgroup.type"))
    handDown(folder.parent_path(), controller);
  setControl(folder / "cgroup.subtree_control", "+" + controller);
}

}  // namespace

CgroupTree::CgroupTree(const Path& wanted, const Needs& needs) : needs_(needs) {
  const std::optional<Path> delegated = delegatedPlaceFor(wanted);
  const Path place = delegated.value_or(wanted);
  std::string obstacle = "version 2 is not mounted";
  for (const Hierarchy& hierarchy : mountedHierarchies()) {
    const bool needed = std::ranges::any_of(
        hierarchy.controllers, [&](const std::string& name) { return folderOf(name) != nullptr; });
    // An absolute path is meant to take jobs out of the agent's pod or service. That needs every hierarchy,
    // even unused ones, because stopping the pod or service may kill through any of them.
    if (!hierarchy.controllers.empty() && (folders_.unified.empty() || !(needed || place.is_absolute())))
      continue;
    const Path root = (place.is_absolute() ? hierarchy.mount : hierarchy.own) / place.relative_path();
    try {
      makeCgroups(root / kSupervisors);
      roots_.push_back(root);
      if (hierarchy.controllers.empty()) useVersionTwo(root, hierarchy.own, delegated.has_value());
      for (const std::string& name : hierarchy.controllers) {
        if (std::string* folder = folderOf(name)) *folder = root;
      }
    } catch (const std::runtime_error& error) {
      if (place.is_absolute()) throw;
      obstacle = error.what();
    }
  }
  for (const char* name : controllersFor(needs_.pinsCpus)) {
    if (folders_.unified.empty() || folderOf(name)->empty()) missing_.emplace_back(name);
  }
  confinesDevices_ = needs.hasGpus && !folders_.unified.empty() && ::geteuid() == 0 &&
                     (!folders_.devices.empty() || canDenyInVersionTwo());
  if (needs.hasGpus && !confinesDevices_) missing_.emplace_back("devices");
  if (folders_.unified.empty()) {
    log::warning(
        "without cgroups, jobs are tracked by process session and frozen by SIGSTOP, and their memory, CPUs "
        "and processes are not limited",
        {{"cause", obstacle}});
    return;
  }
  for (const std::string& name : missing_) {
    log::warning(
        "a limit is not enforced, because its cgroup controller is not the agent's to use; see --cgroup",
        {{"controller", name}});
  }
}

std::string* CgroupTree::folderOf(const std::string& controller) {
  if (controller == "memory") return &folders_.memory;
  if (controller == "pids") return &folders_.pids;
  if (controller == "cpuset" && needs_.pinsCpus) return &folders_.cpuset;
  if (controller == "devices" && needs_.hasGpus) return &folders_.devices;
  return controller == "cpu" ? &folders_.cpu : nullptr;
}

void CgroupTree::useVersionTwo(const Path& root, const Path& own, bool isDelegated) {
  if (!std::filesystem::exists(root / "cgroup.kill"))
    throw std::runtime_error("cgroup.kill needs Linux 5.14");
  folders_.unified = root;
  // Only a cgroup with no processes of its own can hand controllers down.
  if (own / "" == root.parent_path() / "" && readFile(own / "cgroup.controllers").size() > 1) {
    makeCgroup(root / "agent");
    setControl(root / "agent" / "cgroup.procs", "0");
  }
  if (isDelegated) makeCgroup(root / kKeeper);
  for (const std::string& process : isDelegated ? split(readFile(root / "cgroup.procs"), "\n") : Words{})
    setControl(root / kKeeper / "cgroup.procs", process);
  for (const char* name : controllersFor(needs_.pinsCpus)) {
    try {
      // What is above the scope is systemd's.
      isDelegated ? setControl(root / "cgroup.subtree_control", std::string("+") + name)
                  : handDown(root, name);
      *folderOf(name) = root;
    } catch (const std::system_error& error) {
      log::debug("a controller is not in version 2", {{"error", error.what()}});
    }
  }
}

void CgroupTree::placeSupervisor(pid_t process) const {
  for (const Path& root : roots_) setControl(root / kSupervisors / "cgroup.procs", std::to_string(process));
}

bool removeCgroupTree(const Path& root) {
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(root, missing)) {
    if (entry.is_directory()) removeCgroupTree(entry.path());
  }
  return ::rmdir(root.c_str()) == 0 || errno == ENOENT;
}

}  // namespace giveway::agent
