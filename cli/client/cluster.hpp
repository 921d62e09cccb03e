// The cluster as a command sees it, by either way in. Every call throws std::runtime_error if it is refused
// or nobody answers.
#pragma once

#include "cli/client/gateway.hpp"

namespace giveway::cli {

class Cluster {
 public:
  explicit Cluster(const Access& access = {})
      : spaceWasNamed_(!access.space.empty()), gateway_(openGateway(access)) {}

  Gateway& gateway() { return *gateway_; }
  bool spaceWasNamed() const { return spaceWasNamed_; }
  const std::string& name();  // throws Outage if neither the history nor the operator has answered
  void requireAmong(const Words& clusters);  // as --clusters names them
  bool isKnownToSendNoMail();
  api::View site();  // what the operator says of its settings; throws Outage

  // Each is fetched once.
  const std::string& space();
  const api::User& caller();
  const std::vector<api::User>& users();
  const std::vector<api::Node>& nodes();  // that run jobs
  const std::vector<api::Tier>& tiers();
  const std::vector<api::Account>& accounts();
  const std::vector<api::Pool>& poolObjects();
  const std::vector<api::Reservation>& reservations();

  std::string spaceOf(const std::string& user);  // by login or uid; anything else is taken for a namespace
  std::string whose();                           // for a sentence about the jobs in space()
  const api::Node* nodeNamed(const std::string& name);
  const api::Tier* tierNamed(const std::string& name);  // the default tier for no name
  const api::Account* accountNamed(const std::string& name);
  const std::vector<std::string>& pools();
  const api::Pool* poolNamed(const std::string& name);
  api::PoolSpec rulesOfPool(const std::string& name);
  std::vector<std::string> poolsOf(const api::JobSpec& spec);  // those that it names, or the default, or all
  const api::Reservation* maintenanceOn(const api::Node& node);  // that is under way
  api::Precedence precedenceOf(const api::Job& job);  // all zero if the operator does not answer soon
  api::Loads loads();
  std::vector<api::TreeRow> tree();  // throws Outage if the operator is away

  JobList jobs(const api::ListJobs& query);  // other people's without what is private
  std::optional<api::Job> job(const std::string& space, const std::string& name);

  // From the history; they throw NoHistory.
  std::vector<api::Attempt> records(api::ListRecords query);
  std::vector<api::Job> endedJobs(api::ListEnded query, std::size_t atLeast);  // the latest first
  api::View askHistory(const api::Call& call, Reach reach);

  // The job once `isReached` holds, `patience` is over or a stop is requested. It outlasts an outage, and
  // throws if the job is deleted.
  api::Job await(api::Job job, const Gateway::JobTest& isReached, std::optional<Duration> patience,
                 const std::stop_token& stop);

  // Reports each change since `query` gave `list`, without end.
  [[noreturn]] void watch(const api::ListJobs& query, const JobList& list, const Gateway::OnChange& onChange);

  // Of one job, or with none of all. Nothing if the operator does not answer soon.
  std::optional<api::MemoryByNode> memoryInUse(const api::Job* job = nullptr);

 private:
  bool spaceWasNamed_;
  std::string name_;
  bool hasWarnedOfHistory_ = false;
  std::unique_ptr<Gateway> gateway_;
  std::optional<std::string> space_;
  std::optional<api::User> caller_;
  std::optional<std::vector<api::User>> users_;
  std::optional<std::vector<api::Node>> nodes_;
  std::optional<std::vector<api::Tier>> tiers_;
  std::optional<std::vector<api::Account>> accounts_;
  std::optional<std::vector<api::Pool>> pools_;
  std::optional<std::vector<std::string>> poolNames_;
  std::optional<std::vector<api::Reservation>> reservations_;
  std::optional<std::string> precedenceSpace_;  // whose are known; empty for everyone's
  std::map<JobId, api::Precedence> precedences_;
};

Time now();

}  // namespace giveway::cli
