// Listing and watching with a kubeconfig.
#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <set>

#include "api/json.hpp"
#include "api/outlook.hpp"
#include "cli/kube/kube_gateway.hpp"
#include "kube/pause.hpp"
#include "operator/scheduler/scheduler.hpp"

namespace giveway::cli {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

constexpr std::chrono::seconds kLongestWatch = 20s;
constexpr Duration kPatienceForView = 5s;
constexpr const char* kFromCache = "&resourceVersion=0";  // in one page, and with no trip to etcd

bool mayPass(const kube::Reply& reply) {
  return reply.status == 0 || reply.status == api::status::kTooMany || reply.status >= 500;
}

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

std::string selectorFor(const api::ListJobs& query) {
  Words terms;
  if (query.id) terms.push_back(fmt::format("status.jobId={}", number(*query.id)));
  if (query.unfinished)
    terms.emplace_back("status.phase!=Succeeded,status.phase!=Failed,status.phase!=Cancelled");
  return terms.empty() ? "" : "&fieldSelector=" + net::percentEncode(join(terms, ","));
}

}  // namespace

void requireSuccess(const kube::Reply& reply) {
  if (reply.ok()) return;
  if (reply.status == api::status::kForbidden) throw Forbidden(reply.error);
  if (reply.status == api::status::kNotFound && reply.error.find("404 page not found") != std::string::npos)
    throw std::runtime_error(reply.error + "; Giveway is not installed in this cluster");
  throw std::runtime_error(reply.error);
}

json bodyOf(const kube::Reply& reply) {
  requireSuccess(reply);
  return api::parseJson(reply.body);
}

std::unique_ptr<Gateway> gatewayWithoutVariable(const Access& access) {
  return std::make_unique<KubeGateway>(kube::loadConfig(access.kubeconfig, access.context), access.space);
}

Words KubeGateway::ownNames() {
  const passwd* caller = getpwuid(getuid());
  return {caller != nullptr ? caller->pw_name : "", environmentVariable("USER"), std::to_string(getuid())};
}

// While the operator is away, only the namespaces that Accounts list are known.
std::vector<api::User> KubeGateway::users(bool onlyCaller) {
  if (Answer answer = askWithin(kPatienceForView, api::ListUsers{onlyCaller}); answer.ok())
    return std::move(answer.view.users);
  std::vector<api::Account> accounts = objects("accounts").accounts;
  std::ranges::sort(accounts, {}, [](const api::Account& account) { return account.metadata.seniority(); });
  std::vector<api::User> users{{.name = space_,
                                .space = space_,
                                .advice = "no Account has the namespace " + space_ + " among its members"}};
  for (const api::Account& account : accounts) {
    for (const api::Member& member : account.spec.members) {
      if (member.space.empty()) continue;
      auto user = std::ranges::find(users, member.space, &api::User::space);
      if (user == users.end()) user = users.insert(user, {member.space, member.space});
      if (user->accounts.empty()) std::tie(user->uid, user->gid) = std::tie(member.uid, member.gid);
      user->accounts.push_back(account.metadata.name);
    }
  }
  return users;
}

api::View KubeGateway::objects(const std::string& plural) {
  api::View view;
  if (plural == "computenodes") listInto(view.nodes, client_, kindNamed(plural), "", kFromCache);
  if (plural == "jobtiers") listInto(view.tiers, client_, kindNamed(plural), "", kFromCache);
  if (plural == "accounts") listInto(view.accounts, client_, kindNamed(plural), "", kFromCache);
  try {
    if (plural == "reservations") listInto(view.reservations, client_, kindNamed(plural), "", kFromCache);
    if (plural == "computepools") listInto(view.pools, client_, kindNamed(plural), "", kFromCache);
    if (plural == "licenses") listInto(view.licenses, client_, kindNamed(plural), "", kFromCache);
  } catch (const Forbidden&) {
    Answer answer = askWithin(kPatienceForView, api::ListObjects{plural});
    if (!answer.ok())
      say(std::string(program_invocation_short_name) + ": warning",
          "the " + plural + " are left out: " + answer.error);
    return std::move(answer.view);
  }
  return view;
}

bool KubeGateway::hasPool(const std::string& name) {
  if (name.find_first_of("=,!\\") != std::string::npos)
    return false;  // no pool's name has a selector's signs
  const std::string query = "fieldSelector=spec.pool%3D" + net::percentEncode(name) + kFromCache;
  return !bodyOf(client_.listIn(kindNamed("computenodes"), "", query)).at("items").empty();
}

// The API server knows only an array's first id. The operator knows them all, which spares a list of every
// job.
std::vector<api::Job> KubeGateway::arrayWithTask(api::ListJobs query) {
  const JobId wanted = *query.id;
  const Answer answer = askWithin(kPatienceForView, api::ListJobs{.id = wanted});
  if (answer.ok() && answer.view.jobs.empty()) return {};
  query.id = answer.ok() ? answer.view.jobs.front().status.jobId : std::nullopt;
  std::vector<api::Job> jobs;
  if (query.id != wanted) listInto(jobs, client_, jobKind(), query.space, selectorFor(query));
  std::erase_if(jobs, [&](const api::Job& job) { return !scheduler::hasTaskWithId(job, wanted); });
  return jobs;
}

JobList KubeGateway::storedJobs(const api::ListJobs& query) {
  JobList list{.everyones = query.space.empty()};
  if (query.name.empty()) {
    list.version = listInto(list.jobs, client_, jobKind(), query.space, selectorFor(query));
    if (query.id && list.jobs.empty()) list.jobs = arrayWithTask(query);
  } else if (const kube::Reply reply = client_.get({jobKind(), query.space, query.name});
             reply.status != api::status::kNotFound) {
    list.jobs.push_back(api::read<api::Job>(bodyOf(reply)));
  }
  return list;
}

JobList KubeGateway::jobs(const api::ListJobs& query) {
  try {
    return storedJobs(query);
  } catch (const Forbidden&) {
    if (query.space == space_) throw;
  }
  JobList list;
  if (query.space.empty()) {
    api::ListJobs own = query;
    own.space = space_;
    try {
      list.jobs = storedJobs(own).jobs;
    } catch (const Forbidden&) {
      list.jobs.clear();  // someone who has no namespace may still look
    }
  }
  std::set<std::string> known;
  for (const api::Job& job : list.jobs) known.insert(job.metadata.uid);
  bool isWhole = true;
  const auto ask = [&](const api::Call& call) {
    Answer answer = askWithin(2 * kPatienceForView, call);
    if (!answer.ok() && !query.space.empty()) throw std::runtime_error(answer.error);
    if (!answer.ok() && !std::exchange(hasWarned_, true))
      say(std::string(program_invocation_short_name) + ": warning",
          "others' jobs are left out: " + answer.error);
    isWhole = answer.ok();
    return std::move(answer.view);
  };
  for (api::Job& job : allPages(query, ask)) {
    if (!known.contains(job.metadata.uid)) list.jobs.push_back(std::move(job));
  }
  list.everyones = isWhole && query.space.empty();
  return list;
}

void KubeGateway::jobsInPages(const api::ListJobs& query, const OnPage& onPage) {
  std::vector<api::Job> all = jobs(query).jobs;
  sortByAge(all);
  freshenOutlooks(all);
  onPage(std::move(all));
}

// While the operator is away, the stored ones must do. Others' jobs that came from it have no version.
void KubeGateway::freshenOutlooks(std::span<api::Job> jobs) {
  std::map<JobId, api::JobStatus*> waiting;
  for (api::Job& job : jobs) {
    if (!job.status.jobId || job.metadata.resourceVersion.empty() || !api::waitsForItsTurn(job.status))
      continue;
    waiting[*job.status.jobId] = &job.status;
  }
  if (waiting.empty()) return;
  api::ListJobs query{.unfinished = true, .outlined = true, .from = waiting.begin()->first};
  if (waiting.size() == 1) query.id = query.from;
  const auto ask = [&](const api::Call& call) {
    api::View view = askWithin(2s, call).view;
    if (view.next > waiting.rbegin()->first) view.next.reset();
    return view;
  };
  for (const api::Job& latest : allPages(query, ask)) {
    const auto found = waiting.find(latest.status.jobId.value_or(JobId{}));
    if (found == waiting.end() || latest.status.phase != api::Phase::Pending) continue;
    api::Outlook outlook = api::Outlook::of(latest.status);
    outlook.message = valueOr(outlook.message, found->second->message);
    if (latest.metadata.space == api::kHidden && outlook.forecast && found->second->forecast) {
      // Only its start is shown there.
      const std::optional<Time> start = outlook.forecast->startTime;
      outlook.forecast.emplace(*found->second->forecast).startTime = start;
    }
    outlook.applyTo(*found->second);
  }
}

std::optional<api::Loads> KubeGateway::loads() {
  Answer answer = askWithin(kPatienceForView, api::ListLoads{});
  return answer.ok() ? std::optional(std::move(answer.view.loads)) : std::nullopt;
}

std::optional<api::Job> KubeGateway::awaitChange(const api::Job& job, const JobTest& isReached,
                                                 std::chrono::seconds patience, const std::stop_token& stop) {
  api::Job latest = job;
  bool hasEndedEarly = false;
  const auto take = [&](const std::string& line) {
    const json event = api::parseJson(line);
    const bool isJob = event.at("type") == "ADDED" || event.at("type") == "MODIFIED";
    hasEndedEarly = !isJob || event.at("object").at("metadata").at("uid") != job.metadata.uid;
    if (!hasEndedEarly) latest = api::read<api::Job>(event.at("object"));
    return !hasEndedEarly && !isReached(latest);
  };
  // From version 0 the server sends the job as it is, so no version can be too old.
  const std::string query = "resourceVersion=0&fieldSelector=metadata.name%3D" + job.metadata.name +
                            "&timeoutSeconds=" + std::to_string(std::min(patience, kLongestWatch).count());
  const kube::Reply watched = client_.watchBriefly(jobKind(), job.metadata.space, query, take, stop);
  if (isReached(latest) || stop.stop_requested()) return latest;
  if (!mayPass(watched)) requireSuccess(watched);
  const kube::Reply reply = client_.get(refOf(job));
  if (reply.status == api::status::kNotFound) return std::nullopt;
  if (!mayPass(reply)) latest = api::read<api::Job>(bodyOf(reply));
  if (latest.metadata.uid != job.metadata.uid) return std::nullopt;
  if (!isReached(latest) && (hasEndedEarly || !watched.ok())) kube::pause(200ms, stop);
  return latest;
}

void KubeGateway::watch(const JobList& list, const std::string& space, const OnChange& onChange) {
  if (list.version.empty()) return;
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

}  // namespace giveway::cli
