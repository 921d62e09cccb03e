// PreemptibleJobs: their ids, their way into the core, and their statuses' way out of it.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "api/loads.hpp"
#include "manifest/submission.hpp"
#include "operator/controller/agenda.hpp"
#include "operator/nodes/runs.hpp"

namespace giveway::controller {

class Jobs {
 public:
  Jobs(Context& context, Runs& runs) : context_(context), runs_(runs) {}

  void changed(api::Job job);
  bool removed(const std::string& uid);  // whether it was a job's
  void unreadable(const api::Metadata& metadata, const std::string& error);

  // Returns false if there were too many for one call.
  bool takeUpArrivals();  // gives new jobs their ids, oldest first, while recorded ids last
  void announce(const scheduler::Decision& decision);
  void mark(JobId id, Urgency urgency, Duration delay = {});

  // Both return when to call them again, on the wall clock.
  Time renewForecasts();
  Time deleteExpired();

  // What follows is as the API server has it, but for the status of a job whose id is not yet on record.
  const api::Job* find(const std::string& qualifiedName) const;
  const api::Job* withUid(const std::string& uid) const;
  bool hasId(const api::Job& job) const { return entries_.at(job.metadata.uid).hasStoredId; }
  std::int64_t revisionOf(const api::Job& job) const { return entries_.at(job.metadata.uid).revision; }
  const api::Job* firstFrom(JobId id, const std::string& space) const;  // in any namespace for none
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
    std::int64_t revision = 0;
    bool unfinished = false;                  // it is counted so in backlogs_
    std::int64_t bytes = 0;                   // likewise
    std::vector<JobId> unrecordedDependents;  // once it has expired
  };

  void takeUp(Entry& entry, JobId id);
  void refuseIfExcessive(api::Job& job);
  void countAsUnfinished(Entry& entry, bool unfinished);
  Draft compose(Entry& entry);
  void recorded(Entry& entry);
  void noteNews(Entry& entry);
  void setExpiry(const Entry& entry);
  bool dependentsAreRecorded(Entry& entry);
  std::string tierOf(JobId id) const;

  Context& context_;
  Runs& runs_;
  std::map<std::string, manifest::Backlog> backlogs_;  // by namespace
  std::map<std::string, Entry> entries_;               // by UID
  std::map<JobId, Entry*> byId_;
  std::map<std::pair<std::string, JobId>, const api::Job*> bySpace_;
  std::set<const api::Job*> withTasks_;
  std::set<std::string> news_;
  std::int64_t revision_ = 0;
  std::map<std::string, std::string> uidByName_;
  std::set<std::tuple<bool, Time, std::size_t, std::string, std::string>> arrivals_;
  Agenda forecastsDue_;
  Agenda expiries_;
  bool deleting_ = false;
};

}  // namespace giveway::controller
