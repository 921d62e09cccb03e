// The cluster as a command sees it. Every call throws std::runtime_error if the API server refuses or is
// away.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "api/cluster.hpp"
#include "api/job.hpp"
#include "kube/client.hpp"

namespace giveway::cli {

// Empty members are taken from the environment and the kubeconfig, as kubectl takes them.
struct Access {
  std::string kubeconfig;
  std::string context;
  std::string space;
};

struct JobList {
  std::vector<api::Job> jobs;  // oldest first
  bool everyones = false;      // from all namespaces
  std::string version;
};

class Cluster {
 public:
  explicit Cluster(const Access& access = {});

  const std::string& space() const { return space_; }
  bool spaceWasNamed() const { return spaceWasNamed_; }
  kube::Client& client() { return client_; }

  // Each is fetched once.
  const std::vector<api::Node>& nodes();
  const std::vector<api::Tier>& tiers();
  const std::vector<api::Account>& accounts();
  std::optional<std::vector<api::Reservation>> reservations();  // nothing if we may not list them

  const api::Node* nodeNamed(const std::string& name);
  const api::Tier* tierNamed(const std::string& name);  // the default tier for no name
  const api::Account* accountOf(const std::string& space);
  std::vector<std::string> pools();
  bool hasPool(const std::string& name);  // without fetching the other pools' nodes

  JobList jobsIn(const std::string& space, std::optional<JobId> id = {});
  // Everyone's, or only those of our own namespace where we may see no more.
  JobList visibleJobs(std::optional<JobId> id = {});
  std::optional<api::Job> job(const std::string& space, const std::string& name);

  std::optional<api::Job> create(const api::Job& job);  // nothing if the name is taken
  void remove(const api::Job& job);
  // `members` is JSON, such as "hold":true.
  void patchSpec(const api::Job& job, const std::string& members);
  bool patchSpecIfUnchanged(const api::Job& job, const std::string& members);
  void patchSpec(const api::Node& node, const std::string& members);

  // The job once `isReached` holds, `patience` is over or a stop is requested. It outlasts an outage of the
  // API server, and throws if the job is deleted.
  api::Job await(api::Job job, const std::function<bool(const api::Job&)>& isReached,
                 std::optional<Duration> patience, const std::stop_token& stop);
  // Reports each change since `list` was made, without end.
  [[noreturn]] void watch(const JobList& list,
                          const std::function<void(const api::Job&, bool deleted)>& onChange);

  // What the operator publishes for clients.
  std::map<std::string, std::string> publishedSettings();

 private:
  Cluster(const Access& access, const kube::Config& config);

  std::string space_;
  bool spaceWasNamed_;
  kube::Client client_;
  std::optional<std::vector<api::Node>> nodes_;
  std::optional<std::vector<api::Tier>> tiers_;
  std::optional<std::vector<api::Account>> accounts_;
  std::optional<std::vector<api::Reservation>> reservations_;
};

Time now();

}  // namespace giveway::cli
