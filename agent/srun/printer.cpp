#include "agent/srun/printer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "agent/system/file_pattern.hpp"

namespace giveway::agent::srun {

Printer::Printer(const Options& options, const steps::Started& step)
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
  const std::string job = variable("SLURM_JOB_ID");
  const Path name = expandPattern(pattern == "none" ? "/dev/null" : pattern,
                                  {{'j', job},
                                   {'J', job + "." + std::to_string(step.step)},
                                   {'s', std::to_string(step.step)},
                                   {'t', std::to_string(task)},
                                   {'N', step.nodeOfTask.at(static_cast<std::size_t>(task))},
                                   {'x', variable("SLURM_JOB_NAME")},
                                   {'u', variable("SLURM_JOB_USER")},
                                   {'A', variable("SLURM_ARRAY_JOB_ID", job)},
                                   {'a', variable("SLURM_ARRAY_TASK_ID", kNoArrayIndex)}});
  Descriptor& file = files_[name];
  if (file) return file.get();
  if (name.has_parent_path()) std::filesystem::create_directories(name.parent_path());
  file = openFile(name, O_WRONLY | O_CREAT | O_APPEND | (truncates_ ? O_TRUNC : 0), 0666);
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
