#include "cli/client/operator_port.hpp"

#include <nlohmann/json.hpp>
#include <thread>

#include "api/json.hpp"
#include "input/file.hpp"
#include "kube/pause.hpp"

namespace giveway::cli {
namespace {

constexpr int kStandingBy = 503;
constexpr int kTriesForLeader = 8;
constexpr Duration kPatienceForFigures = std::chrono::seconds{2};

}  // namespace

OperatorPort::OperatorPort(Cluster& cluster) : cluster_(cluster) {
  auto settings = cluster.publishedSettings();
  service_ = settings["logsService"];
  url_ = settings["logsUrl"];
  if (!url_.empty()) direct_.emplace(net::HttpsSettings{.url = url_, .authority = settings["ca.crt"]});
  if (url_.empty() && service_.empty()) {
    throw std::runtime_error(
        "the cluster does not say where logs are served: the ConfigMap kube-public/giveway needs logsUrl or "
        "logsService");
  }
}

// A Service picks an operator anew for each request, and only the leader can answer.
kube::Reply OperatorPort::get(const std::string& target, const std::string& token,
                              const std::stop_token& stop) {
  kube::Reply reply{kStandingBy};
  for (int tries = 0; reply.status == kStandingBy && tries < kTriesForLeader; ++tries)
    reply = getOnce(target, token, stop);
  return reply;
}

kube::Reply OperatorPort::getOnce(const std::string& target, const std::string& token,
                                  const std::stop_token& stop) {
  const std::map<std::string, std::string> headers{{"Giveway-Log-Token", token}};
  if (!direct_) return cluster_.client().getPath(service_ + target, headers, stop);
  try {
    const net::HttpsResponse response = direct_->send({.target = target, .headers = headers}, stop);
    return {response.status, response.body, response.status == 200 ? "" : input::trimmed(response.body)};
  } catch (const std::runtime_error& error) {
    return {.error = url_ + ": " + error.what()};
  }
}

std::optional<api::MemoryByNode> memoryInUse(Cluster& cluster, const api::Job* job) {
  std::stop_source tooLate;
  const std::jthread clock([&](const std::stop_token& answered) {
    kube::pause(kPatienceForFigures, answered);
    tooLate.request_stop();
  });
  try {
    const std::string subject = job != nullptr ? job->metadata.qualifiedName() : "nodes";
    const kube::Reply reply = OperatorPort(cluster).get(
        "/memory/" + subject, job != nullptr ? job->status.logToken : "none", tooLate.get_token());
    if (!reply.ok()) return std::nullopt;
    return api::read<api::MemoryByNode>(nlohmann::json::parse(reply.body));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace giveway::cli
