#include "kube/informer.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <stdexcept>
#include <thread>

#include <future>
#include <nlohmann/json.hpp>

#include "kube/pause.hpp"
#include "net/https_client.hpp"

namespace giveway::kube {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

constexpr int pageSize = 500;
constexpr int maxDepth = 100;
constexpr int tooManyRequests = 429;
constexpr std::chrono::milliseconds shortestBackOff = 50ms;
constexpr std::chrono::milliseconds longestBackOff = 2s;

// Parsing does not recurse, but copying, comparing and printing do.
bool deeperThan(const json& value, int levels) {
  if (!value.is_structured()) return false;
  return levels == 0 || std::any_of(value.begin(), value.end(),
                                    [levels](const json& child) { return deeperThan(child, levels - 1); });
}

std::string metadataField(const json& object, const char* field) {
  return object.at("metadata").value(field, "");
}

std::string keyOf(const json& object) {
  const std::string space = metadataField(object, "namespace");
  return (space.empty() ? "" : space + "/") + metadataField(object, "name");
}

}  // namespace

struct Informer::Impl {
  Impl(Client& apiClient, Kind followed, Handlers callbacks, const std::string& selectors)
      : client(apiClient),
        kind(std::move(followed)),
        handlers(std::move(callbacks)),
        selection(selectors.empty() ? "" : "&" + selectors),
        thread([this](const std::stop_token& stop) { run(stop); }) {}

  void run(const std::stop_token& stop) {
    auto backOff = shortestBackOff;
    while (!stop.stop_requested()) {
      std::optional<std::chrono::steady_clock::time_point> watchBegan;
      try {
        if (version.empty()) list(stop);
        watchBegan = std::chrono::steady_clock::now();
        watch(stop);
      } catch (const std::exception& error) {
        // List again: the server may come back restored from a backup, and a watch from this version would be
        // silent.
        version.clear();
        if (!stop.stop_requested()) report(error.what());
      }
      // Only a watch that lasted shows that the server is well.
      if (watchBegan && std::chrono::steady_clock::now() - *watchBegan > longestBackOff) {
        backOff = shortestBackOff;
      } else {
        pause(between(backOff / 2, backOff), stop);
        backOff = std::min(backOff * 2, longestBackOff);
      }
    }
  }

  void list(const std::stop_token& stop) {
    std::set<std::string> listed;
    std::string listVersion;
    const auto fetch = [&](const std::string& from) {
      const std::string query = "limit=" + std::to_string(pageSize) + "&continue=" + net::percentEncode(from);
      return client.list(kind, query + selection, stop);
    };
    for (auto coming = std::async(std::launch::deferred, fetch, ""); coming.valid();) {
      const Reply reply = coming.get();
      if (!reply.ok()) throw std::runtime_error(reply.error);
      json page = json::parse(reply.body);
      // The server makes the next page while this one is taken in.
      if (const std::string next = metadataField(page, "continue"); !next.empty())
        coming = std::async(std::launch::async, fetch, next);
      std::string itemKind = page.value("kind", "");
      if (itemKind.ends_with("List")) itemKind.resize(itemKind.size() - 4);
      for (json& object : page.at("items")) {
        if (stop.stop_requested()) return;
        // Built-in kinds leave these out of a list's items, though not out of a watch's.
        object.emplace("apiVersion", kind.apiVersion);
        object.emplace("kind", itemKind);
        listed.insert(keyOf(object));
        update(object);
      }
      listVersion = metadataField(page, "resourceVersion");
    }

    for (auto entry = known.begin(); entry != known.end();) {
      const std::string key = (entry++)->first;
      if (!listed.contains(key)) forget(key);
    }
    version = listVersion;
    call("the complete list", handlers.onSynced);
  }

  void watch(const std::stop_token& stop) {
    // A watch has no heartbeat. Keeping each one short lets silence reveal a dead connection soon.
    const auto lifetime = kLongestWatchSilence - 2s;
    const std::string query = "allowWatchBookmarks=true&timeoutSeconds=" + std::to_string(lifetime.count()) +
                              "&resourceVersion=" + net::percentEncode(version) + selection;
    const Reply reply =
        client.watch(kind, query, [this](const std::string& line) { return apply(json::parse(line)); }, stop);
    if (reply.ok()) return;
    // Throwing causes a new list, which would burden a server that is only slow or busy.
    if (!reply.silent && reply.status != tooManyRequests) throw std::runtime_error(reply.error);
    if (!stop.stop_requested()) report(reply.error);
  }

  // Returns whether the watch can go on.
  bool apply(const json& event) {
    const auto type = event.at("type").get<std::string>();
    const json& object = event.at("object");
    if (type == "ERROR") {
      if (object.value("code", 0) == tooManyRequests) return false;
      if (object.value("code", 0) != 410)
        throw std::runtime_error(object.value("message", "the watch failed"));
      version.clear();  // history is gone, which is routine
      return false;
    }
    if (type == "ADDED" || type == "MODIFIED") update(object);
    if (type == "DELETED") forget(keyOf(object));
    version = metadataField(object, "resourceVersion");  // all that a bookmark carries
    return true;
  }

  void update(const json& object) {
    const std::string key = keyOf(object);
    const Seen now{.uid = metadataField(object, "uid"), .version = metadataField(object, "resourceVersion")};
    if (const auto before = known.find(key); before != known.end()) {
      if (before->second == now) return;
      if (before->second.uid != now.uid) forget(key);
    }
    known[key] = now;
    if (deeperThan(object, maxDepth)) {
      report(key + " is ignored: it is nested more than " + std::to_string(maxDepth) + " levels deep");
      return;
    }
    call(key, handlers.onChanged, object);
  }

  void forget(const std::string& key) {
    if (const auto entry = known.extract(key)) call(key, handlers.onRemoved, entry.mapped().uid);
  }

  template <typename Handler, typename... Arguments>
  void call(const std::string& subject, const Handler& handler, const Arguments&... arguments) {
    try {
      if (handler) handler(arguments...);
    } catch (const std::exception& error) {
      report("cannot handle " + subject + ": " + error.what());
    } catch (...) {
      report("cannot handle " + subject);
    }
  }

  void report(const std::string& error) const {
    if (handlers.onError) handlers.onError("following " + kind.plural + ": " + error);
  }

  std::chrono::milliseconds between(std::chrono::milliseconds least, std::chrono::milliseconds most) {
    return std::chrono::milliseconds(std::uniform_int_distribution(least.count(), most.count())(random));
  }

  struct Seen {
    std::string uid;
    std::string version;
    bool operator==(const Seen&) const = default;
  };

  Client& client;
  const Kind kind;
  const Handlers handlers;
  const std::string selection;
  std::map<std::string, Seen> known;  // by namespace and name
  std::string version;                // where to watch from; empty when a list is due
  std::minstd_rand random{std::random_device()()};
  std::jthread thread;  // last, so that it starts after the rest and is joined before they go
};

Informer::Informer(Client& client, Kind kind, Handlers handlers, const std::string& selectors)
    : impl_(std::make_unique<Impl>(client, std::move(kind), std::move(handlers), selectors)) {}

Informer::~Informer() = default;

}  // namespace giveway::kube
