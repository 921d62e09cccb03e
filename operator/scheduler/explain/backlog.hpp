// Work that is ahead in the queue, but too much to pencil in task by task: the rest of an array, and tasks
// far back in line. It is reckoned in bulk, as the time for which it fills its nodes or its account's limit.
#pragma once

#include <map>

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

class Backlog {
 public:
  explicit Backlog(const Model& model) : model_(model) {}

  void add(const Task& task);             // in line
  void addRestOfArray(const Task& task);  // if this is the last of its array to be queued
  Duration delayFor(const Job& job) const;

 private:
  void add(const Job& job, int tasks);
  bool cannotAvoid(const Job& job, const NodeGroup& group) const;

  const Model& model_;
  std::map<const NodeGroup*, double> groupSeconds_;
  std::map<const Holder*, double> limitSeconds_;
};

}  // namespace giveway::scheduler
