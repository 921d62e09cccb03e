// Jobs and their tasks. A task is what is placed: a job that is no array has one, and an array one for each
// index. Only the Model changes them; everyone else gets them as const.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "operator/scheduler/model/amounts.hpp"
#include "operator/scheduler/model/cause.hpp"
#include "operator/scheduler/model/shape.hpp"
#include "operator/scheduler/model/tiers.hpp"

namespace giveway::scheduler {

struct Account;
struct Holder;
class Line;
struct Job;
struct Task;

struct OlderFirst {
  bool operator()(const Task* a, const Task* b) const;
};
using TaskSet = std::set<const Task*, OlderFirst>;

// An opportunistic run that started out of turn is left alone for this long.
inline constexpr Duration kFirstTry = std::chrono::seconds{60};

// A started task's memory on one node, in bytes. Until its node says otherwise, it keeps all that it asked
// for.
struct Footprint {
  std::int64_t used = 0;
  std::int64_t kept = 0;    // while it is frozen; while it runs, what a freeze would keep
  std::int64_t pinned = 0;  // of that, what cannot go to swap
  std::int64_t swapped = 0;
  std::optional<std::int64_t> keep;  // as in api::Part
  std::int64_t calledOff = 0;        // swap that it may yet use, until its node has heard of that
  Time writtenAt{};                  // when a swap or a dump that is under way should be over
  std::int64_t mostKept = 0;         // the worst that any of its freezes has shown
  std::int64_t mostPinned = 0;
  bool isMeasured = false;
  bool operator==(const Footprint&) const = default;

  std::int64_t staying() const { return keep.value_or(kept); }
  std::int64_t goingToSwap() const { return std::max<std::int64_t>(kept - staying(), 0); }
};

// What a task has, or is to have, of one node.
struct Share {
  NodeIndex node = 0;
  Resources amount;
  int tasks = 1;  // in Slurm's sense: processes for srun to start
  Footprint memory;
  int hetGroup = 0;
  bool operator==(const Share&) const = default;

  Resources withSwap(Resources held) const {
    held.swap = memory.swapped + std::max(memory.goingToSwap(), memory.calledOff);
    return held;
  }
  Resources heldRunning() const { return withSwap(amount); }
  Resources heldFrozen() const { return withSwap(amount.frozenAt(memory.staying() + memory.goingToSwap())); }
  Resources staying() const { return amount.frozenAt(memory.staying()); }
  Resources kept() const { return withSwap(staying()); }  // once a swap is over
};

inline Resources totalOf(const std::vector<Share>& shares) {
  Resources total;
  for (const Share& share : shares) total += share.amount;
  return total;
}

struct Task {
  const Job* job = nullptr;
  JobId id{};
  Time submitted;
  Resources total;  // of its shares, or the least that it could get
  api::TaskRecord record;
  Reason reason = Reason::None;  // record.reason
  std::vector<Share> shares;     // while it has processes
  bool holdsCpus = false;        // until the agents confirm that it is frozen or gone
  std::int64_t weight = 0;       // likewise: what it counts for in fair share, in thousandths of a CPU
  std::vector<std::pair<const Holder*, Quota>> limitsAtStart;  // a new operator knows only the present ones
  const Line* line = nullptr;                                  // while it waits without a plan

  std::optional<Time> victimsToldAt;  // when others began to give way to it
  std::map<JobId, int> freezes;       // how often it has frozen each task since then
  std::set<JobId> displacedBy;
  Time restsUntil{};             // it is not started again before this
  Time dumpRestsUntil{};         // after a dump that failed, no other is tried before this
  Time storeGoneSince = kNever;  // since when no node has had the folder of its dump
  int parkingWarnings = 0;
  bool warnedOfFallback = false;

  TaskKey key() const;
  const Tier& tier() const;
  const Account& account() const;
  std::string name() const;
  int priority() const { return tier().spec.priority; }
  bool waiting() const { return record.phase == api::Phase::Pending; }
  bool running() const { return record.phase == api::Phase::Running; }
  bool frozen() const { return record.phase == api::Phase::Suspended; }
  bool stopping() const { return record.phase == api::Phase::Stopping; }
  bool hasEverStarted() const { return record.attempt > 0; }
  bool awaitsRestore() const { return waiting() && record.dump.has_value(); }
  std::int64_t memoryInUse() const;  // on all its nodes, with what is in swap
  Duration limitLeft() const;        // while it waits: its limit, less what its dump has used of that
  bool isSuspendedByUser() const;
  Time parkedUntil() const {
    return record.parkedSince && tier().spec.maxParked ? *record.parkedSince + *tier().spec.maxParked
                                                       : kNever;
  }

  // `since` may come from an operator whose clock was ahead of this one's.
  Duration ranAt(Time at) const {
    return record.ranFor + (running() ? std::max(at - *record.since, Duration{}) : Duration{});
  }
  Duration allowed() const { return record.granted + tier().spec.overtime; }
  Duration remainingAt(Time at) const { return std::max(allowed() - ranAt(at), Duration{1}); }
  // The time that a waiting or frozen task must be given room for, at its full limit.
  Duration fullLength(Time now) const {
    return frozen() ? remainingAt(now) : limitLeft() + tier().spec.overtime;
  }
  Time expectedEnd() const { return *record.since + allowed() - record.ranFor; }  // while it runs
};

// Why one task of an array may not start, though others may.
enum class HeldBack : std::uint8_t { No, ByDependency, ByHold, BySuspension };

// Nodes of one size and kind, in a job that needs several sorts or has a choice among them.
struct Piece {
  Shape shape;
  std::shared_ptr<const NodeGroup> group;
  int hetGroup = 0;
  bool operator==(const Piece&) const = default;
};
// Each piece has nodes of its own. Where there are several, each is a fixed number of nodes with one slot.
using Arrangement = std::vector<Piece>;

// What admission has made of a job's spec.
struct Terms {
  const Tier* tier = nullptr;
  const Account* account = nullptr;
  const Holder* member = nullptr;
  // Its lowest holder with a limit that matters, a floor, a budget or nodes of its own.
  const Holder* particular = nullptr;
  std::shared_ptr<const NodeGroup> group;  // none before its first admission, and after its end
  Duration limit{};
  Resources least;  // that a task can get
  Shape shape;
  // Empty for most jobs. Otherwise it takes one of these, and `shape` and `group` only bound them all.
  std::vector<Arrangement> arrangements;
  bool operator==(const Terms&) const = default;
};

struct Job : Terms {
  JobId id{};
  api::Metadata metadata;
  std::string shownName;  // if messages do not call it NAMESPACE/NAME
  api::JobSpec spec;
  api::JobStatus status;  // its lasting parts; explain/status.cpp adds the rest
  bool finished = false;
  std::vector<const Holder*> licenses;
  bool isOnSilentNode = false;            // as its status last said
  std::unique_ptr<const Cause> obstacle;  // why no task of it may start
  std::string lackingConfig;              // in words: a Secret or a ConfigMap that it cannot have

  std::vector<bool> met;             // by position in spec.dependsOn
  std::optional<JobId> nextInCycle;  // a job that it waits for, and that in the end waits for it

  std::vector<int> indices;  // an array's; a task's ordinal is its position here
  std::vector<bool> done;    // by ordinal
  std::vector<bool> failed;
  std::vector<HeldBack> heldBack;  // by ordinal; empty if no single task is
  int doneCount = 0;
  int nextOrdinal = 0;        // every task before it is done, held back or in `tasks`
  std::map<int, Task> tasks;  // those under way, and the next to start

  bool standsForAll = false;  // it is no real job, and has the best chances that any of its tier could have

  int taskCount() const { return static_cast<int>(done.size()); }
  bool isDone(int ordinal) const { return done[static_cast<std::size_t>(ordinal)]; }
  HeldBack whyHeldBack(int ordinal) const {
    return heldBack.empty() ? HeldBack::No : heldBack[static_cast<std::size_t>(ordinal)];
  }
  bool isHeldBack(int ordinal) const { return whyHeldBack(ordinal) != HeldBack::No; }
  int indexOf(int ordinal) const { return indices[static_cast<std::size_t>(ordinal)]; }
  std::optional<int> ordinalOf(int index) const {
    const auto [place, end] = std::ranges::equal_range(indices, index);
    return place != end ? std::optional(static_cast<int>(place - indices.begin())) : std::nullopt;
  }
  bool mayRunAgain() const { return spec.requeue.value_or(true); }
  bool shunsUserOf(const Job& other) const {
    return (spec.exclusiveUser || other.spec.exclusiveUser) && !standsForAll &&
           metadata.space != other.metadata.space;
  }
  bool hasMetAny() const { return std::ranges::count(met, true) > 0; }
  bool isBlocked(Because kind) const { return obstacle && obstacle->kind == kind; }
  bool hasProcesses() const {
    return std::ranges::any_of(tasks, [](const auto& entry) { return !entry.second.waiting(); });
  }
  // It ages in the queue from this moment.
  Time submitted() const {
    return std::max(metadata.creationTimestamp.value_or(Time{}), spec.notBefore.value_or(Time{}));
  }
  Time endOfWaitForSwitches() const { return spec.switches ? submitted() + spec.switches->wait : Time{}; }
  std::string name() const { return shownName.empty() ? metadata.qualifiedName() : shownName; }
  std::string nameOf(int ordinal) const {
    return spec.array ? name() + "[" + std::to_string(indexOf(ordinal)) + "]" : name();
  }
};

inline void forgetDependencies(api::JobStatus& status) {
  status.metDependencies.clear();
  status.lostDependencies.clear();
  status.dependsOnDigest.clear();
  status.delayedUntil.reset();
}

inline TaskKey Task::key() const { return {job->id, record.ordinal}; }
inline const Tier& Task::tier() const { return *job->tier; }
inline const Account& Task::account() const { return *job->account; }
inline std::string Task::name() const { return job->nameOf(record.ordinal); }

inline bool Task::isSuspendedByUser() const {
  return job->spec.suspend || job->whyHeldBack(record.ordinal) == HeldBack::BySuspension;
}
inline Duration Task::limitLeft() const {
  return awaitsRestore() ? record.granted - record.ranFor : job->limit;
}
inline std::int64_t Task::memoryInUse() const {
  std::int64_t bytes = 0;
  for (const Share& share : shares) bytes += share.memory.used + share.memory.swapped;
  return bytes;
}
inline bool OlderFirst::operator()(const Task* a, const Task* b) const {
  return std::tie(a->submitted, a->id) < std::tie(b->submitted, b->id);
}

}  // namespace giveway::scheduler
