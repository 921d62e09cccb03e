#include "agent/steps/coordinator.hpp"

#include <utility>

#include "api/hostlist.hpp"

namespace giveway::agent::steps {

namespace {

constexpr std::size_t kLongestStepName = 64;

// srun's --job-name shows as another name than the job's in the tasks' variables.
std::string stepNameOf(const Invocation& invocation, const api::RunSpec& run) {
  constexpr std::string_view kVariable = "SLURM_JOB_NAME=";
  std::string name;
  for (const std::string& variable : invocation.environment) {
    if (variable.starts_with(kVariable)) name = variable.substr(kVariable.size());
  }
  if (!name.empty() && name != run.spec.displayName && name != run.job.name) return name;
  const std::string& program = invocation.command.front();
  return program.substr(program.rfind('/') + 1);
}

Time wallClock() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

}  // namespace

Coordinator::Coordinator(const Surroundings& around, std::unique_ptr<net::Channel> srun, net::Callback onDone)
    : around_(around), srun_(std::move(srun)) {
  const auto onClose = [this, onDone = std::move(onDone)](const std::string& /*reason*/) {
    release();
    onDone();
  };
  const auto onDrained = [this] {
    for (Node& node : nodes_) node.channel->pauseReading(false);
  };
  srun_->start({[this](const std::string& bytes) { hearFromSrun(bytes); }, onClose, onDrained},
               kMaxMessageBytes);
}

void Coordinator::hearFromSrun(const std::string& bytes) {
  if (failed_) return;
  Message message = unpack(bytes);
  if (auto* request = std::get_if<Request>(&message);
      request != nullptr && !std::exchange(requested_, true)) {
    if (request->invocation.command.empty()) return fail("srun named no program");
    request_ = std::move(*request);
    try {
      waiting_ = around_.allocation.resolve(request_.shape);
    } catch (const InputError& error) {
      return fail(error.what());
    }
    return around_.onChange();
  }
  const bool isInput = std::holds_alternative<Input>(message);
  if (!isInput && !std::holds_alternative<Signal>(message)) return fail("srun sent something unknown");
  for (Node& node : nodes_) {
    if (node.tasksLeft == 0) continue;
    // A job must not be able to fill the supervisor's memory by sending faster than its tasks read.
    if ((isInput && std::exchange(node.owesInputTaken, true)) ||
        node.channel->queuedBytes() > 2 * kMaxMessageBytes)
      return fail("srun sent more than was taken");
    node.channel->send(bytes);
  }
}

bool Coordinator::tryToStart(int step) {
  const std::optional<Layout> layout = waiting_ ? around_.allocation.take(*waiting_) : std::nullopt;
  if (!layout) return false;
  waiting_.reset();
  layout_ = *layout;
  describeStep(step);
  Started started{.step = step, .abilities = {kCountsMemory}};
  nodes_.reserve(layout_.size());
  try {
    for (const Share& share : layout_) {
      const std::string& name = around_.run.parts.at(static_cast<std::size_t>(share.rank)).node;
      Node& node = nodes_.emplace_back(Node{around_.connect(share.rank), share.rank, share.tasks});
      const auto onClose = [this, &node, name](const std::string& reason) {
        if (node.tasksLeft == 0) return;
        fail("its tasks on " + name +
             " are lost: " + (around_.runIsEnding ? "the job is being stopped" : reason));
      };
      node.channel->start({[this, &node](const std::string& bytes) { hearFromNode(node, bytes); }, onClose},
                          kMaxMessageBytes);
      node.channel->send(
          pack(StartTasks{around_.key.text(), request_.invocation, static_cast<int>(nodes_.size()) - 1,
                          static_cast<int>(started.nodeOfTask.size()), share.tasks, share.gpuSlots,
                          request_.shape.gpusPerTask}));
      started.nodeOfTask.insert(started.nodeOfTask.end(), static_cast<std::size_t>(share.tasks), name);
    }
  } catch (const std::runtime_error& error) {
    fail(error.what());
  }
  request_ = {};  // it may be large
  srun_->send(pack(started));
  return true;
}

void Coordinator::signalOtherNodes(int number) {
  for (const Node& node : nodes_) {
    if (node.rank != around_.run.rank) node.channel->send(pack(Signal{number}));
  }
}

void Coordinator::describeStep(int step) {
  std::vector<std::string> names;
  std::vector<int> counts;
  int tasks = 0;
  for (const Share& share : layout_) {
    names.push_back(around_.run.parts.at(static_cast<std::size_t>(share.rank)).node);
    counts.push_back(share.tasks);
    tasks += share.tasks;
  }
  record_ = {.number = step,
             .rank = around_.run.rank,
             .restores = around_.key.restores,
             .name = stepNameOf(request_.invocation, around_.run).substr(0, kLongestStepName),
             .start = wallClock(),
             .nodes = api::compressHostlist(names),
             .tasks = tasks};
  for (const Share& share : layout_) {
    record_->cpus += share.cpus;
    record_->memory.count += share.memory;
    record_->gpus += std::ssize(share.gpuSlots);
  }
  around_.onStep(*record_);

  const auto set = [&](std::initializer_list<const char*> variables, const std::string& value) {
    for (const char* name : variables) request_.invocation.environment.push_back(name + ("=" + value));
  };
  set({"SLURM_STEP_ID", "SLURM_STEPID"}, std::to_string(step));
  set({"SLURM_STEP_NODELIST"}, api::compressHostlist(names));
  set({"SLURM_STEP_NUM_NODES", "SLURM_NNODES"}, std::to_string(names.size()));
  set({"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS", "SLURM_NPROCS"}, std::to_string(tasks));
  set({"SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"}, api::compressCounts(counts));
  if (request_.shape.cpusPerTask > 0)
    set({"SLURM_CPUS_PER_TASK"}, std::to_string(request_.shape.cpusPerTask));
}

void Coordinator::hearFromNode(Node& node, const std::string& bytes) {
  const Message message = unpack(bytes);
  if (std::holds_alternative<InputTaken>(message)) return acknowledgeInput(node);
  if (const auto* ending = std::get_if<RunEnding>(&message)) return around_.onRunEnding(*ending);
  if (const auto* failure = std::get_if<Failure>(&message)) return fail(failure->reason);
  srun_->send(bytes);
  if (srun_->queuedBytes() > kMostQueuedBytes) node.channel->pauseReading(true);
  const auto* ended = std::get_if<TaskEnded>(&message);
  if (ended == nullptr) return;
  record_->exitCode = std::max(record_->exitCode, ended->code);
  record_->wasCut = record_->wasCut || ended->signal != 0;
  record_->cpuSeconds += ended->cpuSeconds + ended->cpuMillis / 1000.0;
  record_->peakMemory = std::max(record_->peakMemory, Bytes{std::int64_t{ended->peakKibibytes} * 1024});
  if (--node.tasksLeft > 0) return;
  acknowledgeInput(node);
  if (std::ranges::all_of(nodes_, [](const Node& other) { return other.tasksLeft == 0; })) release();
}

void Coordinator::acknowledgeInput(Node& node) {
  if (std::exchange(node.owesInputTaken, false) && std::ranges::none_of(nodes_, &Node::owesInputTaken))
    srun_->send(pack(InputTaken{}));
}

void Coordinator::fail(const std::string& reason) {
  failed_ = true;
  srun_->send(pack(Failure{reason}));
  srun_->closeWhenDrained();
  release();
}

// Closing a node's channel kills what is left of the step there.
void Coordinator::release() {
  if (std::optional<api::Step> record = std::exchange(record_, std::nullopt)) {
    record->end = wallClock();
    record->wasCut = record->wasCut || std::ranges::any_of(nodes_, &Node::tasksLeft);
    around_.onStep(*record);
  }
  waiting_.reset();
  nodes_.clear();
  around_.allocation.giveBack(std::exchange(layout_, {}));
  around_.onChange();
}

}  // namespace giveway::agent::steps
