#include "kube/client.hpp"

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <utility>

#include <nlohmann/json.hpp>

#include "input/file.hpp"
#include "kube/credentials.hpp"
#include "kube/pause.hpp"
#include "net/https_client.hpp"

namespace giveway::kube {
namespace {

using namespace std::chrono_literals;

constexpr int maxRetries = 4;
constexpr std::chrono::seconds longestRetryAfter = 10s;
constexpr std::size_t maxLineBytes = std::size_t{64} << 20;
constexpr const char* jsonType = "application/json";
constexpr const char* metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

std::string pathOf(const Kind& kind, const std::string& space) {
  const bool isCore = kind.apiVersion.find('/') == std::string::npos;
  return (isCore ? "/api/" : "/apis/") + kind.apiVersion +
         (space.empty() ? "" : "/namespaces/" + net::percentEncode(space)) + "/" + kind.plural;
}

// Anything else would change what a path means: deleting the name "" would delete the whole collection.
bool isPathSegment(const std::string& name) {
  return !name.empty() && name != "." && name != ".." && name.find_first_of("/%") == std::string::npos;
}

Reply refuseName(const std::string& name) {
  return {.status = 400, .error = "\"" + name + "\" cannot be the name of an object or a namespace"};
}

// The message of a Status object, or else the start of whatever came.
std::string wordsOf(const net::HttpsResponse& response) {
  const auto status = nlohmann::json::parse(response.body, nullptr, false);
  const auto message = status.find("message");
  std::string words = message != status.end() && message->is_string()
                          ? message->get<std::string>()
                          : input::trimmed(response.body.substr(0, 200));
  words += " (HTTP " + std::to_string(response.status) + ")";
  if (response.status == 401) words += "; the credentials were refused, so renew them";
  return words;
}

}  // namespace

// The connections of one kind of call. They are dropped together when the client certificate changes, and
// when one fails: after a restart of the server, each of the others would fail a call of its own.
class Connections {
 public:
  Connections(const Config& config, std::chrono::seconds silenceLimit)
      : settings_{.url = config.server,
                  .authority = config.authority,
                  .serverName = config.serverName,
                  .silenceLimit = silenceLimit,
                  .proxyUrl = config.proxyUrl} {}

  net::HttpsResponse send(net::HttpsRequest request, const Credentials& credentials,
                          const std::stop_token& stop) {
    request.headers.try_emplace("Accept", jsonType);
    sign(request, credentials);
    const auto client = clientFor(credentials.identity);
    try {
      return client->send(request, stop);
    } catch (const std::runtime_error&) {
      const std::lock_guard lock(mutex_);
      if (client_ == client) client_.reset();
      throw;
    }
  }

  net::TlsStream upgrade(net::HttpsRequest request, const Credentials& credentials) {
    sign(request, credentials);
    std::unique_lock lock(mutex_);
    net::HttpsSettings settings = settings_;
    lock.unlock();
    settings.identity = credentials.identity;
    return net::upgradeHttps(settings, request);
  }

  void drop() {
    const std::lock_guard lock(mutex_);
    client_.reset();
  }

 private:
  static void sign(net::HttpsRequest& request, const Credentials& credentials) {
    request.headers["User-Agent"] = "giveway";
    if (!credentials.token.empty()) request.headers["Authorization"] = "Bearer " + credentials.token;
  }

  std::shared_ptr<net::HttpsClient> clientFor(const std::optional<net::Identity>& identity) {
    const std::lock_guard lock(mutex_);
    if (!client_ || settings_.identity != identity) {
      settings_.identity = identity;
      client_ = std::make_shared<net::HttpsClient>(settings_);
    }
    return client_;
  }

  std::mutex mutex_;
  net::HttpsSettings settings_;
  std::shared_ptr<net::HttpsClient> client_;
};

struct Client::Impl {
  explicit Impl(Config config)
      : server(config.server),
        calls(config, 30s),
        watches(config, kLongestWatchSilence),
        credentials(std::move(config)) {}

  Reply send(const net::HttpsRequest& request, const std::stop_token& stop = {}) {
    return sendOver(calls, request, stop);
  }

  Reply sendOver(Connections& connections, const net::HttpsRequest& request,
                 const std::stop_token& callersStop) {
    std::stop_source stop;
    const auto requestStop = [&stop] { stop.request_stop(); };
    const std::stop_callback onAbort(aborted.get_token(), requestStop);
    const std::stop_callback onCallersStop(callersStop, requestStop);
    const std::stop_token dropped = currentConnections().get_token();
    const std::stop_callback onDrop(dropped, requestStop);
    const std::string what =
        request.method + " " + server + request.target.substr(0, request.target.find('?'));
    try {
      auto response = sendWithRetries(connections, request, stop.get_token());
      if (response.status / 100 == 2) return {.status = response.status, .body = std::move(response.body)};
      const std::string words = wordsOf(response);
      // An admission policy's own sentence says it all.
      const std::string denial = "' denied request: ";
      const std::size_t at = words.find(denial);
      return {.status = response.status,
              .error = at != std::string::npos ? words.substr(at + denial.size()) : what + ": " + words};
    } catch (const std::exception& error) {
      const bool silent = dropped.stop_requested() || dynamic_cast<const net::Silence*>(&error) != nullptr;
      return {.error = what + ": " + (silent ? "no answer in time" : error.what()), .silent = silent};
    }
  }

  std::stop_source currentConnections() {
    const std::lock_guard lock(mutex);
    return current;
  }

  void dropConnections() {
    calls.drop();
    watches.drop();
    std::unique_lock lock(mutex);
    std::stop_source former = std::exchange(current, {});
    lock.unlock();
    former.request_stop();
  }

  net::HttpsResponse sendWithRetries(Connections& connections, const net::HttpsRequest& request,
                                     const std::stop_token& stop) {
    bool renewed = false;
    for (int retries = 0; !stop.stop_requested(); ++retries) {
      const auto shown = credentials.current(stop);
      auto response = connections.send(request, *shown, stop);
      const bool busy = response.status == 429 || response.status >= 500;
      if (response.status == 401 && !renewed) {
        credentials.discard(shown);
        renewed = true;
      } else if (busy && response.retryAfter && retries < maxRetries) {
        pause(std::min(*response.retryAfter, longestRetryAfter), stop);
      } else {
        return response;
      }
    }
    throw std::runtime_error("cancelled");
  }

  // The request's target is what follows the object's own path.
  Reply sendTo(const ObjectRef& object, net::HttpsRequest request) {
    if (!isPathSegment(object.name)) return refuseName(object.name);
    if (!object.space.empty() && !isPathSegment(object.space)) return refuseName(object.space);
    request.target =
        pathOf(object.kind, object.space) + "/" + net::percentEncode(object.name) + request.target;
    return send(request);
  }

  Reply watch(Connections& connections, const std::string& target,
              const std::function<bool(std::string)>& onLine, const std::stop_token& stop) {
    std::string line;
    const auto splitIntoLines = [&](std::string_view bytes) {
      for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
        line += bytes.substr(0, end);
        bytes.remove_prefix(end + 1);
        if (stop.stop_requested() || !onLine(std::exchange(line, {}))) return false;
      }
      line += bytes;
      if (line.size() > maxLineBytes) throw std::runtime_error("an event is longer than 64 MiB");
      return true;
    };
    return sendOver(connections, {.target = target, .onData = splitIntoLines}, stop);
  }

  const std::string server;
  Connections calls;
  Connections watches;
  CredentialSource credentials;
  std::stop_source aborted;
  std::mutex mutex;
  std::stop_source current;  // stops the calls on the connections that there are now
};

Client::Client(Config config) : impl_(std::make_unique<Impl>(std::move(config))) {}
Client::~Client() = default;

Reply Client::get(const ObjectRef& object) { return impl_->sendTo(object, {}); }

Reply Client::create(const Kind& kind, const std::string& space, const std::string& json) {
  if (!space.empty() && !isPathSegment(space)) return refuseName(space);
  net::HttpsRequest request{.method = "POST",
                            .target = pathOf(kind, space) + "?fieldValidation=Strict",
                            .contentType = jsonType,
                            .body = json};
  Reply reply = impl_->send(request);
  // For its first seconds an API server refuses what a mutating policy matches. Ours goes by the manager's
  // name.
  if (reply.status != 503 || reply.error.find("Resource kind giveway.dev/") == std::string::npos)
    return reply;
  request.target += "&fieldManager=giveway-early";
  return impl_->send(request);
}

Reply Client::replace(const ObjectRef& object, const std::string& json) {
  return impl_->sendTo(object, {.method = "PUT", .contentType = jsonType, .body = json});
}

Reply Client::mergePatch(const ObjectRef& object, const std::string& patch) {
  return impl_->sendTo(object,
                       {.method = "PATCH", .contentType = "application/merge-patch+json", .body = patch});
}

Reply Client::apply(const ObjectRef& object, const std::string& json) {
  return impl_->sendTo(object, {.method = "PATCH",
                                .target = "?fieldManager=kubectl&force=true&fieldValidation=Strict",
                                .contentType = "application/apply-patch+yaml",
                                .body = json});
}

Reply Client::strategicPatch(const ObjectRef& object, const std::string& subresource,
                             const std::string& patch) {
  return impl_->sendTo(object, {.method = "PATCH",
                                .target = subresource,
                                .contentType = "application/strategic-merge-patch+json",
                                .body = patch});
}

Reply Client::jsonPatchStatus(const ObjectRef& object, const std::string& patch) {
  return impl_->sendTo(object, {.method = "PATCH",
                                .target = "/status",
                                .headers = {{"Accept", metadataOnly}},
                                .contentType = "application/json-patch+json",
                                .body = patch});
}

Reply Client::remove(const ObjectRef& object, const std::string& uid) {
  const nlohmann::json options = {{"preconditions", {{"uid", uid}}}};
  return impl_->sendTo(object,
                       {.method = "DELETE",
                        .contentType = jsonType,
                        .body = options.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)});
}

Reply Client::list(const Kind& kind, const std::string& query, const std::stop_token& stop) {
  return listIn(kind, "", query, stop);
}

Reply Client::watch(const Kind& kind, const std::string& query,
                    const std::function<bool(std::string)>& onLine, const std::stop_token& stop) {
  return impl_->watch(impl_->watches, pathOf(kind, "") + "?watch=true&" + query, onLine, stop);
}

Reply Client::listIn(const Kind& kind, const std::string& space, const std::string& query,
                     const std::stop_token& stop) {
  if (!space.empty() && !isPathSegment(space)) return refuseName(space);
  return impl_->send({.target = pathOf(kind, space) + "?" + query}, stop);
}

Reply Client::watchBriefly(const Kind& kind, const std::string& space, const std::string& query,
                           const std::function<bool(std::string)>& onLine, const std::stop_token& stop) {
  if (!space.empty() && !isPathSegment(space)) return refuseName(space);
  return impl_->watch(impl_->calls, pathOf(kind, space) + "?watch=true&" + query, onLine, stop);
}

net::TlsStream Client::upgradePath(const std::string& target,
                                   const std::map<std::string, std::string>& headers) {
  return impl_->calls.upgrade({.target = target, .headers = headers}, *impl_->credentials.current({}));
}

Reply Client::getPath(const std::string& target, const std::map<std::string, std::string>& headers,
                      const std::stop_token& stop) {
  return impl_->send({.target = target, .headers = headers}, stop);
}

Reply Client::postPath(const std::string& target, const std::map<std::string, std::string>& headers,
                       const std::string& body) {
  return impl_->send({"POST", target, headers, "application/json", body}, {});
}

void Client::dropConnections() { impl_->dropConnections(); }

void Client::abort() { impl_->aborted.request_stop(); }

}  // namespace giveway::kube
