#include "agent/srun/step.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>
#include <array>

namespace giveway::agent::srun {
namespace {

constexpr char kDetachKey = ']' & 0x1f;
constexpr std::size_t kLargestInput = 256 << 10;
constexpr std::chrono::seconds kSecondInterruptWithin{3};

}  // namespace

Line::Ready Line::wait(int first, int second, bool glance) const {
  constexpr int kGlanceMillis = 100;
  std::array<pollfd, 3> sources{{{descriptor(), POLLIN}, {first, POLLIN}, {second, POLLIN}}};
  const bool isDown = sources[0].fd < 0;
  checked(TEMP_FAILURE_RETRY(::poll(sources.data(), sources.size(),
                                    hasMore()          ? 0
                                    : isDown || glance ? kGlanceMillis
                                                       : -1)),
          "cannot wait");
  return {sources[0].revents != 0 || isDown || hasMore(), sources[1].revents != 0, sources[2].revents != 0};
}

Step::Step(Settings options, Line& line, Signals& signals, Role role)
    : options_(std::move(options)), line_(line), signals_(signals), role_(std::move(role)) {
  if (role_.onlyAttaches) return;
  if (!options_.input.empty()) inputFile_ = openFile(Path(options_.filesFolder) / options_.input, O_RDONLY);
  options_.request.invocation.window = Terminal::window();
  send(options_.request);
}

int Step::run() {
  try {
    loop();
  } catch (const Left&) {
    if (hasTerminal_) Terminal::undoProgram();
    return interruptedBy_ == 0 ? 0 : 128 + interruptedBy_;
  } catch (const std::runtime_error& error) {
    if (hasTerminal_) Terminal::undoProgram();
    const auto* ofSystem = dynamic_cast<const std::system_error*>(&error);
    if (ofSystem != nullptr && ofSystem->code() == std::errc::broken_pipe) return 128 + SIGPIPE;
    if (state_ != steps::JobState::Ending) throw;  // else its user has been told why
  }
  if (hasTerminal_ && (state_ == steps::JobState::Ending || highestCode_ > 128)) Terminal::undoProgram();
  if (hasStopped_) return 128 + interruptedBy_;
  // Tasks that leave in good order when their job is stopped have still not finished their work.
  return std::max(cutWith_.value_or(highestCode_), state_ == steps::JobState::Ending ? 1 : 0);
}

void Step::loop() {
  while (!isOver()) {
    const bool wantsInput = mayRead_ && state_ != steps::JobState::Paused;
    const bool mustWait = wantsInput && !inputFile_ && !terminal_.isRaw() && Terminal::isInBackground();
    const int input = !wantsInput || mustWait ? -1 : inputFile_ ? inputFile_.get() : STDIN_FILENO;
    const Line::Ready ready = line_.wait(signals_.descriptor(), input, mustWait);
    if (mustWait) settleTerminal();
    if (ready.first) takeSignals();
    if (ready.second && !ready.first) passOnInput();
    if (!ready.line) continue;
    for (const steps::Message& message : line_.receive()) hear(message);
  }
}

void Step::send(steps::Message message) {
  const std::string bytes = steps::pack(std::move(message));
  if (bytes.size() > steps::kMaxMessageBytes)
    throw std::runtime_error("the command and environment are over the limit of 4 MiB; pass a file instead");
  line_.send(bytes);
}

void Step::takeSignals() {
  while (const auto signal = signals_.next()) take(*signal);
}

void Step::take(const Signals::Caught& signal) {
  const int number = signal.number;
  if (number == SIGTSTP) {
    terminal_.putBack();
    ::kill(::getpid(), SIGSTOP);
  } else if (number == SIGWINCH || number == SIGCONT) {
    if (number == SIGCONT) settleTerminal();
    if (hasTerminal_) send(Terminal::window());
  } else if (number == SIGPIPE || number == SIGCHLD ||
             (!printer_ && (number == SIGUSR1 || number == SIGUSR2 || number == SIGURG))) {
    return;
  } else if (!printer_ || role_.onlyAttaches) {
    interruptedBy_ = number;
    throw Left{};
  } else if (!line_.isFromSupervisor(signal.sender)) {  // which signals the tasks itself
    Signals::ends(number) ? interrupt(number) : send(steps::Signal{number});
  }
}

void Step::interrupt(int number) {
  const auto now = std::chrono::steady_clock::now();
  const bool isRepeated =
      std::exchange(interruptedBy_, number) != 0 && now - interruptedAt_ < kSecondInterruptWithin;
  interruptedAt_ = now;
  // Frozen tasks cannot answer, and a shell would not.
  if (hasStopped_ || hasTerminal_ || state_ == steps::JobState::Paused) throw Left{};
  hasStopped_ = role_.stop && (isRepeated || (role_.ownsJob && (number == SIGTERM || number == SIGHUP)));
  if (hasStopped_) return role_.stop();
  send(steps::Signal{number});
  if (role_.stop && number == SIGINT && !options_.quiet)
    tell("the tasks have been interrupted; Ctrl-C again within 3s ends them");
}

void Step::passOnInput() {
  std::array<char, kLargestInput> buffer;
  const ssize_t size = ::read(inputFile_ ? inputFile_.get() : STDIN_FILENO, buffer.data(), buffer.size());
  if (size < 0 && (errno == EINTR || errno == EAGAIN)) return;
  // nohup, for one, leaves standard input unreadable on purpose.
  if (size < 0 && errno != EBADF && errno != EIO) checked(size, "cannot read the input");
  std::string bytes(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  if (role_.onlyAttaches && terminal_.isRaw() && bytes.find(kDetachKey) != bytes.npos) throw Left{};
  inputHasEnded_ = bytes.empty();
  mayRead_ = false;
  if (!inputHasEnded_ || !role_.onlyAttaches) send(steps::Input{std::move(bytes)});
}

void Step::hear(const steps::Message& message) {
  if (const auto* output = std::get_if<steps::Output>(&message)) return printer_->print(*output);
  if (std::holds_alternative<steps::InputTaken>(message)) mayRead_ = !inputHasEnded_;
  if (const auto* failure = std::get_if<steps::Failure>(&message)) throw std::runtime_error(failure->reason);
  if (const auto* started = std::get_if<steps::Started>(&message)) begin(*started);
  // The job's end may come in the same read as the step's, and has then not cut it short.
  if (const auto* news = std::get_if<steps::Notice>(&message); news && !isOver()) notice(*news);
  if (const auto* end = std::get_if<steps::TaskEnded>(&message)) ended(*end);
  if (const auto* cut = std::get_if<steps::Cut>(&message)) {
    cutWith_ = cut->code;
    tell("error: " + cut->reason);
  }
}

void Step::begin(const steps::Started& started) {
  const steps::Shape& shape = options_.request.shape;
  const steps::Binding& binding = options_.request.invocation.binding;
  const bool wantsMemory = shape.mebibytesPerNode > 0 || shape.mebibytesPerCpu > 0;
  if (wantsMemory && !options_.quiet && !contains(started.abilities, steps::kCountsMemory))
    tell("warning: this job's supervisor does not count a step's memory");
  const bool needsLatest =
      !options_.request.more.empty() ||
      shape.skippedNodes + options_.request.invocation.keepsCounts + options_.request.invocation.waitSeconds >
          0;
  if (needsLatest && !contains(started.abilities, steps::kJoinsComponents))
    throw std::runtime_error("this job started under an older agent, which lacks some of those options");
  if (!contains(started.abilities, steps::kShapesTasks)) {
    if (options_.needsShapedTasks())
      throw std::runtime_error("this job started under an older agent, which lacks some of those options");
    const bool wantsBinding = valueOr(binding.cpus.type, "none") != "none" || !binding.memory.type.empty() ||
                              !binding.gpus.type.empty() || shape.threadsPerCore > 0;
    const auto warnIf = [this](bool isWanted, const std::string& lack) {
      if (isWanted && !options_.quiet) tell("warning: this job's supervisor " + lack);
    };
    warnIf(wantsBinding, "does not bind tasks");
    warnIf(options_.isArbitrary || shape.planeSize > 0, "numbers tasks node by node");
    warnIf(options_.request.invocation.mpi == steps::Mpi::AskedFor, "starts MPI only through mpirun");
  }
  printer_.emplace(options_, started, [this] { takeSignals(); });
  nodeOfTask_ = started.nodeOfTask;
  tasksLeft_ = nodeOfTask_.size();
  mayRead_ = true;
  hasTerminal_ = started.hasTerminal != 0;
  if (!hasTerminal_) return;
  if (role_.onlyAttaches && ::isatty(STDIN_FILENO) != 0) {
    tell("Ctrl-] leaves the step running");
    send(Terminal::window());
  }
  signals_.catchAlso(SIGTSTP);
  settleTerminal();
}

// While the job cannot answer, keys such as Ctrl-C are for srun again.
void Step::settleTerminal() {
  hasTerminal_&& state_ != steps::JobState::Paused ? terminal_.makeRaw() : terminal_.putBack();
}

void Step::notice(const steps::Notice& notice) {
  if (notice.state != steps::JobState::AsBefore) state_ = notice.state;
  if (!options_.quiet || notice.state == steps::JobState::Ending || hasTerminal_) tell(notice.text);
  settleTerminal();
}

void Step::tell(const std::string& text) {
  const bool wasRaw = terminal_.isRaw();
  terminal_.putBack();
  if (wasRaw) std::ignore = ::write(STDERR_FILENO, "\n", 1);
  say(role_.program, text);
  if (wasRaw) settleTerminal();
}

void Step::ended(const steps::TaskEnded& end) {
  printer_->finish(end.task);
  --tasksLeft_;
  if (end.code == 0) return;
  // A shell's code is that of whatever was typed last, and says nothing.
  const bool isPlain = hasTerminal_ && end.remark.starts_with("exited");
  if (!isPlain && (!cutWith_ || end.signal == 0))
    tell("task " + std::to_string(end.task) + " on " + nodeOfTask_.at(static_cast<std::size_t>(end.task)) +
         ": " + end.remark);
  if (options_.killOnBadExit && highestCode_ == 0) send(steps::Signal{SIGKILL});
  highestCode_ = std::max(highestCode_, end.code);
}

}  // namespace giveway::agent::srun
