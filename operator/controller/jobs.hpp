// PreemptibleJobs: their ids, their way into the core, and their statuses' way out of it.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "api/loads.hpp"
#include "manifest/submission.hpp"
#include "operator/controller/agenda.hpp"
#include "operator/controller/outlook.hpp"
#include "operator/nodes/runs.hpp"

namespace giveway::controller {

inline constexpr const char* kJobKind = "PreemptibleJob";

class Jobs {
 public:
  struct Listed {
    const api::Job& job;
    bool hasId;
    const std::optional<Outlook>& outlook;  // if it is newer than the recorded one
    std::int64_t bytes;
  };

  Jobs(Context& context, Runs& runs);

  void changed(api::Job job);
  bool removed(const std::string& uid);  // whether it was a job's
  void unreadable(const api::Metadata& metadata, const std::string& error);

  // Returns false if there were too many for one call.
  bool takeUpArrivals(bool givesIds);  // new jobs get theirs oldest first, while recorded ids last
  // The history's or a node's word replaces a status that is behind it.
  bool catchUp(const api::Job& ended);  // whether it did
  void catchUp(const std::vector<api::Attempt>& attempts);
  bool hasUnrecordedPast() const { return !caughtUp_.empty(); }
  std::set<std::string> unfinishedUids() const;
  bool knows(const api::RunKey& run) const;

  void announce(const scheduler::Decision& decision);
  void mark(JobId id, Urgency urgency, Duration delay = {});

  // These return when to call them again, on the wall clock.
  Time markWritesDue();
  Time deleteExpired();
  Time recallDependencies();  // for jobs that wait for one whose object is gone
  Time tellOfWaits();

  void hearOfSources();

  // What follows is as the API server has it, but for the status of a job whose id is not yet on record.
  const api::Job* find(const std::string& qualifiedName) const;
  const api::Job* withUid(const std::string& uid) const;
  bool hasId(const api::Job& job) const { return entries_.at(job.metadata.uid).hasStoredId; }
  bool isNew(JobId id) const { return byId_.contains(id) && !byId_.at(id)->hasStoredId; }
  std::int64_t revisionOf(const api::Job& job) const { return entries_.at(job.metadata.uid).revision; }
  Listed listed(const api::Job& job) const { return entries_.at(job.metadata.uid).listed(); }
  // In the order of their ids, for as long as `visit` returns true. In any namespace for none.
  void visitFrom(JobId id, const std::string& space, const std::function<bool(const Listed&)>& visit) const;
  const api::Job* withId(JobId id) const;
  const api::Job* withTask(JobId id) const;
  bool isOutdated(const api::Job& job) const;  // the core has it in another phase, or for another reason
  manifest::Backlog backlogOf(const std::string& space) const;
  api::Loads loads() const;
  std::set<std::string> takeNews() { return std::exchange(news_, {}); }  // the names of those that changed
  void count(Gauges& gauges) const;

 private:
  struct Entry {
    api::Job object;  // with the status that is recorded
    std::optional<JobId> id;
    std::vector<int> indices;
    bool hasStoredId = false;
    Time recordedAt{};
    Time promiseDueAt = kNever;      // to be recorded, or to be struck off
    std::optional<Outlook> outlook;  // if it is newer than the recorded one
    std::int64_t revision = 0;
    bool isUnreadable = false;
    bool unfinished = false;                  // it is counted so in backlogs_
    std::int64_t bytes = 0;                   // likewise
    std::int64_t statusBytes = 0;             // as this operator last wrote it out
    std::vector<JobId> unrecordedDependents;  // once it has expired
    bool isApplied = false;                   // if its object went, whoever applied it might make it again
    bool isInHistory = false;                 // as it is now
    std::optional<Time> surplusSince;
    int tasksCalledOff = 0;
    std::string toldWait;  // the reason of the last Event about its present wait

    Listed listed() const { return {object, hasStoredId, outlook, bytes + statusBytes}; }
  };

  void takeUp(Entry& entry, JobId id);
  void refuseIfExcessive(api::Job& job);
  void countAsUnfinished(Entry& entry, bool unfinished);
  Draft compose(Entry& entry);
  void recorded(Entry& entry);
  void noteNews(Entry& entry);
  void adopt(Entry& entry, api::JobStatus status);
  void chronicle(Entry& entry, const scheduler::Decision& decision);
  void checkSources(Entry& entry);
  void noteTargets(const api::JobSpec& spec);
  void dropLapsedLimit(const api::Job& job);
  bool isEndedByFormerLeader(const Entry& entry, const api::Job& stored) const;
  void respecify(Entry& entry, api::Job& job);
  void undoChange(const api::Job& job, const api::JobSpec& wanted, const std::string& why);

  // story.cpp
  void tellOfTask(const scheduler::Decision& decision, Severity severity, const char* reason,
                  const std::string& message);
  void tellOfPreemption(const scheduler::Decision& decision, const scheduler::Preempted& preempted);
  void tellOfStatus(Entry& entry, const api::JobStatus& next);

  // expiry.cpp
  void chronicleEnd(Entry& entry, bool isDeleted);
  void setExpiry(Entry& entry);
  void listAsSurplus(Entry& entry, std::optional<Time> since);
  std::optional<std::string> nextToDelete();
  bool dependentsAreRecorded(Entry& entry);
  std::string tierOf(JobId id) const;

  Context& context_;
  Runs& runs_;
  std::map<std::string, manifest::Backlog> backlogs_;  // by namespace
  std::unordered_map<std::string, Entry> entries_;     // by UID
  std::map<JobId, Entry*> byId_;
  std::map<std::pair<std::string, JobId>, const Entry*> bySpace_;
  std::set<const api::Job*> withTasks_;
  std::set<std::string> news_;
  std::int64_t revision_ = 0;
  std::map<std::string, std::string> uidByName_;
  std::set<std::tuple<bool, Time, std::size_t, std::string, std::string>> arrivals_;
  Agenda writesDue_;  // of statuses that could wait
  Agenda waitsToTell_;
  Agenda expiries_;
  std::set<std::pair<Time, std::string>> surplus_;  // those that go early if there are too many
  std::int64_t surplusBytes_ = 0;
  int deleting_ = 0;
  Time nextDeletion_{};
  std::set<std::string> caughtUp_;
  std::set<JobId> missingTargets_;
  bool isRecalling_ = false;
  Time nextRecall_{};
};

}  // namespace giveway::controller
