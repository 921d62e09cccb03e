// The order of the queue within one priority.
#pragma once

#include <tuple>

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

// Lower comes first: fair share and age together, then age alone.
using QueueRank = std::tuple<double, Time, JobId>;

inline QueueRank queueRank(const Model& model, const Task& task) {
  // A half-life of waiting outweighs any difference in fair share, so that nobody waits for ever.
  const double age = seconds(model.now() - task.submitted) / seconds(model.settings().halfLife);
  return {-(model.accounts().fairShare(task.account()) + age), task.submitted, task.id};
}

}  // namespace giveway::scheduler
