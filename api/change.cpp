#include "api/change.hpp"

#include <nlohmann/json.hpp>

#include "api/indices.hpp"

namespace giveway::api {

std::string patchFor(const Job& job, const JobChange& change, const std::string& askedBy) {
  // The UID keeps the change from another job that has taken the name since.
  nlohmann::json metadata{{"uid", job.metadata.uid}};
  nlohmann::json spec = nlohmann::json::object();
  if (change.cancel) spec["cancel"] = true;
  if (change.cancels() && !job.spec.cancel && !askedBy.empty()) spec["cancelledBy"] = askedBy;
  if (change.hold) spec["hold"] = *change.hold;
  if (change.suspend) spec["suspend"] = *change.suspend;
  if (change.restartRequest) spec["restartRequest"] = *change.restartRequest;
  if (change.timeLimit) spec["timeLimit"] = formatDuration(*change.timeLimit);
  if (!change.cancelTasks.empty()) {
    if (!job.spec.array) throw InputError("the job is not an array");
    const std::string& before = job.spec.array->cancelled;
    const std::string both = change.cancelTasks + (before.empty() ? "" : "," + before);
    spec["array"]["cancelled"] = formatIndices(parseIndices(both), std::string::npos);
    metadata["resourceVersion"] = job.metadata.resourceVersion;
  }
  return nlohmann::json{{"metadata", metadata}, {"spec", spec}}.dump();
}

}  // namespace giveway::api
