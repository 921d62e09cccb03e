// Everything that the scheduler knows. Tiers, accounts and nodes are never erased, only marked as gone,
// because running jobs go on pointing at them.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "operator/scheduler/decisions.hpp"
#include "operator/scheduler/ranking.hpp"
#include "operator/scheduler/shape.hpp"
#include "operator/scheduler/timeline.hpp"

namespace giveway::scheduler {

struct Job;
struct Task;

struct OlderFirst {
  bool operator()(const Task* a, const Task* b) const;
};
using TaskSet = std::set<Task*, OlderFirst>;
using NodeIndex = std::size_t;

struct Tier {
  std::string name;
  api::TierSpec spec;
  bool exists = false;
  std::vector<const Tier*> preempts;  // those of spec.preempts that are lower and can be preempted
  std::int64_t runningCpus = 0;

  bool preemptible() const { return spec.onPreemption != api::OnPreemption::Never; }
};

struct Account {
  std::string name;
  std::string uid;
  api::AccountSpec spec;
  std::pair<Time, std::string> seniority;
  bool exists = false;
  double used = 0;     // CPU seconds, weighted
  double decayed = 0;  // the same, by the half-life
  double rate = 0;     // how fast both grow
  bool exhausted = false;
  bool hasRoom = false;                             // it owns a node or is named in a Reservation
  std::map<const Tier*, std::int64_t> heldCpus;     // by tier
  std::map<const Tier*, std::int64_t> leavingCpus;  // of those held
  TaskSet active;                                   // running, frozen or stopping
  TaskSet planned;
};

// Part or all of a node, kept for some accounts by `owners` or by a Reservation. With none it is maintenance.
struct Room {
  std::string reservation;  // empty for owners
  std::vector<std::string> accounts;
  Resources amount;
  bool whole = true;
  Time begin;
  Time end = kNever;
  bool operator==(const Room&) const = default;
};

struct Node {
  std::string name;
  api::Labels labels;
  api::NodeSpec spec;
  Resources capacity;
  bool exists = false;
  bool ready = false;
  std::deque<Room> rooms;
  std::vector<Stray> strays;

  bool takesWork() const { return exists && ready && !spec.drain; }
};

// What a job's spec says about where it may run.
struct NodeFilter {
  api::Labels selector;
  std::vector<std::string> pools;
  std::set<std::string> named;
  std::set<std::string> excluded;
  std::string gpuType;
  std::string reservation;
  auto operator<=>(const NodeFilter&) const = default;
};

// The nodes that a filter allows: those that it names, then the others. Jobs with the same filter share it.
struct NodeGroup {
  std::vector<NodeIndex> nodes;
};

struct Share {
  NodeIndex node = 0;
  Resources amount;
  int tasks = 1;
  bool operator==(const Share&) const = default;
};

// Where and when a waiting task is to start, or a frozen one to thaw.
struct Plan {
  Time start;
  Time end;
  std::vector<Share> shares;
  std::vector<TaskKey> victims;  // not yet told
  Duration granted{};
  bool claim = false;  // it starts the moment that those who are leaving have left: by `start` at the latest
  bool overstays = false;  // it runs into a reservation whose holder may displace it
};

struct Obstacle {
  std::string reason;
  std::string message;
  bool operator==(const Obstacle&) const = default;
};

// Waiting tasks that nothing but age tells apart stand in one line, and only its first is ever tried.
using LineKey = std::tuple<const Tier*, const Account*, const NodeGroup*, decltype(Shape{}.key()), Duration,
                           std::optional<Duration>, bool, api::OnPreemption>;
using Lines = std::map<LineKey, TaskSet>;

struct Task {
  Job* job = nullptr;
  JobId id{};
  Time submitted;
  api::TaskRecord record;
  std::vector<Share> shares;  // while it has processes
  std::int64_t cpus = 0;      // of its shares, or the fewest that it could get
  bool holdsCpus = false;     // until the agents confirm that it is frozen or gone
  Time keptUntil = kNever;    // when a frozen task is expected to let go of its memory

  std::optional<Plan> plan;
  bool reserved = false;  // its plan stays with it until it starts
  bool inTurn = false;    // it is being placed in queue order, not as backfill
  bool withinFloor = false;
  std::optional<Time> victimsToldAt;
  TaskSet* line = nullptr;
  std::set<JobId> displacedBy;
  Time restsUntil{};  // it is not started again before this

  TaskKey key() const;
  const Tier& tier() const;
  Account& account() const;
  int priority() const { return tier().spec.priority; }
  bool waiting() const { return record.phase == api::Phase::Pending; }
  bool running() const { return record.phase == api::Phase::Running; }
  bool frozen() const { return record.phase == api::Phase::Suspended; }
  // `since` may come from an operator whose clock was ahead of this one's.
  Duration ranAt(Time at) const {
    return record.ranFor + (running() ? std::max(at - *record.since, Duration{}) : Duration{});
  }
  Duration remainingAt(Time at) const {
    return std::max(record.granted + tier().spec.overtime - ranAt(at), Duration{1});
  }
  std::string name() const;
};

struct Job {
  JobId id{};
  api::Metadata metadata;
  api::JobSpec spec;
  api::JobStatus status;  // its lasting parts; see status.hpp for the rest
  Shape shape;
  Tier* tier = nullptr;
  Account* account = nullptr;
  const NodeGroup* group = nullptr;
  Duration limit{};
  std::int64_t leastCpus = 0;        // that a task can get
  std::optional<Obstacle> obstacle;  // why no task of it may start

  std::vector<bool> met;             // by position in spec.dependsOn
  std::optional<JobId> nextInCycle;  // one that it waits for, and that in the end waits for it

  std::vector<int> indices;  // an array's
  std::vector<bool> done;    // by ordinal
  std::vector<bool> failed;
  int doneCount = 0;
  int nextOrdinal = 0;        // none before it is untouched
  std::map<int, Task> tasks;  // those under way, and the next one

  int taskCount() const { return static_cast<int>(done.size()); }
  bool finished() const { return api::isFinal(status.phase); }
  bool mayRunAgain() const { return spec.requeue.value_or(true); }
  api::OnPreemption onPreemption() const {
    const api::OnPreemption action = tier->spec.onPreemption;
    return action == api::OnPreemption::Requeue && !mayRunAgain() ? api::OnPreemption::Cancel : action;
  }
  // A job that a displacement would end does not take the risk.
  bool isOpportunistic() const {
    return spec.opportunistic && (mayRunAgain() || onPreemption() == api::OnPreemption::Suspend);
  }
  // It ages in the queue from this moment.
  Time submitted() const {
    return std::max(metadata.creationTimestamp.value_or(Time{}), spec.notBefore.value_or(Time{}));
  }
  std::string name() const { return metadata.qualifiedName(); }
};

inline TaskKey Task::key() const { return {job->id, record.ordinal}; }
inline const Tier& Task::tier() const { return *job->tier; }
inline Account& Task::account() const { return *job->account; }

inline bool OlderFirst::operator()(const Task* a, const Task* b) const {
  return std::tie(a->submitted, a->id) < std::tie(b->submitted, b->id);
}

enum class Use {
  Running,
  Leaving,  // told to stop or to freeze, and not yet confirmed
  Kept,     // the memory and GPUs of a frozen task
  Planned,
  Room,
};

struct Holding {
  Use use = Use::Running;
  Task* task = nullptr;  // none for a room or a stray
  const Room* room = nullptr;
};
using Span = Timeline<Holding>::Span;

struct RankingKey {
  const NodeGroup* group = nullptr;
  const Tier* tier = nullptr;
  std::int64_t cpus = 0;  // of one slot, like the next two
  std::int64_t memory = 0;
  std::int64_t gpus = 0;
  bool exclusive = false;
  auto operator<=>(const RankingKey&) const = default;
};

struct State {
  Settings settings;
  Timeline<Holding> timeline;  // a lane for each node

  std::map<std::string, Tier> tiers;
  std::map<std::string, Account> accounts;
  std::map<std::string, Account*> accountOfNamespace;
  std::deque<Node> nodes;
  std::map<std::string, NodeIndex> nodeNames;
  std::map<NodeFilter, NodeGroup> nodeGroups;
  std::map<std::string, std::set<std::string>> avoidedNodes;  // by namespace
  mutable std::map<RankingKey, Ranking> rankings;             // a cache, brought up to date when it is used
  std::map<std::string, api::ReservationSpec> reservations;

  std::map<JobId, Job> jobs;
  std::map<std::string, JobId> jobNames;
  std::map<std::string, std::set<JobId>> dependents;  // by the name that they depend on
  std::map<JobId, std::set<JobId>> dependentsById;
  std::set<JobId> cycleSuspects;  // whose nextInCycle, and that of all that they wait for, may be out of date
  std::map<std::pair<std::string, std::string>, std::set<JobId>>
      namesakes;  // unfinished, by namespace and displayName
  std::set<JobId> held;
  std::set<std::pair<Time, JobId>> deferred;  // who is to be admitted again, and when; some may be gone

  std::map<int, Lines> lines;  // by priority
  std::vector<Task*> holders;  // waiting tasks with a plan, in the order in which they got it
  TaskSet frozen;
  TaskSet outOfTurn;

  std::int64_t totalCpus = 0;
  std::int64_t heldCpus = 0;
  std::int64_t leavingCpus = 0;  // of those held
  double totalShares = 0;
  double totalUsage = 0;  // what fair share counts, over all accounts
  std::set<Time> alarms;

  std::set<JobId> toAdmit;
  std::vector<Decision> decisions;
  std::set<JobId> changed;

  Time now() const { return timeline.now(); }
  Task* find(TaskKey key);
  Tier& tierNamed(const std::string& name);
  Account& accountNamed(const std::string& name);
  NodeIndex nodeNamed(const std::string& name);
  std::vector<int> priorities() const;  // highest first
  std::vector<api::Part> partsOf(const std::vector<Share>& shares) const;
  std::vector<Share> sharesOf(const std::vector<api::Part>& parts);
};

std::int64_t cpusOf(const std::vector<Share>& shares);

}  // namespace giveway::scheduler
