// Reaching the operator with a kubeconfig: through the API server's proxy, or at an address of its own.
#include <nlohmann/json.hpp>

#include "api/base64.hpp"
#include "cli/kube/kube_gateway.hpp"

namespace giveway::cli {

std::map<std::string, std::string>& KubeGateway::published() {
  using Settings = std::map<std::string, std::string>;
  if (published_) return *published_;
  const kube::Reply reply = client_.get({{"v1", "configmaps"}, "kube-public", "giveway"});
  return published_.emplace(reply.status == api::status::kNotFound ? Settings()
                                                                   : bodyOf(reply).value("data", Settings()));
}

// A Service picks an operator anew for each request, and only the leader can answer.
Answer KubeGateway::askOperator(const api::Call& call, const std::stop_token& stop) {
  constexpr int kTriesForLeader = 8;
  try {
    const std::string token = published()[api::kViewTokenKey];
    if (token.empty()) {
      published_.reset();
      return {.error =
                  "the ConfigMap kube-public/giveway has no viewToken, so the operator has yet to run, or is "
                  "older than this program"};
    }
    const std::string question = api::toBase64(api::encode(api::Question{.call = call, .space = space_}));
    Answer answer{api::status::kAway};
    for (int tries = 0; answer.status == api::status::kAway && tries < kTriesForLeader; ++tries)
      answer = askOnce({{api::kQuestionHeader, question}, {api::kViewTokenHeader, token}}, stop);
    return answer;
  } catch (const std::runtime_error& error) {
    return {.error = error.what()};
  }
}

Answer KubeGateway::askOnce(const std::map<std::string, std::string>& headers, const std::stop_token& stop) {
  const std::string& url = published()["logsUrl"];
  const std::string& service = published()["logsService"];
  if (url.empty() && service.empty()) {
    return {.status = api::status::kInvalid,
            .error =
                "the cluster does not say where the operator is: the ConfigMap kube-public/giveway needs "
                "logsUrl or logsService"};
  }
  if (url.empty()) {
    const kube::Reply reply = client_.getPath(service + "/view", headers, stop);
    return answerOf(reply.status, reply.ok() ? reply.body : reply.error);
  }
  try {
    if (!direct_) direct_.emplace(net::HttpsSettings{.url = url, .authority = published()["ca.crt"]});
    const net::HttpsResponse response = direct_->send({.target = "/view", .headers = headers}, stop);
    return answerOf(response.status, response.body);
  } catch (const std::runtime_error& error) {
    return {.error = url + ": " + error.what()};
  }
}

}  // namespace giveway::cli
