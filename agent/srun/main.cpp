// srun, as jobs find it on their PATH. It is linked statically, so that it runs in any container image.
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "agent/srun/printer.hpp"
#include "agent/system/unix_socket.hpp"

namespace giveway::agent::srun {
namespace {

// On a login node this program is on PATH too, and there `srun` submits a job.
void handOverOutsideAJob(char** arguments) {
  if (std::getenv(steps::kSocketVariable) != nullptr || std::getenv("GIVEWAY_SRUN") != nullptr) return;
  std::error_code withoutProc;
  const Path own = std::filesystem::read_symlink("/proc/self/exe", withoutProc);
  if (own.filename() == "srun") ::execv((own.parent_path() / "giveway-client").c_str(), arguments);
}

Descriptor connectToSupervisor() {
  const char* path = std::getenv(steps::kSocketVariable);
  Descriptor socket = path != nullptr && std::filesystem::exists(path) ? connectTo(path) : Descriptor();
  if (!socket) throw std::runtime_error("this srun works only inside a running job");
  return socket;
}

Descriptor catchSignals() {
  sigset_t caught;
  ::sigemptyset(&caught);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGURG, SIGXCPU})
    ::sigaddset(&caught, number);
  ::sigprocmask(SIG_BLOCK, &caught, nullptr);
  return Descriptor(checked(::signalfd(-1, &caught, SFD_CLOEXEC), "cannot catch signals"));
}

class Step {
 public:
  explicit Step(Settings options) : options_(std::move(options)) {
    if (!options_.input.empty() && options_.input != "all")
      ::dup2(openFile(options_.input == "none" ? "/dev/null" : options_.input, O_RDONLY).get(), STDIN_FILENO);
    send(options_.request);
  }

  int run() {
    while (!printer_ || tasksLeft_ > 0) {
      std::array<pollfd, 3> sources{
          {{socket_.get(), POLLIN}, {signals_.get(), POLLIN}, {mayRead_ ? STDIN_FILENO : -1, POLLIN}}};
      checked(TEMP_FAILURE_RETRY(::poll(sources.data(), sources.size(), -1)), "cannot wait");
      if (sources[1].revents != 0) passOnSignal();
      if (sources[2].revents != 0) passOnInput();
      if (sources[0].revents != 0) receive();
    }
    return highestCode_;
  }

 private:
  void send(steps::Message message) {
    const std::string bytes = steps::pack(std::move(message));
    if (bytes.size() > steps::kMaxMessageBytes)
      throw std::runtime_error(
          "the command and environment are over the limit of 4 MiB; pass a file instead");
    writeAll(socket_.get(), framed(bytes));
  }

  // Forwards a signal to the tasks, unless it came from the supervisor, which signals them itself.
  void passOnSignal() {
    signalfd_siginfo signal{};
    checked(::read(signals_.get(), &signal, sizeof signal), "cannot read a signal");
    const int number = static_cast<int>(signal.ssi_signo);
    if (!printer_ && number != SIGUSR1 && number != SIGUSR2 && number != SIGURG) ::_exit(128 + number);
    if (static_cast<pid_t>(signal.ssi_pid) != credentialsOf(socket_).pid) send(steps::Signal{number});
  }

  void passOnInput() {
    std::string bytes(steps::kChunkBytes, '\0');
    bytes.resize(
        static_cast<std::size_t>(std::max<ssize_t>(::read(STDIN_FILENO, bytes.data(), bytes.size()), 0)));
    inputHasEnded_ = bytes.empty();
    mayRead_ = false;
    send(steps::Input{std::move(bytes)});
  }

  void receive() {
    std::array<char, steps::kChunkBytes> chunk;
    const ssize_t size = ::read(socket_.get(), chunk.data(), chunk.size());
    if (size <= 0) throw std::runtime_error("the job's supervisor has gone");
    received_.append(chunk.data(), static_cast<std::size_t>(size));
    for (std::uint32_t length = 0; received_.size() >= sizeof length;) {
      std::memcpy(&length, received_.data(), sizeof length);
      if (received_.size() - sizeof length < ntohl(length)) return;
      hear(steps::unpack(received_.substr(sizeof length, ntohl(length))));
      received_.erase(0, sizeof length + ntohl(length));
    }
  }

  void hear(const steps::Message& message) {
    if (const auto* failure = std::get_if<steps::Failure>(&message))
      throw std::runtime_error(failure->reason);
    if (const auto* started = std::get_if<steps::Started>(&message)) {
      const steps::Shape& shape = options_.request.shape;
      const bool wantsMemory = shape.mebibytesPerNode > 0 || shape.mebibytesPerCpu > 0;
      if (wantsMemory && !options_.quiet && !contains(started->abilities, steps::kCountsMemory))
        say("srun: warning", "this job's supervisor does not count a step's memory");
      printer_.emplace(options_, *started);
      nodeOfTask_ = started->nodeOfTask;
      tasksLeft_ = nodeOfTask_.size();
      mayRead_ = true;
    }
    if (std::holds_alternative<steps::InputTaken>(message)) mayRead_ = !inputHasEnded_;
    if (const auto* output = std::get_if<steps::Output>(&message)) printer_->print(*output);
    if (const auto* end = std::get_if<steps::TaskEnded>(&message)) ended(*end);
  }

  void ended(const steps::TaskEnded& end) {
    printer_->finish(end.task);
    --tasksLeft_;
    if (end.code == 0) return;
    say("srun", "task " + std::to_string(end.task) + " on " +
                    nodeOfTask_.at(static_cast<std::size_t>(end.task)) + ": " + end.remark);
    if (options_.killOnBadExit && highestCode_ == 0) send(steps::Signal{SIGKILL});
    highestCode_ = std::max(highestCode_, end.code);
  }

  Settings options_;
  Descriptor socket_ = connectToSupervisor();
  Descriptor signals_ = catchSignals();
  std::string received_;
  std::optional<Printer> printer_;  // once the step has started
  std::vector<std::string> nodeOfTask_;
  std::size_t tasksLeft_ = 0;
  bool mayRead_ = false;
  bool inputHasEnded_ = false;
  int highestCode_ = 0;
};

}  // namespace
}  // namespace giveway::agent::srun

int main(int count, char** arguments) {
  namespace srun = giveway::agent::srun;
  try {
    srun::handOverOutsideAJob(arguments);
    // Fill any closed standard stream with /dev/null, or the socket would get its descriptor number.
    while (true) {
      giveway::agent::Descriptor filler(::open("/dev/null", O_RDWR));
      if (!filler || filler.get() > STDERR_FILENO) break;
      filler.release();
    }
    std::optional<srun::Settings> options = srun::parseCommandLine({arguments + 1, arguments + count});
    return options ? srun::Step(std::move(*options)).run() : 0;
  } catch (const std::exception& error) {
    giveway::say("srun: error", error.what());
    return 1;
  }
}
