#include "agent/isolation/shared_memory.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include <fcntl.h>
#include "log/log.hpp"

namespace giveway::agent {

bool isInSharedMemory(const Path& path) {
  std::error_code unreachable;
  return (std::filesystem::weakly_canonical(path, unreachable) / "")
      .string()
      .starts_with(std::string(kSharedMemoryFolder) + "/");
}

bool canHavePrivateSharedMemory(const std::vector<Path>& needed) {
  if (::geteuid() != 0) return false;
  const auto refuse = [](const char* cause) {
    log::warning("jobs share the node's /dev/shm, and what they leave there stays", {{"cause", cause}});
    return false;
  };
  if (std::ranges::any_of(needed, isInSharedMemory)) return refuse("the agent's own folders are there");
  const pid_t trial = checked(::fork(), "cannot start a process");
  if (trial == 0) {
    try {
      const PrivateSharedMemory memory;
    } catch (const std::system_error&) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  int status = 0;
  checked(TEMP_FAILURE_RETRY(::waitpid(trial, &status, 0)), "cannot wait for a process");
  return status == 0 || refuse("the agent may not make namespaces and mounts");
}

PrivateSharedMemory::PrivateSharedMemory() {
  const std::string failure = "cannot give the job its own /dev/shm";
  for (const char* name : {"ipc", "mnt"}) {
    Descriptor space = openFile(Path("/proc/self/ns") / name, O_RDONLY);
    const Path link = Path("/proc") / std::to_string(::getpid()) / "fd" / std::to_string(space.get());
    outerSpaces_.emplace_back(std::move(space), link);
  }
  checked(::unshare(CLONE_NEWNS | CLONE_NEWIPC), failure);
  // What the node mounts later, as autofs does, still reaches the run.
  checked(::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), failure);
  // The run's memory limit already bounds what it stores here, so the size need not.
  checked(::mount("tmpfs", kSharedMemoryFolder, "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777,size=100%"),
          failure);
}

PrivateSharedMemory::~PrivateSharedMemory() {
  ::umount2(kSharedMemoryFolder, MNT_DETACH);
  ::unshare(CLONE_NEWIPC);
}

void PrivateSharedMemory::leave() const {
  for (const auto& [space, link] : outerSpaces_)
    checked(::setns(openFile(link, O_RDONLY).get(), 0), "cannot leave the job's namespaces");
}

}  // namespace giveway::agent
