#include "agent/checkpoint/fitness.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <set>

#include "agent/isolation/cgroup_files.hpp"

namespace giveway::agent {
namespace {

namespace fs = std::filesystem;

using Accesses = std::set<std::pair<std::string, int>>;  // paths, and modes for access()

// The mode of such a link says how its file is open.
void noteAccess(const Path& link, Accesses& accesses) {
  constexpr std::string_view kDeleted = " (deleted)";
  const std::string target = fs::read_symlink(link);
  for (const char* noFile : {"/memfd:", "/dev/zero", "/proc/", "/["}) {
    if (target.starts_with(noFile)) return;
  }
  if (!target.starts_with("/")) return;
  const fs::perms mode = fs::symlink_status(link).permissions();
  const auto has = [&](fs::perms right) { return (mode & right) != fs::perms::none; };
  // A restore makes a deleted file again for a moment, where it was.
  if (target.ends_with(kDeleted)) return void(accesses.emplace(Path(target).parent_path(), W_OK));
  accesses.emplace(target,
                   (has(fs::perms::owner_read) ? R_OK : 0) | (has(fs::perms::owner_write) ? W_OK : 0));
}

void checkAccesses(const Accesses& accesses, const api::Owner& owner) {
  checked(::setgroups(owner.groups.size(), owner.groups.data()), "cannot take the user's groups");
  ::setfsgid(owner.gid);
  ::setfsuid(owner.uid);
  const auto denied = std::ranges::find_if(accesses, [](const auto& access) {
    return ::faccessat(AT_FDCWD, access.first.c_str(), access.second, AT_EACCESS) < 0;
  });
  ::setfsuid(0);
  ::setfsgid(0);
  if (denied == accesses.end()) return;
  throw std::runtime_error(fs::is_directory(denied->first) && denied->second == W_OK
                               ? "it uses a file in " + denied->first + " that has been deleted or replaced"
                               : "its user could not open " + denied->first + " again");
}

void checkProcess(const Path& process, const std::string& status, const User& user, Accesses& accesses) {
  if (numberIn(status, "Uid:") != user.owner.uid)
    throw std::runtime_error("one of its processes is another user's");
  for (const char* space : {"cgroup", "ipc", "mnt", "net", "pid", "user", "uts"}) {
    if (fs::read_symlink(process / "ns" / space) != fs::read_symlink(Path("/proc/self/ns") / space))
      throw std::runtime_error("one of its processes has made namespaces, as a container does");
  }
  for (const char* folder : {"fd", "map_files"}) {
    for (const auto& entry : fs::directory_iterator(process / folder)) noteAccess(entry.path(), accesses);
  }
  accesses.emplace(fs::read_symlink(process / "cwd"), R_OK | X_OK);
}

}  // namespace

pid_t checkFitForDump(const Path& cgroup, const User& user) {
  for (const char* kind : {"shm", "sem", "msg"}) {
    if (std::ranges::count(readFileIfAny(Path("/proc/sysvipc") / kind).value_or(""), '\n') > 1)
      throw std::runtime_error("it uses System V shared memory, semaphores or message queues");
  }
  std::map<pid_t, pid_t> parents;
  Accesses accesses;
  std::ifstream members(cgroup / "cgroup.procs");
  for (pid_t id = 0; members >> id;) {
    const Path process = Path("/proc") / std::to_string(id);
    const std::string named = readFile(process / "status");
    const std::string status = named.substr(named.find('\n'));  // a process may call itself "Uid: 0"
    parents[id] = static_cast<pid_t>(numberIn(status, "PPid:"));
    checkProcess(process, status, user, accesses);
  }
  std::vector<pid_t> roots;
  for (const auto& [id, parent] : parents) {
    if (!parents.contains(parent)) roots.push_back(id);
  }
  if (roots.size() != 1)
    throw std::runtime_error(roots.empty() ? "it has no process" : "a step of srun is under way");
  checkAccesses(accesses, user.owner);
  return roots.front();
}

}  // namespace giveway::agent
