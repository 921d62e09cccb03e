#include "agent/steps/task_host.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <climits>
#include <csignal>

namespace giveway::agent::steps {
namespace {

Program programOf(const Invocation& invocation) {
  Program program{.command = invocation.command, .folder = invocation.folder};
  for (const std::string& variable : invocation.environment) {
    const std::size_t equals = variable.find('=');
    if (equals != variable.npos)
      program.environment[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  return program;
}

std::vector<int> gpusOfTask(const std::vector<int>& ofRun, const StartTasks& order, int localId) {
  if (order.gpuSlots.empty()) return ofRun;
  std::vector<int> gpus;
  for (int position = 0; const int slot : order.gpuSlots) {
    if (order.gpusPerTask == 0 || position++ / order.gpusPerTask == localId)
      gpus.push_back(ofRun.at(static_cast<std::size_t>(slot)));
  }
  return gpus;
}

}  // namespace

TaskHost::TaskHost(net::EventLoop& loop, Workload& workload, std::unique_ptr<net::Channel> channel,
                   net::Callback onDone)
    : loop_(loop), workload_(workload), channel_(std::move(channel)) {
  channel_->start({.onMessage = [this](const std::string& bytes) { hear(bytes); },
                   .onClose = [onDone = std::move(onDone)](const std::string& /*reason*/) { onDone(); },
                   .onDrained = [this] { watchOutput(true); }},
                  2 * kMaxMessageBytes);
}

TaskHost::~TaskHost() {
  for (const Task& task : tasks_)
    runIsEnding_ ? workload_.disown(task.process) : workload_.abandon(task.process);
}

void TaskHost::signal(int number) {
  for (const Task& task : tasks_) ::killpg(task.process, number);
}

// From here on the supervisor ends the tasks, so that they have their grace period even if srun is gone.
void TaskHost::announce(const RunEnding& ending) {
  runIsEnding_ = true;
  channel_->send(pack(ending));
}

void TaskHost::hear(const std::string& bytes) {
  Message message = unpack(bytes);
  if (const auto* order = std::get_if<StartTasks>(&message);
      order != nullptr && !std::exchange(started_, true)) {
    try {
      start(*order);
    } catch (const std::exception& error) {
      channel_->send(pack(Failure{"on " + workload_.launch().spec.part().node + ", " + error.what()}));
    }
  } else if (const auto* request = std::get_if<Signal>(&message)) {
    signal(request->number);
  } else if (auto* input = std::get_if<Input>(&message)) {
    input_ = std::move(input->bytes);
    for (Task& task : tasks_) task.inputWritten = 0;
    feed();
  }
}

void TaskHost::start(const StartTasks& order) {
  if (order.run != workload_.launch().key.text())
    throw std::runtime_error("this port belongs to another job");
  const Program program = programOf(order.invocation);
  for (int localId = 0; localId < order.tasks; ++localId) startTask(order, program, localId);
  watchOutput(true);
}

void TaskHost::startTask(const StartTasks& order, Program program, int localId) {
  const int number = order.firstTask + localId;
  describeNode(program.environment, workload_.launch(), gpusOfTask(workload_.launch().gpus, order, localId));
  program.environment["SLURM_NODEID"] = std::to_string(order.nodeInStep);
  program.environment["SLURM_PROCID"] = std::to_string(number);
  program.environment["SLURM_LOCALID"] = std::to_string(localId);
  Pipe input = makePipe();
  Pipe output = makePipe();
  Pipe errors = makePipe();
  for (const Pipe* pipe : {&input, &output, &errors}) workload_.giveToUser(*pipe);
  const pid_t process = workload_.startTask(
      program, order.invocation.limits, {input.reading.get(), output.writing.get(), errors.writing.get()},
      [this, number](const Exit& exit) { ended(*std::ranges::find(tasks_, number, &Task::number), exit); });
  Task& task = tasks_.emplace_back();
  task.number = number;
  task.process = process;
  task.streams[STDIN_FILENO].pipe = std::move(input.writing);
  task.streams[STDOUT_FILENO].pipe = std::move(output.reading);
  task.streams[STDERR_FILENO].pipe = std::move(errors.reading);
  for (const Stream& stream : task.streams) setNonBlocking(stream.pipe);
}

void TaskHost::ended(Task& task, const Exit& exit) {
  // Forward only the output that is in the pipes now: a process that the task left behind could write for
  // ever.
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    int waiting = 0;
    ::ioctl(task.streams.at(stream).pipe.get(), FIONREAD, &waiting);
    for (int read = 1; waiting > 0 && read > 0; waiting -= read)
      read = static_cast<int>(forward(task, stream));
  }
  const std::string remark = !exit.failure.empty() ? exit.failure : exit.code != 0 ? exit.describe() : "";
  channel_->send(pack(
      TaskEnded{task.number, exit.code, remark, exit.signal, static_cast<int>(exit.cpuTime.count() / 1000),
                static_cast<int>(exit.cpuTime.count() % 1000),
                static_cast<int>(std::min<std::int64_t>(exit.peakMemory.count / 1024, INT_MAX))}));
  tasks_.remove_if([&task](const Task& other) { return &other == &task; });
  if (!input_.empty()) feed();
}

void TaskHost::watchOutput(bool wanted) {
  for (Task& task : tasks_) {
    for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
      Stream& stream = task.streams.at(number);
      if (!wanted) stream.watch.reset();
      if (!wanted || !stream.pipe || stream.watch) continue;
      stream.watch.emplace(loop_, stream.pipe.get(), net::Readiness::Readable, [this, &task, number] {
        forward(task, number);
        if (channel_->queuedBytes() > kMostQueuedBytes) watchOutput(false);
      });
    }
  }
}

std::size_t TaskHost::forward(Task& task, int stream) {
  Stream& source = task.streams.at(static_cast<std::size_t>(stream));
  std::string bytes(kChunkBytes, '\0');
  const ssize_t size = ::read(source.pipe.get(), bytes.data(), bytes.size());
  if (size == 0) {
    source.watch.reset();
    source.pipe = {};
  }
  if (size <= 0) return 0;
  bytes.resize(static_cast<std::size_t>(size));
  channel_->send(pack(Output{task.number, stream, std::move(bytes)}));
  return static_cast<std::size_t>(size);
}

void TaskHost::feed() {
  bool taken = true;
  for (Task& task : tasks_) {
    Stream& stream = task.streams[STDIN_FILENO];
    stream.watch.reset();
    if (input_.empty()) stream.pipe = {};
    if (!stream.pipe || task.inputWritten == input_.size()) continue;
    const ssize_t size =
        ::write(stream.pipe.get(), &input_[task.inputWritten], input_.size() - task.inputWritten);
    if (size < 0 && errno != EAGAIN) stream.pipe = {};
    if (size > 0) task.inputWritten += static_cast<std::size_t>(size);
    if (!stream.pipe || task.inputWritten == input_.size()) continue;
    taken = false;
    stream.watch.emplace(loop_, stream.pipe.get(), net::Readiness::Writable, [this] { feed(); });
  }
  if (!taken) return;
  input_.clear();
  channel_->send(pack(InputTaken{}));
}

}  // namespace giveway::agent::steps
