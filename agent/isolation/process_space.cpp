#include "agent/isolation/process_space.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

namespace giveway::agent {
namespace {

constexpr const char* kFailure = "cannot give the job its own process ids";

void furnish(const Path& jobSpool, const Path& programs, bool isForRestore) {
  // Scripts name files after $$, so ids go on from one that no other job on the node has.
  const pid_t outerId = std::stoi(std::filesystem::read_symlink("/proc/self"));
  checked(::unshare(CLONE_NEWNS), kFailure);
  checked(::mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr), kFailure);
  if (!isForRestore) continueIdsFrom(outerId);
  checked(::mount(jobSpool.c_str(), kPortableSpool.c_str(), nullptr, MS_BIND, nullptr), kFailure);
  makeFolder(kPortablePrograms, 0755);
  checked(::mount(programs.c_str(), kPortablePrograms.c_str(), nullptr, MS_BIND, nullptr), kFailure);
}

// It closes `ready` when the space is furnished, or first writes there why it is not.
[[noreturn]] void holdOpen(const Path& jobSpool, const Path& programs, bool isForRestore, int ready) {
  ::prctl(PR_SET_NAME, "giveway-init");
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGTERM, SIG_IGN);
  std::signal(SIGCHLD, SIG_IGN);  // the kernel then reaps its orphans
  try {
    furnish(jobSpool, programs, isForRestore);
  } catch (const std::exception& error) {
    writeAll(ready, error.what());
    ::_exit(1);
  }
  ::closefrom(0);
  for (;;) ::pause();
}

}  // namespace

ProcessSpace::ProcessSpace(const Path& jobSpool, const Path& programs, bool isForRestore)
    : outerIds_(openFile("/proc/self/ns/pid", O_RDONLY)) {
  Pipe ready = makePipe();
  checked(::unshare(CLONE_NEWPID), kFailure);
  init_ = ::fork();
  if (init_ == 0) holdOpen(jobSpool, programs, isForRestore, ready.writing.get());
  checked(::setns(outerIds_.get(), CLONE_NEWPID), kFailure);
  checked(init_, kFailure);
  ready.writing = {};
  if (const std::string failure = readAll(ready.reading.get()); !failure.empty())
    throw std::system_error(std::make_error_code(std::errc::operation_not_supported), failure);
  const Path spaces = Path("/proc") / std::to_string(init_) / "ns";
  innerIds_ = openFile(spaces / "pid", O_RDONLY);
  mounts_ = openFile(spaces / "mnt", O_RDONLY);
}

// Its mounts keep the run's /dev/shm, whose memory is about to count as free. A process that will not die
// keeps init from ending, so the wait is short.
ProcessSpace::~ProcessSpace() {
  ::kill(init_, SIGKILL);
  const auto deadline = sinceBoot() + std::chrono::milliseconds{200};
  while (::waitpid(init_, nullptr, WNOHANG) == 0 && sinceBoot() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
}

pid_t ProcessSpace::forkInto(const std::function<pid_t()>& fork) const {
  checked(::setns(innerIds_.get(), CLONE_NEWPID), kFailure);
  const pid_t child = fork();
  if (child == 0) {
    if (::setns(mounts_.get(), CLONE_NEWNS) < 0) ::_exit(1);
    return child;
  }
  const int error = errno;
  checked(::setns(outerIds_.get(), CLONE_NEWPID), kFailure);
  errno = error;
  return child;
}

void continueIdsFrom(pid_t id) {
  if (!(std::ofstream("/proc/sys/kernel/ns_last_pid") << id << std::flush)) checked(-1, kFailure);
}

}  // namespace giveway::agent
