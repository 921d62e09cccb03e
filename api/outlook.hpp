// What a job that waits for its turn is told. The operator's memory has a later one than the job's object.
#pragma once

#include "api/job.hpp"

namespace giveway::api {

inline bool waitsForItsTurn(const JobStatus& status) {
  return status.phase == Phase::Pending && (status.reason == "Priority" || status.reason == "Resources");
}

struct Outlook {
  std::string reason;
  std::string message;
  std::optional<Forecast> forecast;
  bool reserved = false;

  bool operator==(const Outlook&) const = default;
  static Outlook of(const JobStatus& status) {
    return {status.reason, status.message, status.forecast, status.reserved};
  }
  void applyTo(JobStatus& status) const {
    std::tie(status.reason, status.message, status.forecast, status.reserved) =
        std::tie(reason, message, forecast, reserved);
  }
};

}  // namespace giveway::api
