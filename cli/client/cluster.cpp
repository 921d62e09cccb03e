#include "cli/client/cluster.hpp"

#include <cerrno>
#include <set>
#include <tuple>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/json.hpp"
#include "cli/client/documents.hpp"
#include "kube/pause.hpp"
#include "net/https_client.hpp"
#include "text/words.hpp"

namespace giveway::cli {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

constexpr int kForbidden = 403;
constexpr int kNotFound = 404;
constexpr int kConflict = 409;
constexpr int kTooManyRequests = 429;
constexpr std::chrono::seconds kLongestWatch = 20s;
constexpr const char* kFromCache = "&resourceVersion=0";  // in one page, and with no trip to etcd

kube::Kind kindNamed(const char* plural) { return {api::kApiVersion, plural}; }
kube::Kind jobKind() { return kindNamed("preemptiblejobs"); }
kube::ObjectRef refOf(const api::Job& job) { return {jobKind(), job.metadata.space, job.metadata.name}; }

class Forbidden : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void requireSuccess(const kube::Reply& reply) {
  if (reply.ok()) return;
  if (reply.status == kForbidden) throw Forbidden(reply.error);
  if (reply.status == kNotFound && reply.error.find("404 page not found") != std::string::npos)
    throw std::runtime_error(reply.error + "; Giveway is not installed in this cluster");
  throw std::runtime_error(reply.error);
}

json bodyOf(const kube::Reply& reply) {
  requireSuccess(reply);
  return api::parseJson(reply.body);
}

bool mayPass(const kube::Reply& reply) {
  return reply.status == 0 || reply.status == kTooManyRequests || reply.status >= 500;
}

api::Job jobIn(const kube::Reply& reply) { return api::read<api::Job>(bodyOf(reply)); }

// One object must not break the listing of all the others.
template <class Object>
std::optional<Object> readOrName(const json& item) {
  try {
    return api::read<Object>(item);
  } catch (const InputError& error) {
    const json& metadata = item.at("metadata");
    const api::Metadata name{metadata.value("name", ""), metadata.value("namespace", "")};
    say(std::string(program_invocation_short_name) + ": warning",
        fmt::format("the {} {} cannot be read, and is left out: {}", item.value("kind", "object"),
                    name.qualifiedName(), error.what()));
    return std::nullopt;
  }
}

// Returns the list's resourceVersion.
template <class Object>
std::string listInto(std::vector<Object>& objects, kube::Client& client, const kube::Kind& kind,
                     const std::string& space = "", const std::string& filter = "") {
  for (std::string next;;) {
    const std::string query = "limit=500&continue=" + net::percentEncode(next) + filter;
    const json page = bodyOf(client.listIn(kind, space, query));
    for (const json& item : page.at("items")) {
      if (auto object = readOrName<Object>(item)) objects.push_back(std::move(*object));
    }
    next = page.at("metadata").value("continue", "");
    if (next.empty()) return page.at("metadata").value("resourceVersion", "");
  }
}

template <class Object>
const std::vector<Object>& fetchOnce(std::optional<std::vector<Object>>& objects, kube::Client& client,
                                     const char* plural) {
  if (!objects) {
    std::vector<Object> fetched;
    listInto(fetched, client, kindNamed(plural), "", kFromCache);
    objects = std::move(fetched);
  }
  return *objects;
}

// The UID keeps the change from another object that has taken the name since.
std::string specPatch(const api::Metadata& metadata, const std::string& members) {
  return R"({"metadata":{"uid":")" + metadata.uid + R"("},"spec":{)" + members + "}}";
}

}  // namespace

Time now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

Cluster::Cluster(const Access& access)
    : Cluster(access, kube::loadConfig(access.kubeconfig, access.context)) {}

Cluster::Cluster(const Access& access, const kube::Config& config)
    : space_(valueOr(access.space, config.space)), spaceWasNamed_(!access.space.empty()), client_(config) {}

const std::vector<api::Node>& Cluster::nodes() { return fetchOnce(nodes_, client_, "computenodes"); }
const std::vector<api::Tier>& Cluster::tiers() { return fetchOnce(tiers_, client_, "jobtiers"); }
const std::vector<api::Account>& Cluster::accounts() { return fetchOnce(accounts_, client_, "accounts"); }

std::optional<std::vector<api::Reservation>> Cluster::reservations() {
  try {
    return fetchOnce(reservations_, client_, "reservations");
  } catch (const Forbidden&) {
    return std::nullopt;
  }
}

const api::Node* Cluster::nodeNamed(const std::string& name) {
  for (const api::Node& node : nodes()) {
    if (node.metadata.name == name) return &node;
  }
  return nullptr;
}

const api::Tier* Cluster::tierNamed(const std::string& name) {
  const api::Tier* found = nullptr;
  for (const api::Tier& tier : tiers()) {
    const bool matches = name.empty() ? tier.spec.isDefault : tier.metadata.name == name;
    if (matches && (found == nullptr || tier.spec.priority < found->spec.priority)) found = &tier;
  }
  return found;
}

const api::Account* Cluster::accountOf(const std::string& space) {
  const api::Account* oldest = nullptr;
  for (const api::Account& account : accounts()) {
    for (const api::Member& member : account.spec.members) {
      if (member.space == space &&
          (oldest == nullptr || account.metadata.seniority() < oldest->metadata.seniority()))
        oldest = &account;
    }
  }
  return oldest;
}

std::vector<std::string> Cluster::pools() {
  std::set<std::string> names;
  for (const api::Node& node : nodes()) names.insert(node.spec.pool);
  return {names.begin(), names.end()};
}

bool Cluster::hasPool(const std::string& name) {
  if (name.find_first_of("=,!\\") != std::string::npos)
    return false;  // no pool's name has a selector's signs
  const std::string query = "fieldSelector=spec.pool%3D" + net::percentEncode(name) + kFromCache;
  return !bodyOf(client_.listIn(kindNamed("computenodes"), "", query)).at("items").empty();
}

JobList Cluster::jobsIn(const std::string& space, std::optional<JobId> id) {
  JobList list{.everyones = space.empty()};
  const std::string filter = id ? "&fieldSelector=status.jobId%3D" + std::to_string(number(*id)) : "";
  list.version = listInto(list.jobs, client_, jobKind(), space, filter);
  std::ranges::sort(list.jobs, {}, [](const api::Job& job) {
    return std::tuple(job.metadata.creationTimestamp, !job.status.jobId, job.status.jobId);
  });
  return list;
}

JobList Cluster::visibleJobs(std::optional<JobId> id) {
  try {
    return jobsIn("", id);
  } catch (const Forbidden&) {
    return jobsIn(space_, id);
  }
}

std::optional<api::Job> Cluster::job(const std::string& space, const std::string& name) {
  const kube::Reply reply = client_.get({jobKind(), space, name});
  if (reply.status == kNotFound) return std::nullopt;
  return jobIn(reply);
}

std::optional<api::Job> Cluster::create(const api::Job& job) {
  const kube::Reply reply = client_.create(jobKind(), job.metadata.space, manifestOf(job));
  if (reply.status == kConflict) return std::nullopt;
  if (reply.error.find("unknown field \"spec.") != std::string::npos)
    throw std::runtime_error(
        reply.error +
        "; if the name is right, the cluster's CRDs are older than this program, and need an upgrade");
  return jobIn(reply);
}

void Cluster::remove(const api::Job& job) {
  const kube::Reply reply = client_.remove(refOf(job), job.metadata.uid);
  if (reply.status != kNotFound) requireSuccess(reply);
}

void Cluster::patchSpec(const api::Job& job, const std::string& members) {
  requireSuccess(client_.mergePatch(refOf(job), specPatch(job.metadata, members)));
}

bool Cluster::patchSpecIfUnchanged(const api::Job& job, const std::string& members) {
  const kube::Reply reply =
      client_.mergePatch(refOf(job), R"({"metadata":{"resourceVersion":")" + job.metadata.resourceVersion +
                                         R"("},"spec":{)" + members + "}}");
  if (reply.status != kConflict) requireSuccess(reply);
  return reply.ok();
}

void Cluster::patchSpec(const api::Node& node, const std::string& members) {
  requireSuccess(client_.mergePatch({kindNamed("computenodes"), "", node.metadata.name},
                                    specPatch(node.metadata, members)));
}

api::Job Cluster::await(api::Job job, const std::function<bool(const api::Job&)>& isReached,
                        std::optional<Duration> patience, const std::stop_token& stop) {
  const auto began = std::chrono::steady_clock::now();
  const auto secondsLeft = [&] {
    if (!patience) return kLongestWatch;
    const auto left = *patience - (std::chrono::steady_clock::now() - began);
    return std::min(kLongestWatch, std::chrono::ceil<std::chrono::seconds>(left));
  };
  const auto isOver = [&] { return isReached(job) || stop.stop_requested() || secondsLeft() <= 0s; };
  const auto take = [&](const std::string& line) {
    const json event = api::parseJson(line);
    if (event.at("type") != "ADDED" && event.at("type") != "MODIFIED") return false;
    api::Job seen = api::read<api::Job>(event.at("object"));
    if (seen.metadata.uid != job.metadata.uid) return false;
    job = std::move(seen);
    return !isReached(job);
  };
  while (!isOver()) {
    // From version 0 the server sends the job as it is, so no version can be too old.
    const std::string query = "resourceVersion=0&fieldSelector=metadata.name%3D" + job.metadata.name +
                              "&timeoutSeconds=" + std::to_string(std::max(secondsLeft(), 1s).count());
    const kube::Reply watched = client_.watchBriefly(jobKind(), job.metadata.space, query, take, stop);
    if (isOver()) break;
    if (!mayPass(watched)) requireSuccess(watched);
    const kube::Reply reply = client_.get(refOf(job));
    if (reply.status == kNotFound || (reply.ok() && jobIn(reply).metadata.uid != job.metadata.uid))
      throw std::runtime_error("the job " + job.metadata.name + " was deleted");
    if (!mayPass(reply)) job = jobIn(reply);
    if (!isReached(job)) kube::pause(200ms, stop);
  }
  return job;
}

void Cluster::watch(const JobList& list, const std::function<void(const api::Job&, bool)>& onChange) {
  const std::string space = list.everyones ? "" : space_;
  std::string version = list.version;
  const auto take = [&](const std::string& line) {
    const json event = api::parseJson(line);
    const json& object = event.at("object");
    if (event.at("type") == "ERROR") {
      version = "0";  // history is gone; every job will be reported as it is now
      return false;
    }
    version = object.at("metadata").value("resourceVersion", "");
    if (event.at("type") == "BOOKMARK") return true;
    if (const auto job = readOrName<api::Job>(object)) onChange(*job, event.at("type") == "DELETED");
    return true;
  };
  for (;;) {
    const std::string query = "allowWatchBookmarks=true&resourceVersion=" + version +
                              "&timeoutSeconds=" + std::to_string(kLongestWatch.count());
    const kube::Reply reply = client_.watchBriefly(jobKind(), space, query, take, {});
    if (!mayPass(reply)) requireSuccess(reply);
    kube::pause(reply.ok() ? 50ms : 1s, {});
  }
}

std::map<std::string, std::string> Cluster::publishedSettings() {
  const kube::Reply reply = client_.get({{"v1", "configmaps"}, "kube-public", "giveway"});
  if (reply.status == kNotFound) return {};
  return bodyOf(reply).value("data", std::map<std::string, std::string>{});
}

}  // namespace giveway::cli
