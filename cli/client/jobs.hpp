// Finding the job that a user means, and changing it.
#pragma once

#include <optional>
#include <string>

#include "cli/client/cluster.hpp"

namespace giveway::cli {

class NoSuchJob : public InputError {
 public:
  using InputError::InputError;
};

struct FoundJob {
  api::Job job;
  std::optional<int> index;  // if one task of an array was meant
  std::vector<int> indices;  // the tasks that were meant, for cancelling
};

// A name as typed may fit several jobs. To read, the newest will do; to change one, it must be the only one
// that has not ended.
enum class Purpose { Read, Change, Cancel };

// By 17, 17_3, NAME, USER/NAME or the name as it was typed. Throws NoSuchJob.
FoundJob findJob(Cluster& cluster, const std::string& text, Purpose purpose);

// These throw InputError if the change makes no sense for the job as it is.
enum class Action { Cancel, Hold, Release, Suspend, Resume, Requeue, Delete };
void act(Cluster& cluster, const api::Job& job, Action action);
void cancelTasks(Cluster& cluster, const api::Job& job, const std::vector<int>& indices);
void setTimeLimit(Cluster& cluster, const api::Job& job, Duration limit);

Duration timeLimitOf(Cluster& cluster, const api::Job& job);  // its own, or its tier's default
Duration longestTimeLimit(Cluster& cluster, const std::string& tier);

// The most that the schema takes, which stands for no limit at all.
inline constexpr Duration kUnlimited = std::chrono::days{9999};

}  // namespace giveway::cli
