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

  // Figures of memory change with each report, and are no reason to write a status.
  // Nor is a start that moves by `drift` or less.
  bool differsFrom(Prospect other, Duration drift) const {
    const std::optional<Time>& start = forecast.startTime;
    if (start && other.forecast.startTime && std::chrono::abs(*start - *other.forecast.startTime) <= drift) {
      if (why && other.why && std::chrono::abs(why->time - other.why->time) <= drift)
        other.why->time = why->time;
      other.forecast.startTime = start;
    }
    if (why && other.why) other.why->memory = why->memory;
    other.forecast.victimsMemory = forecast.victimsMemory;
    return forecast != other.forecast || why != other.why;
  }
};

// For waiting jobs near the front, and for held, deferred and frozen jobs.
std::map<JobId, Prospect> foresee(const Model& model);

}  // namespace giveway::scheduler
