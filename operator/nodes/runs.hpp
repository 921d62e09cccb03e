// The runs that are recorded, beside those that the nodes report. Assignments are made from recorded statuses
// alone, which is what keeps an agent from hearing of anything before the API server has.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include <deque>
#include "api/abilities.hpp"
#include "operator/controller/context.hpp"
#include "operator/nodes/verdicts.hpp"

namespace giveway::controller {

api::ArrayPlace placeIn(const std::vector<int>& indices, JobId arrayJobId, int ordinal);

class Runs {
 public:
  explicit Runs(Context& context) : context_(context) {}

  // `job` holds a status that the API server has, and stays where it is until forget().
  void recorded(const api::Job& job, const std::vector<int>& indices);
  void forget(const std::string& jobUid);
  // Keeps the runs of an unreadable job as they are, until the job is recorded or forgotten.
  void leaveAlone(const std::string& jobUid);
  bool leavesAlone(const std::string& jobUid) const { return leftAlone_.contains(jobUid); }
  std::string jobLeftAloneOn(const std::string& node) const;  // one that has processes there, or empty

  void describe(const api::Node& node) {
    nodes_[node.metadata.name].pool = node.spec.pool;
    nodes_[node.metadata.name].hasProlog = std::ranges::count(node.status.abilities, api::kRunsProlog) > 0;
  }
  void connected(const std::string& node, const api::Peer& identity);
  void reported(const std::string& node, const std::vector<api::ReportedRun>& runs);
  void reportedDumps(const std::string& node, const std::vector<std::string>& dumps);
  void beginRemovingDumps();  // not before all nodes could tell of those that a restore has forgotten
  void lostContact(const std::string& node, Contact contact);
  void nodeDeleted(const std::string& node, Contact contact);  // again when its lease has passed
  std::string poolOf(const std::string& node) const {
    return nodes_.contains(node) ? nodes_.at(node).pool : "";
  }
  std::set<api::RunKey> attemptsOnNodes() const;  // with a result to come; without their restores
  const api::Peer& identityOf(const std::string& node) const { return nodes_.at(node).identity; }
  // By node, the runs of these tasks, or of all for no indices.
  std::vector<std::pair<std::string, api::RunKey>> runsOf(const std::string& jobUid,
                                                          const std::vector<int>& indices) const;
  void noteDeletion(const std::string& jobUid) { deletedJobs_.insert(jobUid); }
  void recallResults(const api::Attempt& inHistory);
  void placedAnew(const std::string& jobUid, const api::TaskRecord& record);
  void setKnownJobs(std::function<bool(const api::RunKey&)> isKnown) { isKnown_ = std::move(isKnown); }
  api::PartUse guessedUseOf(const api::RunKey& key, const api::Part& part, Duration ranFor);
  void releaseResults();  // that the history has, once the Lease has been renewed since
  std::set<std::string> nodesInUse() const;
  // A job that runs as this uid on the node: the preferred one if it does.
  const api::Job* jobOn(const std::string& node, std::uint32_t uid, const std::string& preferredUid) const;

  // Whether the operator has given up on one of the node's runs, but has not yet recorded that. An assignment
  // would then thaw the run while another attempt may be starting, so none may be sent.
  bool mustStayUninformed(const std::string& node) const;
  api::Assignment assignmentFor(const std::string& node);
  void withdrawThaws();  // that nodes may make unasked, and that the core no longer wants
  void resendWhatAwaitsTheKey() {
    changedNodes_.merge(awaitingKey_);
    awaitingKey_.clear();
  }
  bool hasChangedNodes() const { return !changedNodes_.empty(); }
  void resendWhatAwaitsSources() { changedNodes_.merge(std::exchange(awaitingSources_, {})); }
  std::set<std::string> takeChangedNodes() { return std::exchange(changedNodes_, {}); }

 private:
  struct Run {
    const api::Job* job = nullptr;
    api::TaskRecord record;
    std::optional<api::ArrayPlace> array;
    std::map<std::string, Contact> deletedNodes;  // a later node of the same name may be another machine
    bool givenUp = false;
    std::string imageDigest;
    std::optional<api::RunKey> thawsAfter;  // as its node was last told
    std::optional<api::Attempt> ending;     // if it is true only once it is recorded
  };
  struct Seen {
    api::ReportedRun report;
    std::optional<Time> strayUntil;
    bool blamed = false;
    Time endedAt;
    std::optional<api::Attempt> forgotten;  // etcd was restored from before its job was made
    bool isTakenIn = false;
  };
  struct StoredResult {
    std::int64_t mark;
    std::string node;
    api::RunKey key;
  };
  struct Node {
    std::set<api::RunKey> assigned;
    std::map<api::RunKey, Seen> seen;
    std::map<api::RunKey, Seen> released;  // results that it may have dropped, as the history has them
    std::set<api::RunKey> specSent;
    std::vector<scheduler::Stray> strays;
    std::vector<std::string> dumps;   // that it sees
    std::vector<api::RunKey> stored;  // results, of which it has yet to hear that
    api::Peer identity;
    std::string pool;
    bool hasProlog = false;
    Contact contact = Contact::Silent;
    std::optional<Contact> deleted;  // until a node of its name connects

    const Seen* find(const api::RunKey& key) const;
  };

  void drop(std::map<api::RunKey, Run>::iterator run);
  void touch(const Run& run);
  void stopLeavingAlone(const std::string& jobUid);
  void keepDumps(const std::string& jobUid, std::set<std::string> names);
  std::vector<std::string> needlessDumpsOn(const Node& node) const;
  bool takeIfOnlyMemory(const std::string& node, api::RunState before, const api::ReportedRun& report);
  const api::TaskRecord* latestRecordOf(const api::RunKey& key) const;
  const api::TaskRecord& recordInForce(const api::RunKey& key) const;
  bool blames(const std::string& node, const api::RunKey& key, const api::Outcome& outcome);
  std::optional<api::RunKey> thawsAfter(const api::RunKey& key) const;
  void evaluate(const api::RunKey& key);

  // For the history (results.cpp).
  api::Attempt attemptOf(const api::Job& job, const api::TaskRecord& record, std::optional<int> index) const;
  static std::optional<int> indexOf(const Run& run) {
    return run.array ? std::optional(run.array->index) : std::nullopt;
  }
  void noteAbandonment(const api::RunKey& key, const Run& run);
  void noteEnd(const api::RunKey& key, Run& run, const Judgement& judgement);
  void hearOfStray(const std::string& node, Seen& seen);
  api::Order orderForForgotten(const api::RunKey& key, const api::Attempt& attempt) const;

  void countStrays(const std::string& name);
  api::Order orderFor(const api::RunKey& key, const Run& run, const std::string& name) const;
  std::optional<api::RunSpec> specFor(const api::RunKey& key, const Run& run, const std::string& node);
  bool addSources(const api::RunKey& key, const Run& run, const std::string& node, api::RunSpec& spec);

  Context& context_;
  std::map<api::RunKey, Run> runs_;
  std::map<std::string, Node> nodes_;
  std::set<std::string> changedNodes_;
  std::set<api::RunKey> thawingUnasked_;
  std::set<std::string> awaitingKey_;      // nodes with a run whose variables cannot be opened yet
  std::set<std::string> awaitingSources_;  // or whose Secrets are being read
  std::deque<StoredResult> storedResults_;
  std::set<std::string> leftAlone_;
  bool removesDumps_ = false;
  std::function<bool(const api::RunKey&)> isKnown_;
  std::set<std::string> deletedJobs_;       // since a restore, whose runs must not pass for forgotten ones
  std::set<api::RunKey> forgottenAndOver_;  // one part has ended them, or a later attempt has begun
  std::map<std::string, std::set<std::string>> neededDumps_;  // by job UID; also those that may yet be made
};

}  // namespace giveway::controller
