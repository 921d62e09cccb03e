// Everything that the scheduler knows. Its parts are handed out as const, and every change goes through a
// method that keeps all indexes true. It decides nothing: the rules are in policy/, and cycle/ applies them.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "api/memory.hpp"
#include "operator/scheduler/model/accounts.hpp"
#include "operator/scheduler/model/agenda.hpp"
#include "operator/scheduler/model/calendar.hpp"
#include "operator/scheduler/model/demands.hpp"
#include "operator/scheduler/model/jobs.hpp"
#include "operator/scheduler/model/queue.hpp"

namespace giveway::scheduler {

class Model {
 public:
  explicit Model(const Settings& settings) : settings_(settings), accounts_(settings.halfLife) {}
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const Settings& settings() const { return settings_; }
  Time now() const { return calendar_.timeline().now(); }
  const Tiers& tiers() const { return tiers_; }
  const Accounts& accounts() const { return accounts_; }
  const Nodes& nodes() const { return nodes_; }
  const std::map<std::string, Holder>& licenses() const { return licenses_; }
  const std::map<std::string, api::ReservationSpec>& reservations() const { return reservations_; }
  const Jobs& jobs() const { return jobs_; }
  const Queue& queue() const { return queue_; }
  const Demands& demands() const { return demands_; }
  const Calendar& calendar() const { return calendar_; }
  const Agenda& agenda() const { return agenda_; }
  Agenda& agenda() { return agenda_; }
  Journal& journal() { return journal_; }

  const TaskSet& frozen() const { return frozen_; }
  const TaskSet& outOfTurn() const { return outOfTurn_; }  // running or frozen
  const std::set<std::pair<Time, const Task*>>& runsByEnd() const { return runsByEnd_; }
  std::int64_t heldCpus() const { return heldCpus_; }
  std::int64_t leavingCpus() const { return leavingCpus_; }                                // of those held
  const std::map<std::string, std::int64_t>& dumpedBytes() const { return dumpedBytes_; }  // by store
  const std::set<std::string>& nodesAvoidedBy(const std::string& space) const;
  std::vector<api::Part> partsOf(const std::vector<Share>& shares) const;
  Time nextReservationChange() const;  // the next moment at which one begins or ends

  // Works every index out again. Throws std::logic_error if one is wrong.
  void checkInvariants() const;

  // The cluster (model_cluster.cpp). Each change has every job reviewed.
  void advanceTo(Time now);
  void set(const api::Tier& object);
  void set(const api::Account& object);
  void set(const api::Node& object, const std::optional<api::PodLoad>& pods);
  void set(const api::Reservation& object);
  void removeTier(const std::string& name);
  void removeAccount(const std::string& name);
  void setPerson(const std::string& space, const std::optional<api::Person>& person);
  void removeNode(const std::string& name);
  void removeReservation(const std::string& name);
  void setPool(const std::string& name, const std::optional<api::PoolSpec>& spec);
  void setLicense(const std::string& name, std::optional<int> count);
  void setAvoidedNodes(const std::map<std::string, std::set<std::string>>& nodes);
  void setStrays(const std::string& node, const std::vector<Stray>& strays);
  void setWriteRate(const std::string& node, Bytes rate) { nodes_.setWriteRate(nodeNamed(node), rate.count); }
  void correctUsage(const std::string& account, const api::Spent& spent) {
    accounts_.correctUsage(account, spent);
  }
  void linkAccounts();
  void exhaustBudgets();
  void shrinkNodesForPods();
  bool clusterHasChanged() const { return clusterHasChanged_; }  // since the last layOut()
  void layOut(std::vector<std::vector<SetAside>> byNode);

  // What a stored status names may be gone by now.
  const Tier& tierNamed(const std::string& name) { return tiers_.named(name); }
  const Account& accountNamed(const std::string& name) { return accounts_.named(name); }
  const Holder& memberOf(const Account& account, const Job& job) {
    return accounts_.memberOf(account, job.metadata.space);
  }
  std::vector<Share> sharesOf(const std::vector<api::Part>& parts);
  std::shared_ptr<const NodeGroup> groupFor(const NodeFilter& filter) { return nodes_.groupFor(filter); }

  // Jobs (model_jobs.cpp).
  const Job& add(Job job);  // without tasks
  void respecify(const Job& job, const api::JobSpec& spec);
  void amend(const Job& neverStarted, const api::JobSpec& spec);  // any field may differ
  // Once a member has had a job with spec.exclusiveUser, its tasks may fit where others' do not.
  bool closesNodes(const Holder& member) const { return closingNodes_.contains(&member); }
  void noteThatItClosesNodes(const Holder& member) {
    if (closingNodes_.insert(&member).second) rulesHaveChanged();
  }
  void noteDeletion(const Job& job, Time when) { edit(job).metadata.deletionTimestamp = when; }
  void setTerms(const Job& job, const Terms& terms);
  void setObstacle(const Job& job, const std::optional<Cause>& obstacle);
  void markMet(const Job& job, std::size_t dependency, Time since);
  void markLost(const Job& job, std::size_t dependency);
  void setNextInCycle(const Job& job, std::optional<JobId> next) { edit(job).nextInCycle = next; }
  void noteSilentNode(const Job& job, bool isOnOne) { edit(job).isOnSilentNode = isOnOne; }
  void noteLackingConfig(const Job& job, const std::string& words) {
    edit(job).lackingConfig = words;
    agenda_.admit(job.id);
  }
  api::JobStatus& editStatus(const Job& job) { return edit(job).status; }  // no index depends on it
  void finish(const Job& job);                                    // its tasks go, and their room is free
  void reopen(const Job& job, const std::vector<int>& ordinals);  // these tasks have ended, and wait again
  void holdBack(const Job& job, std::vector<HeldBack> byOrdinal);
  void remove(const Job& finished);

  // Tasks.
  const Task& taskOf(const Job& job, int ordinal);  // it is made, as waiting, if need be
  const Task* addNextTask(const Job& job);          // the first that is neither done nor under way
  void erase(const Task& waiting);                  // addNextTask() will make it again
  void markDone(const Task& waiting, bool failed);  // and erase it

  // A waiting or frozen task's place.
  void noteDemand(const Job& job) { agenda_.admit(demands_.note(job)); }
  void deferOverdue(int priority, Time until) { queue_.deferOverdue(priority, until); }
  void joinLine(const Task& task) { queue_.joinLine(edit(task)); }
  void dropEmptyLines() { queue_.dropEmptyLines(); }
  void sendToSleep(const Line& line, const Want& want) { queue_.sendToSleep(line, want); }
  void wake(const Line& line) { queue_.wake(line); }
  void book(const Task& task, Plan plan);
  void confirmPlan(const Task& task) { calendar_.confirm(task); }
  void touch(const Task& task) { calendar_.touch(task); }
  void withdraw(const Task& task);  // from its line or its plan
  void expectKeptUntil(const Task& frozen, Time until) { calendar_.expectKeptUntil(frozen, until); }

  // A task's processes.
  void beginRun(const Task& waiting, api::TaskRecord record, std::vector<Share> shares);
  void rewrite(const Task& task, api::TaskRecord record,
               Reason reason);  // it stays waiting, or stays with processes
  void setHoldsCpus(const Task& frozen, bool holds);
  void chargeGap(const Task& restored) { accounts_.chargeGap(restored); }
  void noteRound() { accounts_.noteRound(); }
  void measure(const Task& task, std::size_t part, const api::MemoryUse& use);
  void endRun(const Task& task);  // it waits again, and keeps its ordinal, attempt, reason and dump
  void restUntil(const Task& task, Time time) { agenda_.setAlarm(edit(task).restsUntil = time); }
  void noteFailedDump(const Task& task, Time retryAt) {
    calendar_.touchAt(edit(task).dumpRestsUntil = retryAt, task);
  }
  void noteStoreGone(const Task& task, Time since) { edit(task).storeGoneSince = since; }
  void noteParkingWarnings(const Task& task, int count) { edit(task).parkingWarnings = count; }
  void noteFallbackWarning(const Task& task) { edit(task).warnedOfFallback = true; }
  void noteDisplacement(const Task& victim, const Task& preemptor, Time restsUntil);

 private:
  // The Model owns every job and task, so it alone may change what it handed out as const.
  static Job& edit(const Job& job) { return const_cast<Job&>(job); }
  static Task& edit(const Task& task) { return const_cast<Task&>(task); }

  NodeIndex nodeNamed(const std::string& name);
  void setPods(NodeIndex index, const std::optional<api::PodLoad>& pods);
  Holder& licenseNamed(const std::string& name);
  void recounting(const std::function<void()>& change);  // no task is counted meanwhile
  void rulesHaveChanged();
  void nodesHaveChanged();
  void occupy(const Task& task);
  void vacate(const Task& task);
  void count(const Task& task, int sign);
  void setRecord(Task& task, api::TaskRecord record);
  void followOrders(Task& task);

  Settings settings_;
  Tiers tiers_;
  Accounts accounts_;
  Nodes nodes_;
  std::map<std::string, Holder> licenses_;
  std::map<std::string, api::ReservationSpec> reservations_;
  std::map<std::string, std::set<std::string>> avoidedNodes_;  // by namespace
  bool clusterHasChanged_ = false;
  std::set<NodeIndex> toShrink_;  // their lasting pods may not be what `absent` says

  Jobs jobs_;
  Queue queue_;
  Demands demands_;
  std::set<const Holder*> closingNodes_;
  Calendar calendar_;
  TaskSet frozen_;
  TaskSet outOfTurn_;
  std::set<std::pair<Time, const Task*>> runsByEnd_;
  std::int64_t heldCpus_ = 0;
  std::int64_t leavingCpus_ = 0;

  std::map<std::string, std::int64_t> dumpedBytes_;
  Agenda agenda_;
  Journal journal_;
};

// The model as a question sees it: with its own calendar, or with a forecast's copy.
struct Scene {
  const Model& model;
  const Calendar& calendar;

  explicit Scene(const Model& live) : model(live), calendar(live.calendar()) {}
  Scene(const Model& live, const Calendar& draft) : model(live), calendar(draft) {}

  Time now() const { return model.now(); }
  const Node& node(NodeIndex index) const { return model.nodes()[index]; }
  const Members& membersFor(const Job& job) const { return model.nodes().membersOf(*job.group); }
  const Timeline<SpanTag>& timeline() const { return calendar.timeline(); }
  const std::vector<Span>& spans(NodeIndex index) const { return timeline().spans(index); }
  bool covers(const Span& span, Time at) const { return timeline().covers(span, at); }
  Resources idleOn(NodeIndex index) const { return node(index).capacity - timeline().underWay(index); }
};

}  // namespace giveway::scheduler
