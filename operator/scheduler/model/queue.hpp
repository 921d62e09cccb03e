// The waiting tasks. Each stands in a line, or has a plan.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "operator/scheduler/model/job.hpp"
#include "operator/scheduler/model/line.hpp"

namespace giveway::scheduler {

using LineKey = std::tuple<const Holder*, const NodeGroup*, Duration, decltype(Shape{}.key()),
                           std::optional<Duration>, bool, bool, const Tier*, JobId, NamedAmounts, int, bool>;
LineKey lineKeyOf(const Task& task);

// What a sleeping line waits for: so many nodes with room for a slot, for at least its time limit or
// `timeMin`.
struct Want {
  Resources slot;
  const NodeGroup* group = nullptr;
  int nodes = 1;
  bool hasFirstTry = false;
  std::optional<Duration> timeMin;
  int nice = 0;

  auto key() const {
    return std::tie(slot.cpus, slot.memory, slot.gpus, slot.extra, group, nodes, hasFirstTry, timeMin, nice);
  }
  bool operator<(const Want& other) const { return key() < other.key(); }
};

// A line that has been turned away for lack of room sleeps, and is passed over until a node has what it
// wants. One that gains or loses a task wakes.
class Queue {
 public:
  using ByLimit = std::set<std::pair<Duration, const Line*>>;
  // The lines of one tier. Some may be empty.
  struct Shelf {
    std::map<const Holder*, std::map<LineKey, Line>> byHolder;  // by Terms::particular
    std::map<int, Line> byNice;                                 // every task in a line is in one of these too
    std::set<const Line*> awake;
    std::map<Want, ByLimit> asleep;
  };

  const std::map<const Tier*, Shelf>& shelves() const { return shelves_; }
  std::vector<const Line*> linesAt(int priority) const;  // none is empty, here and in the next two
  std::vector<const Line*> linesAt(int priority, const std::function<bool(const Holder*)>& isWanted) const;
  std::vector<const Line*> awakeAt(int priority) const;
  const Task* oldestInLine(int priority) const;
  const std::vector<const Task*>& planned() const { return planned_; }  // by when they got a plan
  std::size_t size() const { return inLine_ + planned_.size(); }

  // A task ages only while it is its member's oldest in its tier, so a backlog gains nothing from its depth.
  // Those with GPUs or licences age apart, because a limit on these must hold back no other.
  Time firstSince(const Task& task) const;  // kNever if it is not
  std::vector<const Task*> firstSinceBefore(Time time) const;
  Time nextOverdueTurn(int priority) const {
    return overdueTurns_.contains(priority) ? overdueTurns_.at(priority) : Time{};
  }

  void deferOverdue(int priority, Time until) { overdueTurns_[priority] = until; }
  void joinLine(Task& task);
  void leaveLine(Task& task);
  void addPlanned(const Task& task);
  void removePlanned(const Task& task);
  void noteStart(const Task& task, Time time);  // before it leaves its line or its plan
  void dropEmptyLines();                        // until this is called, pointers to lines stay valid
  void sendToSleep(const Line& line, const Want& want);
  void wake(const Line& line);
  void wakeAll();

 private:
  struct OwnQueue {
    TaskSet tasks;
    Time lastStart{};  // of its oldest
    std::optional<std::tuple<Time, JobId, const Task*>> first;
  };

  using OwnKey = std::tuple<const Holder*, const Tier*, bool, std::vector<const Holder*>>;
  static OwnKey ownKeyOf(const Task& task) {
    return {task.job->member, &task.tier(), task.job->spec.resources.gpus > 0, task.job->licenses};
  }
  void changeOwnQueue(const Task& task, const std::function<void(OwnQueue&)>& change);

  std::map<OwnKey, OwnQueue> ownQueues_;
  std::map<int, Time> overdueTurns_;  // by priority
  std::set<std::tuple<Time, JobId, const Task*>> firsts_;
  std::map<const Tier*, Shelf> shelves_;
  struct Bed {
    Shelf* shelf;
    std::map<Want, ByLimit>::iterator want;
    Duration limit;
  };
  std::unordered_map<const Line*, Bed> beds_;
  std::vector<LineKey> emptied_;
  std::size_t inLine_ = 0;
  std::vector<const Task*> planned_;
};

}  // namespace giveway::scheduler
