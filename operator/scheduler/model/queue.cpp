#include "operator/scheduler/model/queue.hpp"

#include <utility>

namespace giveway::scheduler {

LineKey lineKeyOf(const Task& task) {
  const Job& job = *task.job;
  const bool hasFirstTry = job.spec.opportunistic && !task.hasEverStarted();
  return {job.particular, job.group.get(), job.limit, job.shape.key(), job.spec.timeMin, hasFirstTry,
          job.mayRunAgain(), job.tier,
          // A dump and a job in pieces have their own nodes, and a wait for switches its own end.
          task.record.dump                                 ? task.id
          : job.spec.switches || !job.arrangements.empty() ? job.id
                                                           : JobId{},
          job.spec.licenses, job.spec.nice, job.spec.exclusiveUser};
}

std::vector<const Line*> Queue::linesAt(int priority) const {
  return linesAt(priority, [](const Holder* /*particular*/) { return true; });
}

std::vector<const Line*> Queue::linesAt(int priority,
                                        const std::function<bool(const Holder*)>& isWanted) const {
  std::vector<const Line*> found;
  for (const auto& [tier, shelf] : shelves_) {
    if (tier->spec.priority != priority) continue;
    for (const auto& [holder, lines] : shelf.byHolder) {
      if (!isWanted(holder)) continue;
      for (const auto& [key, line] : lines) {
        if (!line.empty()) found.push_back(&line);
      }
    }
  }
  return found;
}

std::vector<const Line*> Queue::awakeAt(int priority) const {
  std::vector<const Line*> found;
  for (const auto& [tier, shelf] : shelves_) {
    if (tier->spec.priority == priority) found.insert(found.end(), shelf.awake.begin(), shelf.awake.end());
  }
  return found;
}

const Task* Queue::oldestInLine(int priority) const {
  const Task* oldest = nullptr;
  for (const auto& [tier, shelf] : shelves_) {
    for (const auto& [nice, all] : shelf.byNice) {
      if (tier->spec.priority == priority && (oldest == nullptr || OlderFirst{}(&all.oldest(), oldest)))
        oldest = &all.oldest();
    }
  }
  return oldest;
}

void Queue::joinLine(Task& task) {
  Shelf& shelf = shelves_[&task.tier()];
  Line& line = shelf.byHolder[task.job->particular][lineKeyOf(task)];
  line.insert(task);
  wake(line);
  shelf.awake.insert(&line);
  shelf.byNice[task.job->spec.nice].insert(task);
  changeOwnQueue(task, [&](OwnQueue& own) { own.tasks.insert(&task); });
  task.line = &line;
  ++inLine_;
}

void Queue::leaveLine(Task& task) {
  if (task.line == nullptr) return;
  Shelf& shelf = shelves_.at(&task.tier());
  auto& line = const_cast<Line&>(*std::exchange(task.line, nullptr));  // the queue owns every line
  wake(line);
  line.erase(task);
  const auto all = shelf.byNice.find(task.job->spec.nice);
  all->second.erase(task);
  if (all->second.empty()) shelf.byNice.erase(all);
  changeOwnQueue(task, [&](OwnQueue& own) { own.tasks.erase(&task); });
  --inLine_;
  if (!line.empty()) return;
  shelf.awake.erase(&line);
  emptied_.push_back(lineKeyOf(task));
}

void Queue::dropEmptyLines() {
  for (const LineKey& key : std::exchange(emptied_, {})) {
    auto& byHolder = shelves_.at(std::get<const Tier*>(key)).byHolder;
    const auto lines = byHolder.find(std::get<const Holder*>(key));
    if (lines == byHolder.end()) continue;
    if (const auto line = lines->second.find(key); line != lines->second.end() && line->second.empty())
      lines->second.erase(line);
    if (lines->second.empty()) byHolder.erase(lines);
  }
}

void Queue::sendToSleep(const Line& line, const Want& want) {
  Shelf& shelf = shelves_.at(&line.oldest().tier());
  if (shelf.awake.erase(&line) == 0) return;
  const Bed bed{&shelf, shelf.asleep.try_emplace(want).first, line.oldest().job->limit};
  bed.want->second.emplace(bed.limit, &line);
  beds_.emplace(&line, bed);
}

void Queue::wake(const Line& line) {
  const auto found = beds_.extract(&line);
  if (!found) return;
  const Bed& bed = found.mapped();
  bed.want->second.erase({bed.limit, &line});
  if (bed.want->second.empty()) bed.shelf->asleep.erase(bed.want);
  bed.shelf->awake.insert(&line);
}

void Queue::wakeAll() {
  while (!beds_.empty()) wake(*beds_.begin()->first);
}

void Queue::addPlanned(const Task& task) {
  planned_.push_back(&task);
  changeOwnQueue(task, [&](OwnQueue& own) { own.tasks.insert(&task); });
}

void Queue::removePlanned(const Task& task) {
  if (std::erase(planned_, &task) > 0) changeOwnQueue(task, [&](OwnQueue& own) { own.tasks.erase(&task); });
}

void Queue::noteStart(const Task& task, Time time) {
  changeOwnQueue(task, [&](OwnQueue& own) {
    if (own.tasks.empty() || !OlderFirst{}(*own.tasks.begin(), &task))
      own.lastStart = std::max(own.lastStart, time);
  });
}

Time Queue::firstSince(const Task& task) const {
  const auto own = ownQueues_.find(ownKeyOf(task));
  const bool isFirst = own != ownQueues_.end() && own->second.first && *own->second.tasks.begin() == &task;
  return isFirst ? std::get<Time>(*own->second.first) : kNever;
}

std::vector<const Task*> Queue::firstSinceBefore(Time time) const {
  std::vector<const Task*> tasks;
  for (const auto& [since, id, task] : firsts_) {
    if (since > time) break;
    tasks.push_back(task);
  }
  return tasks;
}

void Queue::changeOwnQueue(const Task& task, const std::function<void(OwnQueue&)>& change) {
  OwnQueue& own = ownQueues_[ownKeyOf(task)];
  if (own.first) firsts_.erase(*std::exchange(own.first, std::nullopt));
  change(own);
  if (own.tasks.empty()) return;
  const Task* first = *own.tasks.begin();
  const Time since = std::max({first->submitted, first->record.since.value_or(Time{}), own.lastStart});
  firsts_.insert(own.first.emplace(since, first->id, first));
}

}  // namespace giveway::scheduler
