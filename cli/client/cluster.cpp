#include "cli/client/cluster.hpp"

#include <cerrno>
#include <set>

#include "kube/pause.hpp"

namespace giveway::cli {
namespace {

template <class Object>
const Object* objectNamed(const std::vector<Object>& objects, const std::string& name) {
  const auto found =
      std::ranges::find_if(objects, [&](const Object& object) { return object.metadata.name == name; });
  return found != objects.end() ? &*found : nullptr;
}

}  // namespace

Time now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

const std::string& Cluster::space() { return space_ ? *space_ : space_.emplace(gateway_->ownSpace()); }

const api::User& Cluster::caller() {
  return caller_ ? *caller_ : caller_.emplace(gateway_->users(true).at(0));
}

const std::vector<api::User>& Cluster::users() {
  return users_ ? *users_ : users_.emplace(gateway_->users(false));
}

std::string Cluster::spaceOf(const std::string& user) {
  for (const api::User& each : users()) {
    if (each.name == user || (each.uid != 0 && std::to_string(each.uid) == user)) return each.space;
  }
  return user;
}

std::string Cluster::whose() {
  return space().starts_with(api::kUserNamespacePrefix) || space().starts_with('(')
             ? (spaceWasNamed_ ? "of that user" : "of yours")
             : "in the namespace " + space();
}

const std::vector<api::Node>& Cluster::nodes() {
  if (nodes_) return *nodes_;
  std::erase_if(nodes_.emplace(gateway_->objects("computenodes").nodes),
                [](const api::Node& node) { return !node.isForJobs(); });
  return *nodes_;
}

const std::vector<api::Tier>& Cluster::tiers() {
  return tiers_ ? *tiers_ : tiers_.emplace(gateway_->objects("jobtiers").tiers);
}

const std::vector<api::Account>& Cluster::accounts() {
  return accounts_ ? *accounts_ : accounts_.emplace(gateway_->objects("accounts").accounts);
}

const api::Node* Cluster::nodeNamed(const std::string& name) { return objectNamed(nodes(), name); }

const api::Account* Cluster::accountNamed(const std::string& name) { return objectNamed(accounts(), name); }

const api::Tier* Cluster::tierNamed(const std::string& name) {
  const api::Tier* found = nullptr;
  for (const api::Tier& tier : tiers()) {
    const bool matches = name.empty() ? tier.spec.isDefault : tier.metadata.name == name;
    if (matches && (found == nullptr || tier.spec.priority < found->spec.priority)) found = &tier;
  }
  return found;
}

const std::vector<std::string>& Cluster::pools() {
  if (poolNames_) return *poolNames_;
  std::set<std::string> names;
  for (const api::Node& node : nodes()) names.insert(node.spec.pool);
  return poolNames_.emplace(names.begin(), names.end());
}

const std::vector<api::Pool>& Cluster::poolObjects() {
  return pools_ ? *pools_ : pools_.emplace(gateway_->objects("computepools").pools);
}

const std::vector<api::Reservation>& Cluster::reservations() {
  return reservations_ ? *reservations_
                       : reservations_.emplace(gateway_->objects("reservations").reservations);
}

const api::Pool* Cluster::poolNamed(const std::string& name) { return objectNamed(poolObjects(), name); }

api::PoolSpec Cluster::rulesOfPool(const std::string& name) {
  const api::Pool* pool = poolNamed(name);
  return pool != nullptr ? pool->spec : api::PoolSpec{};
}

std::vector<std::string> Cluster::poolsOf(const api::JobSpec& spec) {
  if (!spec.pools.empty()) return spec.pools;
  Words defaults;
  for (const api::Pool& pool : poolObjects()) {
    if (pool.spec.isDefault && spec.nodeNames.empty() && spec.reservation.empty())
      defaults.push_back(pool.metadata.name);
  }
  return defaults.empty() ? pools() : defaults;
}

const api::Reservation* Cluster::maintenanceOn(const api::Node& node) {
  const auto found = std::ranges::find_if(reservations(), [&](const api::Reservation& each) {
    return each.spec.accounts.empty() && each.spec.start <= now() && now() < each.spec.end.value_or(kNever) &&
           (contains(each.spec.nodes, node.metadata.name) || contains(each.status.nodes, node.metadata.name));
  });
  return found != reservations().end() ? &*found : nullptr;
}

// Most listings are of one user's jobs, and the others' may be very many.
api::Precedence Cluster::precedenceOf(const api::Job& job) {
  if (precedenceSpace_ != "" && precedenceSpace_ != job.metadata.space) {
    const bool isFirst = !precedenceSpace_ && job.metadata.space != api::kHidden;
    api::ListPrecedences query{precedenceSpace_.emplace(isFirst ? job.metadata.space : "")};
    for (std::optional<JobId> from = JobId{}; from;) {
      query.from = *from;
      const Answer answer = gateway_->askWithin(std::chrono::seconds{2}, query);
      if (!answer.ok()) precedenceSpace_ = "";
      for (const api::Precedence& each : answer.view.precedences) precedences_[each.jobId] = each;
      from = answer.view.next;
    }
  }
  return precedences_[job.status.jobId.value_or(JobId{})];
}

std::vector<api::TreeRow> Cluster::tree() {
  Answer answer = gateway_->askWithin(std::chrono::seconds{10}, api::ListShares{});
  if (!answer.ok()) throw Outage(answer.error);
  return std::move(answer.view.tree);
}

api::Loads Cluster::loads() {
  if (std::optional<api::Loads> loads = gateway_->loads()) return std::move(*loads);
  api::Loads loads;
  for (const api::Job& job : jobs({.unfinished = true}).jobs) loads.add(job);
  return loads;
}

JobList Cluster::jobs(const api::ListJobs& query) {
  JobList list = gateway_->jobs(query);
  sortByAge(list.jobs);
  return list;
}

std::optional<api::Job> Cluster::job(const std::string& space, const std::string& name) {
  JobList list = gateway_->jobs({.space = space, .name = name});
  return list.jobs.empty() ? std::nullopt : std::optional(std::move(list.jobs.front()));
}

api::View Cluster::site() {
  Answer answer = gateway_->askWithin(std::chrono::seconds{10}, api::ListUsers{true});
  if (!answer.ok()) throw Outage("the operator does not answer: " + answer.error);
  return std::move(answer.view);
}

const std::string& Cluster::name() {
  if (name_.empty()) name_ = site().cluster;
  return name_;
}

bool Cluster::isKnownToSendNoMail() {
  const Answer answer = gateway_->askWithin(std::chrono::seconds{1}, api::ListUsers{true});
  return answer.ok() && !answer.view.sendsMail;
}

void Cluster::requireAmong(const Words& clusters) {
  if (clusters.empty()) throw InputError("--clusters is empty");
  for (const std::string& each : clusters) {
    if (lowercase(each) != "all" && lowercase(each) != name())
      throw InputError("--clusters: there is no cluster " + each + " here; this one is " + name());
  }
}

api::View Cluster::askHistory(const api::Call& call, Reach reach) {
  api::View view = gateway_->askHistory(call, reach);
  name_ = valueOr(view.cluster, name_);
  if (!view.notice.empty() && !std::exchange(hasWarnedOfHistory_, true))
    say(std::string(program_invocation_short_name) + ": warning", view.notice);
  return view;
}

std::vector<api::Attempt> Cluster::records(api::ListRecords query) {
  std::vector<api::Attempt> attempts;
  do {
    api::View page = askHistory(query, query.space == space() ? Reach::Own : Reach::Anyones);
    std::ranges::move(page.attempts, std::back_inserter(attempts));
    query.after = page.more;
  } while (!query.after.empty());
  return attempts;
}

std::vector<api::Job> Cluster::endedJobs(api::ListEnded query, std::size_t atLeast) {
  std::vector<api::Job> jobs;
  do {
    api::View page = askHistory(query, query.space == space() ? Reach::Own : Reach::Anyones);
    std::ranges::move(page.jobs, std::back_inserter(jobs));
    query.after = page.more;
  } while (!query.after.empty() && jobs.size() < atLeast);
  return jobs;
}

api::Job Cluster::await(api::Job job, const Gateway::JobTest& isReached, std::optional<Duration> patience,
                        const std::stop_token& stop) {
  const auto began = std::chrono::steady_clock::now();
  while (!isReached(job) && !stop.stop_requested()) {
    const auto left = patience ? *patience - (std::chrono::steady_clock::now() - began) : api::kLongestAwait;
    if (left <= Duration{}) break;
    std::optional<api::Job> latest =
        gateway_->awaitChange(job, isReached, std::chrono::ceil<std::chrono::seconds>(left), stop);
    if (!latest) throw std::runtime_error("the job " + job.metadata.name + " was deleted");
    job = std::move(*latest);
  }
  return job;
}

void Cluster::watch(const api::ListJobs& query, const JobList& list, const Gateway::OnChange& onChange) {
  gateway_->watch(list, query.space, onChange);
  // The operator's views cannot be watched.
  for (std::vector<api::Job> before = list.jobs;;) {
    kube::pause(std::chrono::seconds{1}, {});
    std::vector<api::Job> after;
    try {
      after = jobs(query).jobs;
    } catch (const Outage&) {
      continue;
    }
    std::set<std::string> listed;
    for (const api::Job& job : after) {
      listed.insert(job.metadata.uid);
      onChange(job, false);
    }
    for (const api::Job& job : std::exchange(before, std::move(after))) {
      if (listed.contains(job.metadata.uid) || !job.status.jobId) continue;
      const JobList ended = jobs({.id = job.status.jobId, .whole = query.whole});
      onChange(ended.jobs.empty() ? job : ended.jobs.front(), ended.jobs.empty());
    }
  }
}

std::optional<api::MemoryByNode> Cluster::memoryInUse(const api::Job* job) {
  const api::ReadMemory call = job != nullptr
                                   ? api::ReadMemory{job->metadata.qualifiedName(), job->status.logToken}
                                   : api::ReadMemory{};
  Answer answer = gateway_->askWithin(std::chrono::seconds{2}, call);
  return answer.ok() ? std::optional(std::move(answer.view.memory)) : std::nullopt;
}

}  // namespace giveway::cli
