#include "agent/srun/printer.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <set>

#include "agent/system/file_pattern.hpp"
#include "agent/system/output_file.hpp"

namespace giveway::agent::srun {
namespace {

bool isOwnStream(const Path& name) {
  std::error_code other;
  return std::filesystem::equivalent(name, "/proc/self/fd/1", other) ||
         std::filesystem::equivalent(name, "/proc/self/fd/2", other);
}

// Empties the file, unless the job, another step or another task of the array writes there too.
void startAfresh(Descriptor& file, const Path& name, const std::string& pattern) {
  const auto empty = [&] {
    if (isOwnStream(name) || (::flock(file.get(), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)) return;
    const auto restarts =
        static_cast<int>(wholeNumber(environmentVariable("SLURM_RESTART_COUNT")).value_or(0));
    if (restarts == 0) removeNumbered(std::filesystem::canonical(name), "attempt", 1);
    if (restarts > 0 && !std::filesystem::exists(fileOfAttempt(name, restarts))) {
      keepAsAttempt(name, restarts);
      file = openToAppend(name);
    }
    checked(::ftruncate(file.get(), 0), "cannot empty " + name.string());
  };
  const std::string task = environmentVariable("SLURM_ARRAY_TASK_ID");
  if (task.empty() || !tasksMayShare(pattern)) return empty();
  ifFirstInArray(name,
                 valueOr(environmentVariable("GIVEWAY_JOB_UID"), environmentVariable("SLURM_ARRAY_JOB_ID")),
                 task, empty);
}

}  // namespace

Printer::Printer(const Settings& options, const steps::Started& step)
    : labelWidth_(options.label ? std::to_string(step.nodeOfTask.size() - 1).size() : 0),
      truncates_(options.truncates),
      waitsForLines_(!options.unbuffered && step.nodeOfTask.size() > 1) {
  for (int task = 0; task < std::ssize(step.nodeOfTask); ++task) {
    const int output = destinationOf(options.output, step, task, STDOUT_FILENO);
    streams_[{task, STDOUT_FILENO}] = {output};
    streams_[{task, STDERR_FILENO}] = {
        destinationOf(options.error, step, task, options.output.empty() ? STDERR_FILENO : output)};
  }
}

int Printer::destinationOf(const std::string& pattern, const steps::Started& step, int task, int otherwise) {
  if (pattern.empty()) return otherwise;
  const std::string job = environmentVariable("SLURM_JOB_ID");
  // A step's tasks are numbered node by node.
  const std::set<std::string> nodesSoFar(step.nodeOfTask.begin(), step.nodeOfTask.begin() + task + 1);
  const Path name =
      expandPattern(pattern == "none" ? "/dev/null" : pattern,
                    {{'j', job},
                     {'J', job + "." + std::to_string(step.step)},
                     {'s', std::to_string(step.step)},
                     {'t', std::to_string(task)},
                     {'N', step.nodeOfTask.at(static_cast<std::size_t>(task))},
                     {'n', std::to_string(nodesSoFar.size() - 1)},
                     {'x', environmentVariable("SLURM_JOB_NAME")},
                     {'u', environmentVariable("SLURM_JOB_USER")},
                     {'A', valueOr(environmentVariable("SLURM_ARRAY_JOB_ID"), job)},
                     {'a', valueOr(environmentVariable("SLURM_ARRAY_TASK_ID"), kNoArrayIndex)}});
  Descriptor& file = files_[name];
  if (file) return file.get();
  file = openToAppend(name);
  if (truncates_ && !isSpecial(name)) startAfresh(file, name, pattern);
  ::flock(file.get(), LOCK_SH);  // tells later steps that this one writes here
  return file.get();
}

void Printer::print(const steps::Output& output) {
  Stream& stream = streams_.at({output.task, output.stream});
  stream.unfinished += output.bytes;
  const bool waits = waitsForLines_ && stream.unfinished.size() < 2 * steps::kChunkBytes;
  flush(output.task, stream, waits ? stream.unfinished.rfind('\n') + 1 : stream.unfinished.size());
}

void Printer::finish(int task) {
  for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
    Stream& stream = streams_.at({task, number});
    flush(task, stream, stream.unfinished.size());
  }
}

void Printer::flush(int task, Stream& stream, std::size_t size) const {
  std::string text = stream.unfinished.substr(0, size);
  stream.unfinished.erase(0, size);
  if (labelWidth_ > 0) {
    const std::string number = std::to_string(task);
    const std::string label = std::string(labelWidth_ - number.size(), ' ') + number + ": ";
    for (const char letter : std::exchange(text, {})) {
      if (std::exchange(stream.atLineStart, letter == '\n')) text += label;
      text += letter;
    }
  }
  writeAll(stream.destination, text);
}

}  // namespace giveway::agent::srun
