#include "cli/client/logs.hpp"

#include <fmt/core.h>

#include "cli/client/entries.hpp"
#include "cli/client/words.hpp"
#include "kube/pause.hpp"
#include "net/https_client.hpp"
#include "net/text_file.hpp"

namespace giveway::cli {
namespace {

using namespace std::chrono_literals;

constexpr int kNotFound = 404;
constexpr int kNotStarted = 409;
constexpr int kStandingBy = 503;
constexpr int kTriesForLeader = 8;
constexpr Duration kPollInterval = 1s;
constexpr Duration kPatience = 10s;

class LogSource {
 public:
  explicit LogSource(Cluster& cluster) : cluster_(cluster) {
    auto settings = cluster.publishedSettings();
    service_ = settings["logsService"];
    url_ = settings["logsUrl"];
    if (!url_.empty()) direct_.emplace(net::HttpsSettings{.url = url_, .authority = settings["ca.crt"]});
    if (url_.empty() && service_.empty()) {
      throw std::runtime_error(
          "the cluster does not say where logs are served: the ConfigMap kube-public/giveway needs logsUrl "
          "or "
          "logsService");
    }
  }

  // Copies from `offset` to the end of the file as it is now. Returns the reply that ended the copying.
  kube::Reply drain(const api::Job& job, const LogStream& stream, std::size_t& offset,
                    const std::stop_token& stop) {
    for (;;) {
      kube::Reply reply = fetch(job, stream, offset, stop);
      // A Service picks an operator anew for each request, and only the leader has logs.
      for (int tries = 1; reply.status == kStandingBy && tries < kTriesForLeader; ++tries)
        reply = fetch(job, stream, offset, stop);
      if (!reply.ok()) return reply;
      stream.write(reply.body);
      offset += reply.body.size();
      if (reply.body.empty()) return reply;
    }
  }

 private:
  kube::Reply fetch(const api::Job& job, const LogStream& stream, std::size_t offset,
                    const std::stop_token& stop) {
    std::string target = fmt::format("/logs/{}/{}?offset={}", job.metadata.space, job.metadata.name, offset);
    if (stream.index) target += fmt::format("&index={}", *stream.index);
    if (stream.rank) target += fmt::format("&rank={}", *stream.rank);
    if (stream.errors) target += "&stream=stderr";
    const std::map<std::string, std::string> headers{{"Giveway-Log-Token", job.status.logToken}};
    if (!direct_) return cluster_.client().getPath(service_ + target, headers, stop);
    try {
      const net::HttpsResponse response = direct_->send({.target = target, .headers = headers}, stop);
      return {response.status, response.body, response.status == 200 ? "" : net::trimmed(response.body)};
    } catch (const std::runtime_error& error) {
      return {.error = url_ + ": " + error.what()};
    }
  }

  Cluster& cluster_;
  std::string service_;
  std::string url_;
  std::optional<net::HttpsClient> direct_;
};

bool isOutage(const kube::Reply& reply) { return reply.status == 0 || reply.status >= 500; }

std::runtime_error failure(const api::Job& job, const kube::Reply& reply) {
  return std::runtime_error(fmt::format("cannot read the output of job {}: {}", label(job), reply.error));
}

// Only this long is an outage waited out, where no more output is to come.
void drainOrThrow(LogSource& source, const api::Job& job, const LogStream& stream, std::size_t& offset,
                  const std::stop_token& stop) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (;;) {
    const kube::Reply reply = source.drain(job, stream, offset, stop);
    if (reply.ok() || stop.stop_requested()) return;
    if (!isOutage(reply) || std::chrono::steady_clock::now() > deadline) throw failure(job, reply);
    kube::pause(kPollInterval, stop);
  }
}

void requireStarted(const api::Job& job) {
  if (job.status.startTime) return;
  const char* what = hasEnded(job) ? "ended without starting" : "has not started";
  throw InputError(fmt::format("job {} {}, so it has no output. {}", label(job), what, job.status.message));
}

bool isComplete(const api::Job& job, std::optional<int> index) {
  if (!index) return hasEnded(job);
  return std::ranges::any_of(taskEntriesOf(job, Waiting::OneByOne), [&](const Entry& task) {
    return api::isFinal(task.phase) && (!task.isTask() || task.indices.front() == *index);
  });
}

}  // namespace

void copyLog(Cluster& cluster, const api::Job& job, const LogStream& stream) {
  requireStarted(job);
  LogSource source(cluster);
  std::size_t offset = 0;
  drainOrThrow(source, job, stream, offset, {});
}

api::Job followLogs(Cluster& cluster, api::Job job, const std::vector<LogStream>& streams,
                    const std::stop_token& stop) {
  LogSource source(cluster);
  const auto hasBegun = [](const api::Job& seen) { return seen.status.startTime || hasEnded(seen); };
  job = cluster.await(job, hasBegun, {}, stop);
  if (stop.stop_requested()) return job;
  requireStarted(job);

  const auto isOver = [&](const api::Job& seen) { return isComplete(seen, streams.front().index); };
  std::vector<std::size_t> offsets(streams.size());
  while (!isOver(job) && !stop.stop_requested()) {
    for (std::size_t stream = 0; stream < streams.size(); ++stream) {
      const kube::Reply reply = source.drain(job, streams[stream], offsets[stream], stop);
      // The start is recorded before the node has made the file.
      const bool isEarly = reply.status == kNotStarted || reply.status == kNotFound;
      if (!reply.ok() && !isEarly && !isOutage(reply)) throw failure(job, reply);
    }
    job = cluster.await(job, isOver, kPollInterval, stop);
  }
  if (job.status.reason == "LaunchFailed") return job;  // there may be no file; the status says why
  for (std::size_t stream = 0; stream < streams.size(); ++stream)
    drainOrThrow(source, job, streams[stream], offsets[stream], stop);
  return job;
}

}  // namespace giveway::cli
