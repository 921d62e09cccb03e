// What srun and the supervisors of a run say to each other. It is binary, because arguments, variables and
// output may hold any bytes. A supervisor outlives upgrades and the srun in its job does not, so members are
// only ever added at the end.
#pragma once

#include <string>
#include <tuple>
#include <variant>
#include <vector>

namespace giveway::agent::steps {

inline constexpr const char* kSocketVariable = "GIVEWAY_STEP_SOCKET";
inline constexpr const char* kSocketName = "steps";
inline constexpr std::size_t kMaxMessageBytes = 4 << 20;
inline constexpr std::size_t kChunkBytes = 64 << 10;
inline constexpr std::size_t kMostQueuedBytes = 256 << 10;  // beyond this, a sender stops reading

// The first four bytes of a message. A number never changes its meaning.
enum class Kind {
  Request = 1,
  Started = 2,
  StartTasks = 3,
  Input = 4,
  InputTaken = 5,
  Signal = 6,
  Output = 7,
  TaskEnded = 8,
  Failure = 9,
  RunEnding = 10,
};

// What a supervisor can do beyond starting tasks.
inline constexpr const char* kCountsMemory = "CountsMemory";

// What srun was asked for. Zero means that it was not told.
struct Shape {
  int tasks = 0;
  int nodes = 0;
  int tasksPerNode = 0;
  int cpusPerTask = 0;
  int gpus = 0;
  int gpusPerNode = 0;
  int gpusPerTask = 0;
  int overlap = 0;  // it shares CPUs with other steps
  std::string included;
  std::string excluded;
  int mebibytesPerNode = 0;
  int mebibytesPerCpu = 0;
  auto members() {
    return std::tie(tasks, nodes, tasksPerNode, cpusPerTask, gpus, gpusPerNode, gpusPerTask, overlap,
                    included, excluded, mebibytesPerNode, mebibytesPerCpu);
  }
};

struct Limits {
  int umask = 022;
  std::vector<std::string> soft;  // by RLIMIT_ number; in decimal, because they have 64 bits
  auto members() { return std::tie(umask, soft); }
};

struct Invocation {
  std::vector<std::string> command;
  std::vector<std::string> environment;  // NAME=value
  std::string folder;
  Limits limits;
  auto members() { return std::tie(command, environment, folder, limits); }
};

// From srun to the supervisor of its node, which coordinates the step.
struct Request {
  static constexpr Kind kKind = Kind::Request;
  Shape shape;
  Invocation invocation;
  auto members() { return std::tie(shape, invocation); }
};

struct Started {
  static constexpr Kind kKind = Kind::Started;
  int step = 0;
  std::vector<std::string> nodeOfTask;
  std::vector<std::string> abilities;  // of the supervisor
  auto members() { return std::tie(step, nodeOfTask, abilities); }
};

// From the coordinator to the supervisor of each of the step's nodes.
struct StartTasks {
  static constexpr Kind kKind = Kind::StartTasks;
  std::string run;
  Invocation invocation;
  int nodeInStep = 0;
  int firstTask = 0;
  int tasks = 0;
  std::vector<int> gpuSlots;  // positions among the run's GPUs on that node; none means all
  int gpusPerTask = 0;
  auto members() { return std::tie(run, invocation, nodeInStep, firstTask, tasks, gpuSlots, gpusPerTask); }
};

// Standard input for every task. srun sends more only after InputTaken, so input never holds up a signal.
struct Input {
  static constexpr Kind kKind = Kind::Input;
  std::string bytes;  // empty at the end of the input
  auto members() { return std::tie(bytes); }
};

struct InputTaken {
  static constexpr Kind kKind = Kind::InputTaken;
  static auto members() { return std::tie(); }
};

struct Signal {
  static constexpr Kind kKind = Kind::Signal;
  int number = 0;
  auto members() { return std::tie(number); }
};

struct Output {
  static constexpr Kind kKind = Kind::Output;
  int task = 0;
  int stream = 1;
  std::string bytes;
  auto members() { return std::tie(task, stream, bytes); }
};

struct TaskEnded {
  static constexpr Kind kKind = Kind::TaskEnded;
  int task = 0;
  int code = 0;
  std::string remark;
  int signal = 0;
  int cpuSeconds = 0;
  int cpuMillis = 0;  // beyond those
  int peakKibibytes = 0;
  auto members() { return std::tie(task, code, remark, signal, cpuSeconds, cpuMillis, peakKibibytes); }
};

// The step cannot start or go on.
struct Failure {
  static constexpr Kind kKind = Kind::Failure;
  std::string reason;
  auto members() { return std::tie(reason); }
};

// The sender's part of the run is being stopped.
struct RunEnding {
  static constexpr Kind kKind = Kind::RunEnding;
  int ending = 0;
  std::string message;
  auto members() { return std::tie(ending, message); }
};

using Message = std::variant<std::monostate, Request, Started, StartTasks, Input, InputTaken, Signal, Output,
                             TaskEnded, Failure, RunEnding>;

std::string pack(Message message);
Message unpack(const std::string& bytes);  // std::monostate if it is unknown or malformed

}  // namespace giveway::agent::steps
