// The way in with a kubeconfig. What the user may read comes from the API server, and the rest of the queue
// from the operator's port.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cli/client/gateway.hpp"
#include "kube/client.hpp"
#include "net/https_client.hpp"

namespace giveway::cli {

class KubeGateway : public Gateway {
 public:
  KubeGateway(const kube::Config& config, const std::string& space)
      : space_(valueOr(space, config.space)), client_(config) {}

  std::string ownSpace() override { return space_; }
  Words ownNames() override;
  std::vector<api::User> users(bool onlyCaller) override;
  api::View objects(const std::string& plural) override;
  bool hasPool(const std::string& name) override;
  JobList jobs(const api::ListJobs& query) override;
  void jobsInPages(const api::ListJobs& query, const OnPage& onPage) override;
  void freshenOutlooks(std::span<api::Job> jobs) override;
  std::optional<api::Loads> loads() override;

  std::optional<api::Job> create(api::Job job, const api::Variables& inherited,
                                 const std::stop_token& stop) override;
  void remove(const api::Job& job) override;
  void change(const api::Job& job, const api::JobChange& change) override;
  void patchSpec(const api::Node& node, const std::string& patch) override;

  std::optional<api::Job> awaitChange(const api::Job& job, const JobTest& isReached,
                                      std::chrono::seconds patience, const std::stop_token& stop) override;
  void watch(const JobList& list, const std::string& space, const OnChange& onChange) override;

  Answer askOperator(const api::Call& call, const std::stop_token& stop) override;
  api::View askHistory(const api::Call& call, Reach reach) override;
  Answer askToEnter(const api::EnterJob& call) override;
  net::TlsStream dial(const api::Entrance& entrance) override;
  Words backUp(const std::string& file) override;
  Words restore(const std::string& file) override;
  Examination examineApiServer(Bytes etcdQuota) override;

 private:
  JobList storedJobs(const api::ListJobs& query);
  std::vector<api::Job> arrayWithTask(api::ListJobs query);
  void request(const api::Job& job, const api::JobChange& change);
  kube::Reply whoAmI();
  const std::string& ownName();
  std::map<std::string, std::string>& published();  // the ConfigMap kube-public/giveway
  Answer askOnce(const std::string& question, const std::stop_token& stop);
  std::optional<api::JobRequest::Status> answerTo(const api::JobRequest::Spec& spec, Duration patience);
  bool proveAdministrator();
  bool obtainPass();                   // false if the operator does not answer
  std::string requireAdministrator();  // returns the operator's namespace

  std::string space_;
  kube::Client client_;
  std::optional<std::string> ownName_;
  bool hasWarned_ = false;
  std::optional<std::string> pass_;  // empty if none can be had
  std::optional<bool> isAdministrator_;
  std::optional<std::map<std::string, std::string>> published_;
  std::optional<net::HttpsClient> direct_;
};

class Forbidden : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void requireSuccess(const kube::Reply& reply);
nlohmann::json bodyOf(const kube::Reply& reply);

inline kube::Kind kindNamed(const std::string& plural) { return {api::kApiVersion, plural}; }
inline kube::Kind jobKind() { return kindNamed("preemptiblejobs"); }
inline kube::ObjectRef refOf(const api::Job& job) {
  return {jobKind(), job.metadata.space, job.metadata.name};
}

}  // namespace giveway::cli
