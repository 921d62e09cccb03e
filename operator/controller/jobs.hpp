// PreemptibleJobs: their ids, their way into the core, and their statuses' way out of it.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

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

  const api::Job* find(const std::string& qualifiedName) const;
  std::optional<JobId> idOf(const std::string& uid) const {
    return entries_.at(uid).id;
  }  // once the core has it
  void count(Gauges& gauges) const;

 private:
  struct Entry {
    api::Job object;  // with the status that is recorded
    std::optional<JobId> id;
    std::vector<int> indices;
    bool unfinished = false;                  // it is counted in unfinished_
    std::vector<JobId> unrecordedDependents;  // once it has expired
  };

  void takeUp(Entry& entry, JobId id);
  void refuseIfExcessive(api::Job& job);
  void countAsUnfinished(Entry& entry, bool unfinished);
  Draft compose(Entry& entry);
  void recorded(Entry& entry);
  void setExpiry(const Entry& entry);
  bool dependentsAreRecorded(Entry& entry);
  std::string tierOf(JobId id) const;

  Context& context_;
  Runs& runs_;
  std::map<std::string, int> unfinished_;  // by namespace
  std::map<std::string, Entry> entries_;   // by UID
  std::map<JobId, Entry*> byId_;
  std::map<std::string, std::string> uidByName_;
  std::set<std::tuple<bool, Time, std::size_t, std::string, std::string>> arrivals_;
  Agenda forecastsDue_;
  Agenda expiries_;
  bool deleting_ = false;
};

}  // namespace giveway::controller
