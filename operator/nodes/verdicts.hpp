// What the reports on a run's parts mean for its task.
#pragma once

#include <string>
#include <vector>

#include "api/protocol.hpp"
#include "operator/scheduler/scheduler.hpp"

namespace giveway::controller {

enum class Contact { Connected, Silent, PastLease };

struct PartView {
  std::string node;
  const api::RunState* state = nullptr;  // as last reported
  Contact contact = Contact::Connected;
  bool deleted = false;  // its ComputeNode
  bool blamed = false;   // for a launch that failed
};

// Tells the core what follows from the parts, and returns whether it gave up on any for its silence.
bool judge(scheduler::Scheduler& core, scheduler::TaskKey task, bool isScript,
           const std::vector<PartView>& parts);

}  // namespace giveway::controller
