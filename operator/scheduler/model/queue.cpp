#include "operator/scheduler/model/queue.hpp"

#include <utility>

namespace giveway::scheduler {

LineKey lineKeyOf(const Task& task) {
  const Job& job = *task.job;
  const bool hasFirstTry = job.spec.opportunistic && !task.hasEverStarted();
  return {job.account,
          job.group.get(),
          job.limit,
          job.shape.key(),
          job.spec.timeMin,
          hasFirstTry,
          job.mayRunAgain(),
          job.tier,
          task.record.dump ? task.id : JobId{}};  // a dump has its own nodes and its own time left
}

std::vector<const Line*> Queue::linesAt(int priority) const {
  std::vector<const Line*> found;
  for (const auto& [tier, lines] : lines_) {
    if (tier->spec.priority != priority) continue;
    for (const auto& [key, line] : lines) {
      if (!line.empty()) found.push_back(&line);
    }
  }
  return found;
}

void Queue::joinLine(Task& task) {
  Line& line = lines_[&task.tier()][lineKeyOf(task)];
  line.insert(&task);
  task.line = &line;
  ++inLine_;
}

void Queue::leaveLine(Task& task) {
  if (std::exchange(task.line, nullptr) == nullptr) return;
  LineKey key = lineKeyOf(task);
  Line& line = lines_.at(&task.tier()).at(key);
  line.erase(&task);
  if (line.empty()) emptied_.push_back(std::move(key));
  --inLine_;
}

void Queue::dropEmptyLines() {
  for (const LineKey& key : std::exchange(emptied_, {})) {
    auto& lines = lines_.at(std::get<const Tier*>(key));
    if (const auto line = lines.find(key); line != lines.end() && line->second.empty()) lines.erase(line);
  }
}

}  // namespace giveway::scheduler
