// What a listing has a line for, and the facts that every listing derives in the same way.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/job.hpp"

namespace giveway::cli {

// A job, one task of an array, or several of its tasks that have not started. It points into its job.
struct Entry {
  const api::Job* job = nullptr;
  std::vector<int> indices;  // empty for a whole job
  int ordinal = 0;
  api::Phase phase = api::Phase::Pending;
  std::string reason;
  const api::TaskRecord* record = nullptr;  // only while the task is under way

  bool isTask() const { return !indices.empty(); }
  std::string id() const;     // 17, 17_3 or 17_[4-9%2]; the object's name until it has a number
  std::string rawId() const;  // a task's own number
  std::string indexList() const;
  std::string tier() const;

  std::vector<std::string> nodes() const;
  int nodeCount() const;
  int taskCount() const;
  Resources resources() const;  // over all nodes: held, or else asked for

  // Times of one attempt. Only the history has those of an array's task that has ended.
  Duration elapsed() const;
  std::optional<Duration> limit() const;
  std::optional<Time> start() const;  // for one that waits, as forecast
  std::optional<Time> end() const;    // for one that has not ended, if it uses its whole limit
};

enum class Waiting { Together, OneByOne };

Entry entryOf(const api::Job& job);
std::vector<Entry> taskEntriesOf(const api::Job& job, Waiting waiting);  // the job's own if it is no array

// Someone else's, of which we see only what everyone does.
inline bool isPrivate(const api::Job& job) { return job.status.jobId && job.status.logToken.empty(); }
inline bool hasEnded(const api::Job& job) { return api::isFinal(job.status.phase); }
const std::string& displayName(const api::Job& job);
std::string label(const api::Job& job);  // 17 (cpu-detect)
int exitCodeOf(const api::Job& job);     // never 0 unless it succeeded

}  // namespace giveway::cli
