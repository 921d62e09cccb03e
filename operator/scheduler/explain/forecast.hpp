// When waiting jobs should start, and why they wait. The planner is asked for the tasks near the front of the
// queue, one after another, and each answer is pencilled into a copy of the calendar.
#pragma once

#include <map>
#include <optional>

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

struct Prospect {
  api::Forecast forecast;
  std::optional<Cause> why;
  bool operator==(const Prospect&) const = default;
};

// For waiting jobs near the front, and for held, deferred and frozen jobs.
std::map<JobId, Prospect> foresee(const Model& model);

}  // namespace giveway::scheduler
