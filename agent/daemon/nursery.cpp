#include "agent/daemon/nursery.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <malloc.h>
#include <csignal>
#include <fstream>

#include "agent/state/records.hpp"
#include "agent/supervisor/log_reader.hpp"
#include "agent/supervisor/supervisor.hpp"
#include "agent/system/unix_socket.hpp"
#include "net/warm_up.hpp"

namespace giveway::agent {
namespace {

constexpr char kSupervise = 'S';
constexpr char kReadLog = 'L';
constexpr int kRequests = 3;
constexpr Duration kLongestRead = std::chrono::seconds{20};

[[noreturn]] void serve(const Parcel& request) {
  ::close(kRequests);
  ::setsid();
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  const std::string subject = request.text.substr(1);
  try {
    if (request.text[0] == kSupervise) {
      ::prctl(PR_SET_NAME, "giveway-run");
      supervise({subject}, request.descriptor);
    } else {
      dieAfter(kLongestRead);
      writeAll(request.descriptor.get(), framed(api::encode(readLogAsUser(fromJson<api::ReadLog>(subject)))));
    }
  } catch (const std::exception& error) {
    if (request.text[0] == kSupervise) std::ofstream(RunFolder{subject}.lastWords()) << error.what();
    ::_exit(1);
  }
  ::_exit(0);
}

// The nursery's main loop. It closes the agent's standard streams, or a container runtime would wait for
// them.
[[noreturn]] void live(int socket) {
  ::prctl(PR_SET_NAME, "giveway-nursery");
  ::setsid();
  std::signal(SIGCHLD, SIG_IGN);
  // Slurm signals a whole allocation, and the agent has its jobs' ends yet to report. This goes with it.
  std::signal(SIGTERM, SIG_IGN);
  ::dup2(socket, kRequests);
  const int nothing = ::open("/dev/null", O_RDWR);
  for (int stream = 0; stream < kRequests; ++stream) ::dup2(nothing, stream);
  ::closefrom(kRequests + 1);
  net::warmUpTls();  // once, for all the supervisors that it forks
  ::malloc_trim(0);  // or each of them would tidy the heap, and so copy its pages
  while (const std::optional<Parcel> request = receiveParcel(kRequests)) {
    if (::fork() == 0) serve(*request);
  }
  ::_exit(0);
}

}  // namespace

Nursery::Nursery(const std::function<void(pid_t)>& place) {
  auto [ours, theirs] = socketPair(SOCK_SEQPACKET);
  process_ = checked(::fork(), "cannot start a process");
  if (process_ == 0) live(theirs.get());
  socket_ = std::move(ours);
  place(process_);
}

Nursery::~Nursery() {
  socket_ = {};
  ::waitpid(process_, nullptr, 0);
}

void Nursery::startSupervisor(const RunFolder& folder, Descriptor listener) {
  sendParcel(socket_.get(), {kSupervise + folder.path.string(), std::move(listener)});
}

Descriptor Nursery::startLogReader(const api::ReadLog& request) {
  auto [ours, theirs] = socketPair(SOCK_STREAM);
  sendParcel(socket_.get(), {kReadLog + toJson(request), std::move(theirs)});
  return std::move(ours);
}

}  // namespace giveway::agent
