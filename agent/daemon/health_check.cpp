#include "agent/daemon/health_check.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>

#include "agent/supervisor/children.hpp"
#include "agent/supervisor/environment.hpp"

namespace giveway::agent {

HealthCheck::HealthCheck(net::EventLoop& loop, SiteProgram program, Duration interval,
                         const std::string& node, std::function<void(const std::string&)> onResult)
    : loop_(loop),
      program_(std::move(program)),
      interval_(interval),
      environment_{std::string("PATH=") + kDefaultPath, "SLURMD_NODENAME=" + node,
                   "GIVEWAY_NODE_NAME=" + node},
      onResult_(std::move(onResult)) {
  timer_.after({}, [this] { start(); });
}

HealthCheck::~HealthCheck() {
  if (process_ != 0) ::killpg(process_, SIGKILL);
}

void HealthCheck::start() {
  try {
    watch_.reset();
    spawn();
    exit_ =
        Descriptor(checked(static_cast<int>(::syscall(SYS_pidfd_open, process_, 0)), "cannot be watched"));
  } catch (const std::system_error& error) {
    if (process_ != 0) ::killpg(process_, SIGKILL);
    if (process_ != 0) ::waitpid(std::exchange(process_, 0), nullptr, WNOHANG);
    timer_.after(interval_, [this] { start(); });
    return onResult_(std::string("Its health check ") + error.what() + ".");
  }
  wasKilled_ = false;
  watch_.emplace(loop_, exit_.get(), net::Readiness::Readable, [this] { hearExit(); });
  timer_.after(program_.timeout, [this] { giveUp(); });
}

void HealthCheck::spawn() {
  transcript_.emplace();
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    ::posix_spawn_file_actions_adddup2(&files, transcript_->descriptor(), stream);
  ::posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t settings;
  ::posix_spawnattr_init(&settings);
  sigset_t all;
  ::sigfillset(&all);
  ::posix_spawnattr_setsigdefault(&settings, &all);
  ::posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  std::array<char*, 2> arguments{program_.path.data()};
  std::array<char*, 4> variables{environment_[0].data(), environment_[1].data(), environment_[2].data()};
  const int error =
      ::posix_spawn(&process_, arguments[0], &files, &settings, arguments.data(), variables.data());
  ::posix_spawnattr_destroy(&settings);
  ::posix_spawn_file_actions_destroy(&files);
  if (error == 0) return;
  process_ = 0;
  throw std::system_error(error, std::generic_category(), "cannot be run");
}

void HealthCheck::hearExit() {
  int status = 0;
  if (process_ == 0 || ::waitpid(process_, &status, WNOHANG) == 0) return;
  process_ = 0;
  timer_.after({}, [this] {
    watch_.reset();
    timer_.after(interval_, [this] { start(); });
  });
  if (wasKilled_) return;
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  status == 0 ? onResult_("") : fail(Exit{WEXITSTATUS(status), signal}.describe());
}

// One that is stuck on a file server may never die. No other is started beside it.
void HealthCheck::giveUp() {
  ::killpg(process_, SIGKILL);
  wasKilled_ = true;
  fail("did not finish within " + formatDuration(program_.timeout));
}

void HealthCheck::fail(const std::string& how) {
  onResult_(transcript_->complaint("Its health check", how) + ".");
}

}  // namespace giveway::agent
