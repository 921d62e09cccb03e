// What is asked of single tasks of an array, and bringing back what has ended.
#pragma once

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

// Works out which tasks may not start, and ends those whose counterparts have failed. Throws InputError.
void holdBackTasks(Model& model, const Job& job);

struct Restarts {
  bool all = false;
  std::set<int> ordinals;

  bool has(int ordinal) const { return all || ordinals.contains(ordinal); }
};

bool hasRestartRequest(const Job& job);
// Notes the requests as acted on, and puts what has ended back in the queue. Returns those for what has not.
Restarts takeRestarts(Model& model, const Job& job);

}  // namespace giveway::scheduler
