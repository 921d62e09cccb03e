// What the scheduler is told, and what it answers, beside the resources themselves.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "api/cluster.hpp"
#include "api/job.hpp"

namespace giveway::scheduler {

enum class BackfillOrder { ShortestFirst, QueueOrder };

struct Settings {
  int reservations = 1;  // for each priority
  BackfillOrder backfillOrder = BackfillOrder::ShortestFirst;
  Duration halfLife = std::chrono::days{7};
  std::size_t mostNodesScanned = 256;  // a job with more to choose from is tried on a shortlist
  int forecastDepth = 50;              // for each priority
};

// A task is named by its job and its position in the array.
struct TaskKey {
  JobId job{};
  int ordinal = 0;
  auto operator<=>(const TaskKey&) const = default;
};

// What becomes of a task once its processes are gone: Pending, to run again, or a final phase.
struct Verdict {
  api::Phase next = api::Phase::Failed;
  std::string reason;
  std::string message;
  std::optional<int> exitCode;
};

// Room that is held by processes of no known job, which are being stopped.
struct Stray {
  Resources amount;
  Time until;
  bool operator==(const Stray&) const = default;
};

struct Started {
  Duration waited{};  // since it was submitted or requeued
  std::optional<Duration> sinceVictimsTold;
};
struct Resumed {};
struct Suspended {};  // by its owner, its budget or its time limit
struct Stopped {};    // likewise
struct Preempted {
  api::OnPreemption action = api::OnPreemption::Requeue;
  std::optional<JobId> by;  // or else by maintenance
};
struct Requeued {
  double lostCpuSeconds = 0;
};
struct Finished {
  api::Phase phase = api::Phase::Succeeded;
  double lostCpuSeconds = 0;  // if a preemption cancelled it
};

struct Decision {
  TaskKey task;
  api::TaskRecord record;  // as the decision left it
  std::variant<Started, Resumed, Suspended, Stopped, Preempted, Requeued, Finished> what;
};

// The words of status.reason.
namespace reason {
inline constexpr const char* kAccountLimit = "AccountLimit";
inline constexpr const char* kBeginTime = "BeginTime";
inline constexpr const char* kBudgetExhausted = "BudgetExhausted";
inline constexpr const char* kCancelled = "Cancelled";
inline constexpr const char* kCompleted = "Completed";
inline constexpr const char* kDependency = "Dependency";
inline constexpr const char* kDependencyCycle = "DependencyCycle";
inline constexpr const char* kDependencyNeverSatisfied = "DependencyNeverSatisfied";
inline constexpr const char* kHeld = "Held";
inline constexpr const char* kInvalidSpec = "InvalidSpec";
inline constexpr const char* kLaunchFailed = "LaunchFailed";
inline constexpr const char* kNoAccount = "NoAccount";
inline constexpr const char* kNodeLost = "NodeLost";
inline constexpr const char* kNodesUnavailable = "NodesUnavailable";
inline constexpr const char* kNonZeroExit = "NonZeroExit";
inline constexpr const char* kOutOfMemory = "OutOfMemory";
inline constexpr const char* kPreempted = "Preempted";
inline constexpr const char* kPreempting = "Preempting";
inline constexpr const char* kPriority = "Priority";
inline constexpr const char* kReservation = "Reservation";
inline constexpr const char* kResources = "Resources";
inline constexpr const char* kRestarted = "Restarted";
inline constexpr const char* kSignaled = "Signaled";
inline constexpr const char* kSuspendedByUser = "SuspendedByUser";
inline constexpr const char* kTasksFailed = "TasksFailed";
inline constexpr const char* kTierNotAllowed = "TierNotAllowed";
inline constexpr const char* kTimeLimit = "TimeLimit";
inline constexpr const char* kTimeLimitTooLong = "TimeLimitTooLong";
inline constexpr const char* kTooLarge = "TooLarge";
inline constexpr const char* kUnknownTier = "UnknownTier";
}  // namespace reason

}  // namespace giveway::scheduler
