// The scheduler core. Objects, reports and the time go in; decisions and statuses come out. It has no I/O,
// clock, thread or random source, so the operator and the simulator get the same answers from it.
//
// Use: advanceTo(now), any number of changes, then schedule(), again and again while the Round is unfinished.
//
//   model/      what it knows; only the Model's methods change it
//   policy/     the rules, as questions about the model
//   placement/  where and when one task fits, and who must give way
//   cycle/      the decisions; begin with round.cpp and pass.cpp
//   explain/    messages, statuses and forecasts, from a model that is const
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "api/calls.hpp"
#include "api/memory.hpp"
#include "api/pods.hpp"
#include "api/shares.hpp"
#include "operator/scheduler/decisions.hpp"

namespace giveway::scheduler {

struct AccountFigures {
  api::Spent spent;  // with its children's, like the next
  api::Spent beforePeriod;
  std::optional<Time> periodStart;
  bool lacksCpuTime = false;
  bool lacksGpuTime = false;
  double usage = 0;  // for fair share; with its children's, like the next four
  double fairShare = 1;
  std::int64_t runningCpus = 0;
  std::int64_t runningGpus = 0;
  std::optional<double> limitUsed;  // the fraction of the fullest part of its limit
  std::string membershipNotice;
  std::string floorsNotice;
  std::string parentNotice;
};

struct NodeFigures {
  std::string name;
  bool ready = false;
  Resources capacity;
  Resources allocated;
  api::MemoryFigures memory;
  std::string pool;
  std::optional<Resources> pods;  // `allocated` leaves them out
  bool isOvercommitted = false;
};

struct StoreFigures {
  Bytes size;
  Bytes dumped;
};

class Scheduler {
 public:
  explicit Scheduler(const Settings& settings);
  ~Scheduler();

  void advanceTo(Time now);  // a time that runs backwards stands still
  Time now() const;

  void set(const api::Tier& tier);
  void set(const api::Account& account);  // usage is taken from the status when the UID is new
  void set(const api::Node& node, const std::optional<api::PodLoad>& pods = std::nullopt);
  void set(const api::Reservation& reservation);
  void set(const api::UnixUser& user);
  void set(const api::Pool& pool);
  void set(const api::License& license);
  void removePool(const std::string& name);
  void removeLicense(const std::string& name);
  void removeUser(const std::string& name);
  void removeTier(const std::string& name);
  void removeAccount(const std::string& name);
  void removeNode(const std::string& name);
  void removeReservation(const std::string& name);
  void setWriteRate(const std::string& node, Bytes perSecond);  // to swap and to dumps, for forecasts

  // By namespace, the nodes that jobs keep off unless they cannot do without.
  void setAvoidedNodes(const std::map<std::string, std::set<std::string>>& nodes);
  bool canAvoid(JobId id, const std::string& node);  // this node as well as those
  bool isVacant(const std::string& node) const;      // no task has processes there, or has been told to

  // status.jobId must be set, with as many ids after it as the job has tasks. Whatever else the status
  // records is taken up. Throws InputError if that is broken.
  void add(const api::Job& job);
  void replace(const api::Job& job);   // its status has turned out to be stale
  void recall(const api::Job& ended);  // its object is gone, but jobs wait for it
  void update(JobId id, const api::JobSpec& spec);
  void noteDeletion(JobId id, Time when);  // while a finalizer keeps its object; only the message changes
  void remove(JobId id);                   // its room is free unless strays say otherwise
  // It does not start while a Secret or a ConfigMap is lacking, as this sentence says. Empty: none is.
  void setLackingConfig(JobId id, const std::string& words);

  // What the nodes report. A report on a task that is in no state for it changes nothing.
  void confirmFrozen(TaskKey task);
  void noteThaw(TaskKey task);  // by its node, after the task that thawsAfter() named
  // For a frozen task, only a measurement that answers its latest order. Returns whether a decision may
  // follow.
  bool measure(TaskKey task, std::size_t part, const api::MemoryUse& use);
  void confirmDump(TaskKey task, Bytes size);
  void failDump(TaskKey task, const std::string& why);
  void forgetDump(TaskKey task);   // its processes have gone on, or may have, or it is damaged
  void failRestore(TaskKey task);  // its dump is whole, and is forgotten only after several tries
  void reachedTimeLimit(TaskKey task);
  void conclude(TaskKey task, const Verdict& verdict);  // the first verdict stands
  // It ended by itself before the order to stop reached it, so this verdict replaces the order's.
  void finishedFirst(TaskKey task, const Verdict& verdict);
  void confirmGone(TaskKey task);
  void addMeasuredUse(JobId id, double cpuSeconds, Bytes peakMemory);
  void pinImage(JobId id, const std::string& digest);  // the first stands
  void setStrays(const std::string& node, const std::vector<Stray>& strays);
  void correctUsage(const std::string& account, const api::Spent& spent);  // with its children's

  Round schedule();
  // Brings forecasts, and the reasons of jobs near the front, up to date. Returns the jobs for which they
  // changed.
  std::set<JobId> refreshForecasts();

  api::JobStatus status(JobId id) const;
  const api::TaskRecord* record(TaskKey task) const;
  std::optional<TaskKey> thawsAfter(TaskKey frozen) const;  // a task whose end would thaw it, as things are
  std::string tierOf(JobId id) const;
  std::string accountOf(JobId id) const;
  std::set<JobId> dependentsOf(JobId id) const;
  std::vector<api::User> users() const;
  std::string namespaceListedWith(std::uint32_t uid) const;  // by the oldest Account that has one, or empty
  // With a person, as if that were on record for the namespace.
  api::User userOf(const std::string& space, const api::Person* person = nullptr) const;
  std::string shownNameOf(JobId id) const;  // as messages name the job
  std::string tierNotice(const std::string& name) const;
  AccountFigures accountFigures(const std::string& name) const;
  std::map<std::string, double> usageByMember(const std::string& account) const;  // by namespace
  std::string parentOf(const std::string& account) const;  // empty if it counts as having none
  std::vector<api::TreeRow> tree() const;
  std::vector<api::Precedence> precedences(const std::vector<JobId>& jobs) const;
  api::PoolStatus poolStatus(const std::string& name) const;
  api::LicenseStatus licenseStatus(const std::string& name) const;
  api::ReservationStatus reservationStatus(const std::string& name) const;
  std::vector<NodeFigures> nodeFigures() const;
  std::map<std::string, StoreFigures> storeFigures() const;  // by id
  api::MemoryByNode memoryOf(JobId id) const;
  FirmRoom firmRoomOn(const std::string& node) const;
  std::set<std::string> takeChangedSharedNodes();  // those whose firm room may differ from the last call's

  void checkInvariants() const;  // for tests; throws std::logic_error

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// How many job ids it needs.
int taskCountOf(const api::JobSpec& spec);
bool hasTaskWithId(const api::Job& job, JobId id);

}  // namespace giveway::scheduler
