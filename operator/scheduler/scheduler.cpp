#include "operator/scheduler/scheduler.hpp"

#include <cmath>

#include "api/indices.hpp"
#include "operator/scheduler/cycle/dependents.hpp"
#include "operator/scheduler/cycle/enforcement.hpp"
#include "operator/scheduler/cycle/giving_way.hpp"
#include "operator/scheduler/cycle/handing_back.hpp"
#include "operator/scheduler/cycle/lifecycle.hpp"
#include "operator/scheduler/cycle/restore.hpp"
#include "operator/scheduler/cycle/round.hpp"
#include "operator/scheduler/explain/notices.hpp"
#include "operator/scheduler/explain/shares.hpp"
#include "operator/scheduler/explain/status.hpp"
#include "operator/scheduler/placement/pods.hpp"

namespace giveway::scheduler {

struct Scheduler::Impl {
  Model model;
  Planner planner{Scene(model)};
  Rounds rounds{model, planner};
  std::map<JobId, Prospect> prospects;
  std::set<NodeIndex> remeasured;  // of those shared with pods
  std::size_t seenChanges = 0;     // of the timeline

  explicit Impl(const Settings& settings) : model(settings) {}

  // For any input that may change what is decided.
  Model& input() {
    rounds.noteInput();
    return model;
  }
  const Job& job(JobId id) const { return model.jobs().at(id); }
  const Task* runningOrFrozen(TaskKey key) const {
    const Task* task = model.jobs().find(key);
    return task != nullptr && (task->running() || task->frozen()) ? task : nullptr;
  }
  const Task* stopping(TaskKey key) const {
    const Task* task = model.jobs().find(key);
    return task != nullptr && task->stopping() ? task : nullptr;
  }
};

Scheduler::Scheduler(const Settings& settings) : impl_(std::make_unique<Impl>(settings)) {}
Scheduler::~Scheduler() = default;

Time Scheduler::now() const { return impl_->model.now(); }
void Scheduler::advanceTo(Time now) { impl_->model.advanceTo(now); }

void Scheduler::set(const api::Tier& tier) { impl_->input().set(tier); }
void Scheduler::set(const api::Account& account) { impl_->input().set(account); }
void Scheduler::set(const api::Node& node, const std::optional<api::PodLoad>& pods) {
  impl_->input().set(node, pods);
}
void Scheduler::set(const api::Reservation& reservation) { impl_->input().set(reservation); }
void Scheduler::set(const api::UnixUser& user) { impl_->input().setPerson(user.metadata.name, user.spec); }
void Scheduler::set(const api::Pool& pool) { impl_->input().setPool(pool.metadata.name, pool.spec); }
void Scheduler::set(const api::License& license) {
  impl_->input().setLicense(license.metadata.name, license.spec.count);
}
void Scheduler::removePool(const std::string& name) { impl_->input().setPool(name, std::nullopt); }
void Scheduler::removeLicense(const std::string& name) { impl_->input().setLicense(name, std::nullopt); }
void Scheduler::removeUser(const std::string& name) { impl_->input().setPerson(name, std::nullopt); }
void Scheduler::removeTier(const std::string& name) { impl_->input().removeTier(name); }
void Scheduler::removeAccount(const std::string& name) { impl_->input().removeAccount(name); }
void Scheduler::removeNode(const std::string& name) { impl_->input().removeNode(name); }
void Scheduler::removeReservation(const std::string& name) { impl_->input().removeReservation(name); }

void Scheduler::setWriteRate(const std::string& node, Bytes perSecond) {
  impl_->model.setWriteRate(node, perSecond);
}

void Scheduler::setAvoidedNodes(const std::map<std::string, std::set<std::string>>& nodes) {
  impl_->input().setAvoidedNodes(nodes);
}

bool Scheduler::canAvoid(JobId id, const std::string& node) {
  return scheduler::canAvoid(impl_->model, impl_->job(id), node);
}

void Scheduler::add(const api::Job& job) { addJob(impl_->input(), job); }
void Scheduler::replace(const api::Job& job) {
  const Job& stale = impl_->job(*job.status.jobId);
  impl_->input().finish(stale);
  impl_->model.remove(stale);
  impl_->prospects.erase(*job.status.jobId);
  add(job);
}

// It comes and goes at once, under a name that no object can have.
void Scheduler::recall(const api::Job& ended) {
  if (impl_->model.jobs().find(*ended.status.jobId) != nullptr) return;
  api::Job job = ended;
  job.metadata.name = "job " + std::to_string(number(*job.status.jobId));
  add(job);
  remove(*job.status.jobId);
}

void Scheduler::update(JobId id, const api::JobSpec& spec) {
  updateJob(impl_->input(), impl_->job(id), spec);
}
void Scheduler::noteDeletion(JobId id, Time when) { impl_->model.noteDeletion(impl_->job(id), when); }

void Scheduler::setLackingConfig(JobId id, const std::string& words) {
  if (impl_->job(id).lackingConfig != words) impl_->input().noteLackingConfig(impl_->job(id), words);
}

void Scheduler::remove(JobId id) {
  removeJob(impl_->input(), impl_->job(id));
  impl_->prospects.erase(id);
}

void Scheduler::confirmFrozen(TaskKey key) {
  const Task* task = impl_->runningOrFrozen(key);
  if (task == nullptr || !task->frozen() || !task->holdsCpus) return;
  impl_->input().setHoldsCpus(*task, false);
  impl_->model.journal().noteChange(key.job);  // its status says what it keeps
}

void Scheduler::noteThaw(TaskKey key) {
  const Task* task = impl_->runningOrFrozen(key);
  if (task != nullptr && task->frozen() && !task->holdsCpus)
    takeUpThaw(impl_->input(), impl_->planner, *task);
}

bool Scheduler::measure(TaskKey key, std::size_t part, const api::MemoryUse& use) {
  const Task* task = impl_->runningOrFrozen(key);
  if (task == nullptr || part >= task->shares.size()) return false;
  const Footprint before = task->shares[part].memory;
  scheduler::measure(impl_->model, *task, part, use);
  const NodeIndex node = task->shares[part].node;
  if (impl_->model.nodes()[node].pods) impl_->remeasured.insert(node);
  const bool anyoneWaits =
      impl_->model.queue().size() > 0 || task->frozen() || isOvercommitted(impl_->planner.scene(), node) ||
      std::ranges::any_of(impl_->model.frozen(), [](const Task* each) { return !each->record.parkedSince; });
  const bool mayGiveWay = task->frozen() || wayOf(*task).keepsProcesses() || task->job->spec.checkpoint;
  if (task->shares[part].memory == before || !mayGiveWay || !anyoneWaits) return false;
  impl_->rounds.noteInput();
  return true;
}

void Scheduler::confirmDump(TaskKey key, Bytes size) {
  const Task* task = impl_->runningOrFrozen(key);
  if (task != nullptr && task->record.dumping) scheduler::confirmDump(impl_->input(), *task, size);
}

void Scheduler::failDump(TaskKey key, const std::string& why) {
  const Task* task = impl_->runningOrFrozen(key);
  if (task != nullptr && task->record.dumping) scheduler::failDump(impl_->input(), *task, why);
}

void Scheduler::failRestore(TaskKey key) {
  const Task* task = impl_->runningOrFrozen(key);
  if (task != nullptr && task->record.dump) scheduler::failRestore(impl_->input(), *task);
}

void Scheduler::forgetDump(TaskKey key) {
  const Task* task = impl_->model.jobs().find(key);
  if (task != nullptr && !task->waiting()) scheduler::forgetDump(impl_->input(), *task);
}

void Scheduler::reachedTimeLimit(TaskKey key) {
  if (const Task* task = impl_->runningOrFrozen(key)) reachTimeLimit(impl_->input(), *task);
}

void Scheduler::conclude(TaskKey key, const Verdict& verdict) {
  if (const Task* task = impl_->runningOrFrozen(key)) stop(impl_->input(), *task, verdict);
}

void Scheduler::finishedFirst(TaskKey key, const Verdict& verdict) {
  const Task* task = impl_->stopping(key);
  task != nullptr ? overrule(impl_->input(), *task, verdict) : conclude(key, verdict);
}

void Scheduler::confirmGone(TaskKey key) {
  if (const Task* task = impl_->stopping(key)) scheduler::confirmGone(impl_->input(), *task);
}

void Scheduler::addMeasuredUse(JobId id, double cpuSeconds, Bytes peakMemory) {
  api::JobStatus& status = impl_->model.editStatus(impl_->job(id));
  status.cpuSeconds = std::round((status.cpuSeconds.value_or(0) + cpuSeconds) * 1000) / 1000;
  status.peakMemory = std::max(status.peakMemory.value_or(Bytes{}), peakMemory);
}

void Scheduler::pinImage(JobId id, const std::string& digest) {
  std::string& pinned = impl_->model.editStatus(impl_->job(id)).imageDigest;
  if (!pinned.empty()) return;
  pinned = digest;
  impl_->model.journal().noteChange(id);
}

bool Scheduler::isVacant(const std::string& node) const {
  const Model& model = impl_->model;
  return model.nodes().find(node) == nullptr ||
         std::ranges::none_of(
             model.calendar().timeline().spans(model.nodes().byName().at(node)),
             [](const Span& span) { return span.begin == kUnderWay && span.tag.task != nullptr; });
}

void Scheduler::setStrays(const std::string& node, const std::vector<Stray>& strays) {
  impl_->input().setStrays(node, strays);
}

void Scheduler::correctUsage(const std::string& account, const api::Spent& spent) {
  impl_->model.correctUsage(account, spent);
}

Round Scheduler::schedule() { return impl_->rounds.run(); }

std::set<JobId> Scheduler::refreshForecasts() {
  const std::map<JobId, Prospect> before = std::exchange(impl_->prospects, foresee(impl_->model));
  std::set<JobId> changed;
  for (const auto& [id, prospect] : before) changed.insert(id);
  // The time that a swap or a dump will take is a guess, and moves every later start with each report.
  const bool countsOnWriting = std::ranges::any_of(impl_->prospects, [](const auto& entry) {
    const auto& memory = entry.second.forecast.victimsMemory;
    return memory && memory->swapped.count + memory->dumped.count > 0;
  });
  const Duration drift = std::chrono::minutes{countsOnWriting ? 2 : 0};
  for (const auto& [id, prospect] : impl_->prospects) {
    if (!changed.insert(id).second && !before.at(id).differsFrom(prospect, drift)) changed.erase(id);
  }
  return changed;
}

api::JobStatus Scheduler::status(JobId id) const {
  const auto prospect = impl_->prospects.find(id);
  return statusOf(impl_->planner, impl_->job(id),
                  prospect == impl_->prospects.end() ? nullptr : &prospect->second);
}

const api::TaskRecord* Scheduler::record(TaskKey key) const {
  const Task* task = impl_->model.jobs().find(key);
  return task != nullptr ? &task->record : nullptr;
}

std::optional<TaskKey> Scheduler::thawsAfter(TaskKey frozen) const {
  const Task* task = impl_->runningOrFrozen(frozen);
  const Task* preemptor = task != nullptr ? handsBackTo(impl_->model, *task) : nullptr;
  return preemptor != nullptr ? std::optional(preemptor->key()) : std::nullopt;
}

std::string Scheduler::tierOf(JobId id) const { return impl_->job(id).status.tier; }
std::string Scheduler::accountOf(JobId id) const { return impl_->job(id).status.account; }

std::set<JobId> Scheduler::dependentsOf(JobId id) const {
  return impl_->model.jobs().dependentsOf(impl_->job(id));
}

std::vector<api::User> Scheduler::users() const {
  std::vector<api::User> users;
  for (const auto& [space, user] : impl_->model.accounts().users()) users.push_back(userOf(space));
  return users;
}

std::string Scheduler::namespaceListedWith(std::uint32_t uid) const {
  const User* oldest = nullptr;
  for (const auto& [space, user] : impl_->model.accounts().users()) {
    if (user.listed == nullptr || user.listed->uid != uid) continue;
    if (oldest == nullptr ||
        user.memberships.front().account->seniority < oldest->memberships.front().account->seniority)
      oldest = &user;
  }
  return oldest != nullptr ? oldest->listed->space : "";
}

api::User Scheduler::userOf(const std::string& space, const api::Person* person) const {
  const Accounts& accounts = impl_->model.accounts();
  const User user = person != nullptr ? accounts.userOf(space, person) : accounts.userOf(space);
  api::User shown{user.person != nullptr ? user.person->login : space, space};
  if (user.person != nullptr) std::tie(shown.uid, shown.gid) = std::tie(user.person->uid, user.person->gid);
  if (user.listed != nullptr) std::tie(shown.uid, shown.gid) = std::tie(user.listed->uid, user.listed->gid);
  for (const Membership& membership : user.memberships) shown.accounts.push_back(membership.account->name);
  return shown;
}

std::string Scheduler::shownNameOf(JobId id) const { return impl_->job(id).name(); }

std::string Scheduler::tierNotice(const std::string& name) const {
  return scheduler::tierNotice(impl_->model, impl_->model.tiers().all().at(name));
}

AccountFigures Scheduler::accountFigures(const std::string& name) const {
  const Model& model = impl_->model;
  const Account& account = model.accounts().all().at(name);
  const Amounts held = account.held();
  AccountFigures figures{.spent = account.spentAt(model.now()),
                         .beforePeriod = account.beforePeriod,
                         .periodStart = account.periodStart,
                         .lacksCpuTime = account.lacksCpuTime,
                         .lacksGpuTime = account.lacksGpuTime,
                         .usage = model.accounts().usageOf(account),
                         .fairShare = model.accounts().fairShare(account),
                         .runningCpus = held[kCpus],
                         .runningGpus = held[kGpus],
                         .membershipNotice = membershipNotice(model, account),
                         .floorsNotice = account.floor ? floorsNotice(model) : "",
                         .parentNotice = parentNotice(model, account)};
  for (std::size_t measure = 0; account.limit && measure < kMeasures; ++measure) {
    if (!account.limit->measures[measure]) continue;
    const auto most = static_cast<double>(std::max<std::int64_t>(account.limit->most[measure], 1));
    figures.limitUsed = std::max(figures.limitUsed.value_or(0), static_cast<double>(held[measure]) / most);
  }
  return figures;
}

std::map<std::string, double> Scheduler::usageByMember(const std::string& account) const {
  const Accounts& accounts = impl_->model.accounts();
  std::map<std::string, double> usage;
  for (const auto& [space, member] : accounts.all().at(account).members)
    usage[space] = accounts.usageOf(member);
  return usage;
}

std::string Scheduler::parentOf(const std::string& account) const {
  const Accounts& accounts = impl_->model.accounts();
  const Account* parent =
      accounts.all().contains(account) ? accounts.parentOf(accounts.all().at(account)) : nullptr;
  return parent != nullptr ? parent->name : "";
}

std::vector<api::TreeRow> Scheduler::tree() const { return treeOf(impl_->model); }

std::vector<api::Precedence> Scheduler::precedences(const std::vector<JobId>& jobs) const {
  return precedencesOf(impl_->model, jobs);
}

api::PoolStatus Scheduler::poolStatus(const std::string& name) const {
  return scheduler::poolStatus(impl_->model, name);
}

api::LicenseStatus Scheduler::licenseStatus(const std::string& name) const {
  return {static_cast<int>(impl_->model.licenses().at(name).held()[kCount])};
}

api::ReservationStatus Scheduler::reservationStatus(const std::string& name) const {
  return scheduler::reservationStatus(impl_->model, name);
}

std::vector<NodeFigures> Scheduler::nodeFigures() const {
  const Model& model = impl_->model;
  std::vector<NodeFigures> figures;
  for (const auto& [name, index] : model.nodes().byName()) {
    const Node& node = model.nodes()[index];
    if (!node.exists) continue;
    const Timeline<SpanTag>& timeline = model.calendar().timeline();
    NodeFigures& added = figures.emplace_back(
        NodeFigures{name, node.ready, node.capacity, timeline.underWay(index), {}, node.spec.pool});
    if (node.pods) {
      added.capacity += node.absent;
      added.allocated -= node.pods->passing;
      added.pods = node.pods->lasting + node.pods->passing;
      added.isOvercommitted = isOvercommitted(Scene(model), index);
    }
    std::set<const Share*> shares;
    for (const Span& span : timeline.spans(index)) {
      if (span.begin != kUnderWay || span.tag.share == nullptr || !shares.insert(span.tag.share).second)
        continue;
      added.memory.used.count += span.tag.share->memory.used;
      added.memory.swapped.count += span.tag.share->memory.swapped;
    }
    if (node.checkpoints && model.dumpedBytes().contains(node.checkpoints->id))
      added.memory.dumped = {model.dumpedBytes().at(node.checkpoints->id)};
  }
  return figures;
}

std::map<std::string, StoreFigures> Scheduler::storeFigures() const {
  const Model& model = impl_->model;
  std::map<std::string, StoreFigures> figures;
  for (const auto& [name, index] : model.nodes().byName()) {
    const Node& node = model.nodes()[index];
    if (node.exists && node.checkpoints)
      figures[node.checkpoints->id].size =
          std::max(figures[node.checkpoints->id].size, node.checkpoints->size);
  }
  for (const auto& [store, bytes] : model.dumpedBytes()) figures[store].dumped = {bytes};
  return figures;
}

api::MemoryByNode Scheduler::memoryOf(JobId id) const {
  api::MemoryByNode memory;
  for (const auto& [ordinal, task] : impl_->job(id).tasks) {
    if (task.record.dump) memory[task.record.dump->node].dumped.count += task.record.dump->size.count;
    for (const Share& share : task.shares) {
      api::MemoryFigures& figures = memory[impl_->model.nodes()[share.node].name];
      figures.used.count += share.memory.used;
      figures.swapped.count += share.memory.swapped;
    }
  }
  return memory;
}

FirmRoom Scheduler::firmRoomOn(const std::string& node) const {
  const auto index = impl_->model.nodes().byName().find(node);
  return index != impl_->model.nodes().byName().end()
             ? scheduler::firmRoomOn(impl_->planner.scene(), index->second)
             : FirmRoom{};
}

std::set<std::string> Scheduler::takeChangedSharedNodes() {
  const Nodes& nodes = impl_->model.nodes();
  const Timeline<SpanTag>& timeline = impl_->model.calendar().timeline();
  const auto lanes = timeline.changedSince(std::exchange(impl_->seenChanges, timeline.changeCount()));
  std::set<std::string> names;
  const auto add = [&](const auto& indexes) {
    for (const NodeIndex index : indexes) {
      if (nodes[index].pods) names.insert(nodes[index].name);
    }
  };
  add(lanes);
  add(std::exchange(impl_->remeasured, {}));
  return names;
}

void Scheduler::checkInvariants() const { impl_->model.checkInvariants(); }

bool hasTaskWithId(const api::Job& job, JobId id) {
  return job.status.jobId && *job.status.jobId <= id && id < *job.status.jobId + taskCountOf(job.spec);
}

int taskCountOf(const api::JobSpec& spec) {
  try {
    return spec.array ? static_cast<int>(api::parseIndices(spec.array->indices).size()) : 1;
  } catch (const InputError&) {
    return 1;  // add() fails such a job, with the cause
  }
}

}  // namespace giveway::scheduler
