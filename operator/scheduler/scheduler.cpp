#include "operator/scheduler/scheduler.hpp"

#include <cmath>

#include "api/indices.hpp"
#include "operator/scheduler/accounts.hpp"
#include "operator/scheduler/admission.hpp"
#include "operator/scheduler/cycle.hpp"
#include "operator/scheduler/dependencies.hpp"
#include "operator/scheduler/dependency_cycles.hpp"
#include "operator/scheduler/enforcement.hpp"
#include "operator/scheduler/groups.hpp"
#include "operator/scheduler/lifecycle.hpp"
#include "operator/scheduler/notices.hpp"
#include "operator/scheduler/occupancy.hpp"
#include "operator/scheduler/queue.hpp"
#include "operator/scheduler/rooms.hpp"
#include "operator/scheduler/status.hpp"

namespace giveway::scheduler {

using api::Phase;

constexpr int kMostPasses = 16;  // most rounds settle in one or two

struct Scheduler::Impl : State {
  std::map<JobId, Prospect> prospects;
  bool clusterChanged = false;  // a tier, account, node or reservation; rare, so every job is looked at again

  bool accountsChanged = false;

  void relinkAccounts() {
    if (std::exchange(accountsChanged, false)) linkAccounts(*this);
  }

  void applyClusterChanges() {
    linkTiers(*this);
    relinkAccounts();
    for (auto& [name, account] : accounts) refreshRate(*this, account);
    refreshTotals(*this);
    layOutRooms(*this);
    regroupNodes(*this);
    for (const auto& [id, job] : jobs) {
      if (!job.finished()) toAdmit.insert(id);
    }
  }

  void admitChanged() {
    do {
      settleCycles(*this);
      while (!toAdmit.empty()) {
        const auto job = jobs.find(toAdmit.extract(toAdmit.begin()).value());
        if (job == jobs.end()) continue;
        admit(*this, job->second);
        restorePlans(*this, job->second);
        enforce(*this, job->second);
      }
    } while (!cycleSuspects.empty());
  }

  // The next moment at which a reservation begins or ends.
  Time nextRoomChange(Time after) const {
    Time next = kNever;
    for (const auto& [name, spec] : reservations) {
      for (const auto& moment : {spec.start, spec.end}) {
        if (moment > after) next = std::min(next, *moment);
      }
    }
    return next;
  }

  // A start can meet a dependency, and a plan that moves leaves room for those made before it. No event would
  // ask for another round.
  Time decide() {
    for (int pass = 1;; ++pass) {
      admitChanged();
      const CycleResult result = runCycle(*this, pass >= kMostPasses);
      if (toAdmit.empty() && (result.settled || pass >= kMostPasses)) return result.wake;
    }
  }
};

Scheduler::Scheduler(const Settings& settings) : impl_(std::make_unique<Impl>()) {
  impl_->settings = settings;
}
Scheduler::~Scheduler() = default;

Time Scheduler::now() const { return impl_->now(); }

void Scheduler::advanceTo(Time now) {
  if (now <= impl_->now()) return;
  if (impl_->nextRoomChange(impl_->now()) <= now) impl_->clusterChanged = true;
  accrue(*impl_, now - impl_->now());
  impl_->timeline.advanceTo(now);
}

void Scheduler::set(const api::Tier& object) {
  Tier& tier = impl_->tierNamed(object.metadata.name);
  if (tier.exists && tier.spec == object.spec) return;
  std::vector<Task*> active;
  for (auto& [name, account] : impl_->accounts) {
    std::ranges::copy_if(account.active, std::back_inserter(active),
                         [&](Task* task) { return &task->tier() == &tier; });
  }
  for (Task* task : active) vacate(*impl_, *task);
  tier.spec = object.spec;
  for (Task* task : active) occupy(*impl_, *task);
  tier.exists = impl_->clusterChanged = true;
}

void Scheduler::set(const api::Account& object) {
  Account& account = impl_->accountNamed(object.metadata.name);
  const bool isNew = !account.exists || account.uid != object.metadata.uid;
  if (!isNew && account.spec == object.spec) return;
  if (isNew) {
    const Duration age = std::max(now() - object.status.usageTime.value_or(now()), Duration{});
    account.uid = object.metadata.uid;
    account.seniority = object.metadata.seniority();
    account.used = object.status.usedCpuSeconds;
    account.decayed =
        object.status.decayedCpuSeconds * std::exp2(-seconds(age) / seconds(impl_->settings.halfLife));
  }
  // Only a new budget ends exhaustion: a small correction of the usage must not thaw jobs for a moment.
  if (isNew || account.spec.budget != object.spec.budget) account.exhausted = false;
  account.spec = object.spec;
  account.exists = impl_->clusterChanged = impl_->accountsChanged = true;
}

void Scheduler::set(const api::Node& object) {
  Node& node = impl_->nodes[impl_->nodeNamed(object.metadata.name)];
  const auto given =
      std::tie(object.metadata.labels, object.spec, object.status.capacity, object.status.ready);
  auto known = std::tie(node.labels, node.spec, node.capacity, node.ready);
  if (node.exists && known == given) return;
  known = given;
  node.exists = impl_->clusterChanged = true;
}

void Scheduler::set(const api::Reservation& reservation) {
  api::ReservationSpec& known = impl_->reservations[reservation.metadata.name];
  if (known == reservation.spec) return;
  known = reservation.spec;
  impl_->clusterChanged = true;
}

void Scheduler::removeTier(const std::string& name) {
  impl_->tierNamed(name).exists = false;
  impl_->clusterChanged = true;
}

void Scheduler::removeAccount(const std::string& name) {
  Account& account = impl_->accountNamed(name);
  account.exists = account.exhausted = false;
  account.spec = {};
  impl_->clusterChanged = impl_->accountsChanged = true;
}

void Scheduler::removeNode(const std::string& name) {
  Node& node = impl_->nodes[impl_->nodeNamed(name)];
  node.exists = node.ready = false;
  impl_->clusterChanged = true;
}

void Scheduler::removeReservation(const std::string& name) {
  impl_->reservations.erase(name);
  impl_->clusterChanged = true;
}

void Scheduler::setAvoidedNodes(const std::map<std::string, std::set<std::string>>& nodes) {
  if (std::exchange(impl_->avoidedNodes, nodes) != nodes) impl_->clusterChanged = true;
}

bool Scheduler::canAvoid(JobId id, const std::string& node) {
  Job& job = impl_->jobs.at(id);
  if (job.tier == nullptr || job.account == nullptr) return false;
  const NodeGroup* group = job.group;
  const bool can = steerClear(*impl_, job, {node});
  job.group = group;
  return can;
}

void Scheduler::add(const api::Job& object) {
  const JobId id = object.status.jobId.value();
  if (impl_->jobs.contains(id)) throw InputError("status.jobId belongs to another job");
  Job& job = impl_->jobs[id];
  job = {.id = id,
         .metadata = object.metadata,
         .spec = object.spec,
         .status = object.status,
         .shape = shapeOf(object.spec)};
  job.leastCpus = job.shape.cpus();
  job.metadata.annotations.clear();  // kubectl keeps a copy of the whole manifest there
  std::string flaw;
  try {
    if (job.spec.array) job.indices = api::parseIndices(job.spec.array->indices);
  } catch (const InputError& error) {
    flaw = std::string("spec.array.indices: ") + error.what() + ".";
  }
  job.done = job.failed = std::vector<bool>(std::max<std::size_t>(job.indices.size(), 1));
  try {
    restoreTasks(*impl_, job);
  } catch (const InputError&) {
    impl_->jobs.erase(id);
    throw;
  }
  impl_->jobNames[job.name()] = id;
  watchDependencies(*impl_, job);
  notifyDependents(*impl_, job);
  impl_->toAdmit.insert(id);
  impl_->changed.insert(id);
  if (!flaw.empty() && !job.finished()) finishJob(*impl_, job, {Phase::Failed, reason::kInvalidSpec, flaw});
}

void Scheduler::update(JobId id, const api::JobSpec& spec) {
  Job& job = impl_->jobs.at(id);
  if (spec == job.spec) return;
  if (spec.timeLimit != job.spec.timeLimit) {
    for (auto& [ordinal, task] : job.tasks) {
      task.record.shortened = false;
      if (task.waiting() && task.plan) task.plan->claim = false;  // it is made again, for the new length
    }
  }
  job.spec = spec;
  impl_->toAdmit.insert(id);
  impl_->changed.insert(id);
}

void Scheduler::noteDeletion(JobId id, Time when) { impl_->jobs.at(id).metadata.deletionTimestamp = when; }

void Scheduler::remove(JobId id) {
  Job& job = impl_->jobs.at(id);
  for (auto& [ordinal, task] : job.tasks) {
    dequeue(*impl_, task);
    if (!task.waiting()) vacate(*impl_, task);
  }
  stopWaiting(*impl_, job);
  unwatchDependencies(*impl_, job);
  abandonDependents(*impl_, job);
  const auto named = impl_->jobNames.find(job.name());
  if (named != impl_->jobNames.end() && named->second == id) impl_->jobNames.erase(named);
  impl_->held.erase(id);
  impl_->changed.erase(id);
  impl_->prospects.erase(id);
  std::erase_if(impl_->decisions, [&](const Decision& decision) { return decision.task.job == id; });
  for (Task* task : impl_->holders)
    std::erase_if(task->plan->victims, [&](TaskKey key) { return key.job == id; });
  impl_->jobs.erase(id);
}

void Scheduler::confirmFrozen(TaskKey key) {
  Task* task = impl_->find(key);
  if (task != nullptr && task->frozen() && task->holdsCpus) scheduler::confirmFrozen(*impl_, *task);
}

void Scheduler::reachedTimeLimit(TaskKey key) {
  Task* task = impl_->find(key);
  if (task == nullptr || !(task->running() || task->frozen())) return;
  const api::TierSpec& tier = task->tier().spec;
  if (tier.onTimeLimit != api::OnTimeLimit::Suspend) {
    const Phase next = tier.onTimeLimit == api::OnTimeLimit::Requeue ? Phase::Pending : Phase::Failed;
    return stop(*impl_, *task, {next, reason::kTimeLimit, timeLimitMessage(*task)}, false);
  }
  if (task->record.reason != reason::kTimeLimit)
    suspend(*impl_, *task, reason::kTimeLimit, timeLimitMessage(*task));
  // The node's clock is the one that counts.
  task->record.ranFor = task->record.granted + tier.overtime;
}

void Scheduler::conclude(TaskKey key, const Verdict& verdict) {
  Task* task = impl_->find(key);
  if (task != nullptr && (task->running() || task->frozen())) stop(*impl_, *task, verdict, false);
}

void Scheduler::finishedFirst(TaskKey key, const Verdict& verdict) {
  Task* task = impl_->find(key);
  if (task == nullptr || task->waiting()) return;
  api::TaskRecord& record = task->record;
  if (record.phase != Phase::Stopping) return conclude(key, verdict);
  std::tie(record.next, record.reason, record.message, record.exitCode) =
      std::tie(verdict.next, verdict.reason, verdict.message, verdict.exitCode);
  impl_->changed.insert(key.job);
}

void Scheduler::confirmGone(TaskKey key) {
  Task* task = impl_->find(key);
  if (task != nullptr && task->record.phase == Phase::Stopping) scheduler::confirmGone(*impl_, *task);
}

void Scheduler::addMeasuredUse(JobId id, double cpuSeconds, Bytes peakMemory) {
  api::JobStatus& status = impl_->jobs.at(id).status;
  status.cpuSeconds = std::round((status.cpuSeconds.value_or(0) + cpuSeconds) * 1000) / 1000;
  status.peakMemory = std::max(status.peakMemory.value_or(Bytes{}), peakMemory);
}

void Scheduler::pinImage(JobId id, const std::string& digest) {
  std::string& pinned = impl_->jobs.at(id).status.imageDigest;
  if (!pinned.empty()) return;
  pinned = digest;
  impl_->changed.insert(id);
}

void Scheduler::setStrays(const std::string& name, const std::vector<Stray>& strays) {
  const NodeIndex index = impl_->nodeNamed(name);
  Node& node = impl_->nodes[index];
  if (node.strays == strays) return;
  impl_->timeline.remove(
      index, [](const Holding& held) { return held.use == Use::Leaving && held.task == nullptr; });
  for (const Stray& stray : strays)
    impl_->timeline.add(index, {kUnderWay, stray.until, stray.amount, {Use::Leaving}});
  node.strays = strays;
}

void Scheduler::correctUsage(const std::string& name, double usedCpuSeconds) {
  Account& account = impl_->accountNamed(name);
  account.decayed = std::max(account.decayed + usedCpuSeconds - account.used, 0.0);
  account.used = usedCpuSeconds;
  refreshTotals(*impl_);
}

Round Scheduler::schedule() {
  Impl& state = *impl_;
  if (exhaustBudgets(state)) state.clusterChanged = true;
  if (!state.clusterChanged && headroomIsOccupied(state)) state.clusterChanged = layOutRooms(state);
  if (std::exchange(state.clusterChanged, false)) state.applyClusterChanges();
  admitDeferred(state);
  state.admitChanged();
  enforceMaintenance(state);
  Time wake = state.decide();

  state.alarms.erase(state.alarms.begin(), state.alarms.upper_bound(now()));
  const bool anyoneWaits =
      !state.holders.empty() || !state.frozen.empty() ||
      std::ranges::any_of(state.lines, [](const auto& level) { return !level.second.empty(); });
  if (anyoneWaits && !state.alarms.empty()) wake = std::min(wake, *state.alarms.begin());
  wake = std::min({wake, enforceMaintenance(state), nextExhaustion(state), state.nextRoomChange(now()),
                   admitDeferred(state)});
  return {std::exchange(state.decisions, {}), std::exchange(state.changed, {}), wake};
}

std::set<JobId> Scheduler::refreshForecasts() {
  const std::map<JobId, Prospect> before = std::exchange(impl_->prospects, foresee(*impl_));
  std::set<JobId> changed;
  for (const auto& [id, prospect] : before) changed.insert(id);
  for (const auto& [id, prospect] : impl_->prospects) {
    if (!changed.insert(id).second && before.at(id) == prospect) changed.erase(id);
  }
  return changed;
}

api::JobStatus Scheduler::status(JobId id) const {
  const auto prospect = impl_->prospects.find(id);
  return statusOf(*impl_, impl_->jobs.at(id),
                  prospect == impl_->prospects.end() ? nullptr : &prospect->second);
}

const api::TaskRecord* Scheduler::record(TaskKey key) const {
  const Task* task = impl_->find(key);
  return task != nullptr ? &task->record : nullptr;
}

std::string Scheduler::tierOf(JobId id) const { return impl_->jobs.at(id).status.tier; }

std::set<JobId> Scheduler::dependentsOf(JobId id) const {
  return scheduler::dependentsOf(*impl_, impl_->jobs.at(id));
}

std::vector<std::string> Scheduler::namespacesBeside(const std::string& space) {
  impl_->relinkAccounts();
  const auto& accountOf = impl_->accountOfNamespace;
  const auto own = accountOf.find(space);
  if (own == accountOf.end()) return {space};
  std::vector<std::string> spaces;
  for (const api::Member& member : own->second->spec.members) {
    if (accountOf.at(member.space) == own->second) spaces.push_back(member.space);
  }
  return spaces;
}

std::string Scheduler::tierNotice(const std::string& name) const {
  return scheduler::tierNotice(*impl_, impl_->tiers.at(name));
}

AccountFigures Scheduler::accountFigures(const std::string& name) const {
  const Account& account = impl_->accounts.at(name);
  AccountFigures figures{.usedCpuSeconds = account.used,
                         .decayedCpuSeconds = account.decayed,
                         .fairShare = fairShare(*impl_, account),
                         .exhausted = account.exhausted,
                         .membershipNotice = membershipNotice(*impl_, account),
                         .floorsNotice = account.spec.floor ? floorsNotice(*impl_) : ""};
  for (const auto& [tier, cpus] : account.heldCpus) figures.runningCpus += cpus;
  return figures;
}

api::ReservationStatus Scheduler::reservationStatus(const std::string& name) const {
  return scheduler::reservationStatus(*impl_, name);
}

std::vector<NodeFigures> Scheduler::nodeFigures() const {
  std::vector<NodeFigures> figures;
  for (const auto& [name, index] : impl_->nodeNames) {
    const Node& node = impl_->nodes[index];
    if (node.exists) figures.push_back({name, node.ready, node.capacity, impl_->timeline.underWay(index)});
  }
  return figures;
}

int taskCountOf(const api::JobSpec& spec) {
  try {
    return spec.array ? static_cast<int>(api::parseIndices(spec.array->indices).size()) : 1;
  } catch (const InputError&) {
    return 1;  // add() fails such a job, with the cause
  }
}

}  // namespace giveway::scheduler
