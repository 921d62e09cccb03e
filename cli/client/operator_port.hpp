// The operator's port for what no status holds: jobs' output, and the memory that they use.
#pragma once

#include "api/memory.hpp"
#include "cli/client/cluster.hpp"
#include "net/https_client.hpp"

namespace giveway::cli {

class OperatorPort {
 public:
  explicit OperatorPort(Cluster& cluster);  // throws if the cluster does not say where it is

  kube::Reply get(const std::string& target, const std::string& token, const std::stop_token& stop);

 private:
  kube::Reply getOnce(const std::string& target, const std::string& token, const std::stop_token& stop);

  Cluster& cluster_;
  std::string service_;
  std::string url_;
  std::optional<net::HttpsClient> direct_;
};

// Of one job, or with none of all. Nothing if the operator does not answer soon.
std::optional<api::MemoryByNode> memoryInUse(Cluster& cluster, const api::Job* job = nullptr);

}  // namespace giveway::cli
