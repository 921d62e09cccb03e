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
  bool blamed = false;   // its launch failed, and the node is held at fault
};

struct Judgement {
  bool gaveUp = false;                  // on a part on a silent or deleted node
  std::optional<api::TaskRecord> last;  // if the run is over
};

// Tells the core what the parts' states mean.
Judgement judge(scheduler::Scheduler& core, scheduler::TaskKey task, const api::RunKey& run, bool isScript,
                const std::vector<PartView>& parts);

// For the history: what one node's result says, where no operator has judged the run.
void closeByResult(api::Attempt& attempt, const api::ReportedRun& result, Time end);

}  // namespace giveway::controller
