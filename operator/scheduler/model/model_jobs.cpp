// The Model's jobs and tasks.
#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

const Job& Model::add(Job job) {
  for (const auto& [name, count] : job.spec.licenses.all()) job.licenses.push_back(&licenseNamed(name));
  return jobs_.add(std::move(job));
}

void Model::respecify(const Job& job, const api::JobSpec& spec) {
  std::vector<Task*> inLine;
  for (auto& [ordinal, task] : edit(job).tasks) {
    if (task.line != nullptr) queue_.leaveLine(*inLine.emplace_back(&task));
  }
  edit(job).spec = spec;
  for (Task* task : inLine) queue_.joinLine(*task);
  agenda_.admit(job.id);
  journal_.noteChange(job.id);
}

void Model::amend(const Job& neverStarted, const api::JobSpec& spec) {
  Job& job = edit(neverStarted);
  while (!job.tasks.empty()) erase(job.tasks.begin()->second);
  demands_.forget(job.id);
  if (spec.dependsOn != job.spec.dependsOn) {
    job.met.assign(spec.dependsOn.size(), false);
    forgetDependencies(job.status);
  }
  jobs_.amend(job, spec);
  job.licenses.clear();
  for (const auto& [name, count] : spec.licenses.all()) job.licenses.push_back(&licenseNamed(name));
  job.status.resources.reset();
  job.status.claims.clear();
  job.status.reserved = false;
  agenda_.admit(job.id);
  journal_.noteChange(job.id);
}

void Model::setTerms(const Job& job, const Terms& terms) {
  if (terms == job) return;
  const bool changesHands = terms.tier != job.tier || terms.account != job.account;
  if (changesHands || !job.group) journal_.noteChange(job.id);
  std::vector<Task*> inLine;
  for (auto& [ordinal, task] : edit(job).tasks) {
    if (changesHands) withdraw(task);
    if (task.line != nullptr) queue_.leaveLine(*inLine.emplace_back(&task));
    if (task.waiting()) task.total = terms.least;
  }
  static_cast<Terms&>(edit(job)) = terms;
  for (Task* task : inLine) queue_.joinLine(*task);
}

void Model::setObstacle(const Job& job, const std::optional<Cause>& obstacle) {
  if (job.obstacle ? obstacle == *job.obstacle : !obstacle) return;
  jobs_.setObstacle(job, obstacle);
  journal_.noteChange(job.id);
}

void Model::markMet(const Job& job, std::size_t dependency, Time since) {
  api::JobStatus& status = editStatus(job);
  const std::optional<Duration>& delay = job.spec.dependsOn[dependency].delay;
  const std::optional<Time> until = delay ? std::optional(since + *delay) : std::nullopt;
  status.delayedUntil = job.spec.anyDependency && job.hasMetAny() ? std::min(status.delayedUntil, until)
                                                                  : std::max(status.delayedUntil, until);
  edit(job).met[dependency] = true;
  status.metDependencies.push_back(static_cast<int>(dependency));
  if (status.dependsOnDigest.empty()) status.dependsOnDigest = api::digestOf(job.spec.dependsOn);
  journal_.noteChange(job.id);
}

void Model::markLost(const Job& job, std::size_t dependency) {
  api::JobStatus& status = editStatus(job);
  if (std::ranges::count(status.lostDependencies, dependency) > 0) return;
  status.lostDependencies.push_back(static_cast<int>(dependency));
  if (status.dependsOnDigest.empty()) status.dependsOnDigest = api::digestOf(job.spec.dependsOn);
  journal_.noteChange(job.id);
}

void Model::finish(const Job& job) {
  while (!job.tasks.empty()) {
    const Task& task = job.tasks.begin()->second;
    withdraw(task);
    if (!task.waiting()) endRun(task);
    erase(task);
  }
  demands_.forget(job.id);
  jobs_.finish(job);
  journal_.noteChange(job.id);
}

void Model::reopen(const Job& job, const std::vector<int>& ordinals) {
  Job& own = edit(job);
  if (job.finished) {
    // A cancelled job's tasks that never ran stay cancelled.
    for (std::size_t ordinal = 0; ordinal < own.done.size(); ++ordinal)
      own.failed[ordinal] = own.failed[ordinal] || !own.done[ordinal];
    own.done.assign(own.done.size(), true);
    own.doneCount = job.taskCount();
    jobs_.reopen(job);
  }
  for (const int ordinal : ordinals) {
    own.done[static_cast<std::size_t>(ordinal)] = own.failed[static_cast<std::size_t>(ordinal)] = false;
    --own.doneCount;
  }
  own.nextOrdinal = 0;
  journal_.noteChange(job.id);
}

void Model::holdBack(const Job& job, std::vector<HeldBack> byOrdinal) {
  if (byOrdinal == job.heldBack) return;
  edit(job).heldBack = std::move(byOrdinal);
  edit(job).nextOrdinal = 0;
  journal_.noteChange(job.id);
}

void Model::remove(const Job& job) {
  const auto dropVictims = [&](const Task* other) {
    const Plan* plan = calendar_.planOf(*other);
    const auto isOfJob = [&](const Victim& victim) { return victim.task.job == job.id; };
    if (plan == nullptr || std::ranges::none_of(plan->victims, isOfJob)) return;
    Plan without = *plan;
    std::erase_if(without.victims, isOfJob);
    calendar_.book(*other, std::move(without));
  };
  if (job.status.startTime) {
    std::ranges::for_each(queue_.planned(), dropVictims);
    std::ranges::for_each(frozen_, dropVictims);
  }
  journal_.forget(job.id);
  demands_.forget(job.id);
  jobs_.remove(job);
}

const Task& Model::taskOf(const Job& job, int ordinal) {
  const Task fresh{.job = &job,
                   .id = job.id + ordinal,
                   .submitted = job.submitted(),
                   .total = job.least,
                   .record = {.ordinal = ordinal}};
  return edit(job).tasks.try_emplace(ordinal, fresh).first->second;
}

const Task* Model::addNextTask(const Job& job) {
  int& next = edit(job).nextOrdinal;
  while (next < job.taskCount() && (job.isDone(next) || job.isHeldBack(next) || job.tasks.contains(next)))
    ++next;
  return next < job.taskCount() ? &taskOf(job, next++) : nullptr;
}

void Model::erase(const Task& waiting) {
  withdraw(waiting);
  Job& job = edit(*waiting.job);
  const int ordinal = waiting.record.ordinal;
  if (!job.isDone(ordinal)) job.nextOrdinal = std::min(job.nextOrdinal, ordinal);
  setRecord(edit(waiting), {});
  job.tasks.erase(ordinal);
}

void Model::markDone(const Task& waiting, bool failed) {
  Job& job = edit(*waiting.job);
  const auto ordinal = static_cast<std::size_t>(waiting.record.ordinal);
  job.done[ordinal] = true;
  job.failed[ordinal] = failed;
  ++job.doneCount;
  erase(waiting);
}

void Model::book(const Task& task, Plan plan) {
  const Plan* old = calendar_.planOf(task);
  if (old != nullptr && *old == plan) return;
  const bool isOnRecord = plan.claim || task.victimsToldAt;  // the status then lists its nodes
  if (old == nullptr || old->claim != plan.claim || old->footing.promised != plan.footing.promised ||
      (isOnRecord && old->shares != plan.shares))
    journal_.noteChange(task.job->id);
  if (task.waiting() && old == nullptr) {
    queue_.leaveLine(edit(task));
    queue_.addPlanned(task);
  }
  calendar_.book(task, std::move(plan));
}

void Model::withdraw(const Task& task) {
  queue_.leaveLine(edit(task));
  if (calendar_.planOf(task) != nullptr) {
    queue_.removePlanned(task);
    journal_.noteChange(task.job->id);
  }
  calendar_.book(task, std::nullopt);
}

void Model::beginRun(const Task& waiting, api::TaskRecord record, std::vector<Share> shares) {
  queue_.noteStart(waiting, *record.since);
  withdraw(waiting);
  Task& task = edit(waiting);
  setRecord(task, std::move(record));
  task.reason = reasonNamed(task.record.reason);
  task.shares = std::move(shares);
  for (Share& share : task.shares) {
    if (!share.amount.fitsIn(nodes_[share.node].capacity))
      toShrink_.insert(share.node);  // from a stored status
    const std::int64_t asked = share.amount.memory;
    share.memory = {.used = std::min(asked, task.record.dump ? task.record.dump->size.count : asked),
                    .kept = asked,
                    .pinned = asked};
  }
  followOrders(task);
  task.warnedOfFallback = false;
  task.total = totalOf(task.shares);
  task.limitsAtStart.clear();
  forEachHolder(*task.job, [&](const Holder& holder) {
    if (!holder.limit) return;
    const Amounts most = holder.limit->most.raisedTo(holder.amountOf(*task.job, task.total));
    task.limitsAtStart.emplace_back(&holder, Quota{most, holder.limit->measures});
  });
  task.holdsCpus = true;
  task.victimsToldAt.reset();
  task.freezes.clear();
  occupy(task);
}

void Model::rewrite(const Task& task, api::TaskRecord record, Reason reason) {
  const auto timing = [](const api::TaskRecord& each) {
    return std::tie(each.phase, each.since, each.ranFor, each.granted, each.serial, each.parkedSince);
  };
  const bool moves = !task.waiting() && timing(record) != timing(task.record);
  const bool isNewOrder = record.serial != task.record.serial || record.phase != task.record.phase;
  const bool thaws = task.frozen() && record.phase == api::Phase::Running;
  if (record.phase != task.record.phase || (task.waiting() && record.dump != task.record.dump))
    withdraw(task);
  if (moves) vacate(task);
  Task& own = edit(task);
  if (std::exchange(own.reason, reason) != reason || reason != Reason::None) record.reason = textOf(reason);
  setRecord(own, std::move(record));
  if (isNewOrder) followOrders(own);
  for (Share& share : own.shares) {
    // Until its node says more, it is taken to want back all that went to swap.
    if (thaws) share.memory.kept = std::min(share.memory.kept + share.memory.swapped, share.amount.memory);
  }
  if (task.running() && moves)
    std::tie(own.victimsToldAt, own.freezes) = std::pair(std::nullopt, std::map<JobId, int>{});
  if (task.running()) own.holdsCpus = true;
  if (!task.record.outOfTurn && outOfTurn_.erase(&task) > 0) calendar_.touch(task);
  if (moves) occupy(task);
}

void Model::setHoldsCpus(const Task& frozen, bool holds) {
  vacate(frozen);
  edit(frozen).holdsCpus = holds;
  occupy(frozen);
}

void Model::measure(const Task& task, std::size_t part, const api::MemoryUse& use) {
  Share& share = edit(task).shares.at(part);
  Footprint memory = share.memory;
  memory.isMeasured = true;
  memory.used = use.used.count;
  memory.kept = std::clamp<std::int64_t>(use.kept.count, 0, share.amount.memory);
  memory.pinned = use.stalled ? memory.kept : std::clamp<std::int64_t>(use.pinned.count, 0, memory.kept);
  memory.swapped = use.swapped.count;
  memory.calledOff = 0;
  if (task.frozen() && !memory.keep) memory.mostKept = std::max(memory.mostKept, memory.kept);
  if (task.frozen()) memory.mostPinned = std::max(memory.mostPinned, memory.pinned);

  const bool movesSpans = !task.running() || memory.swapped != share.memory.swapped;
  if (memory == share.memory) return;
  if (movesSpans) calendar_.vacate(task);
  share.memory = memory;
  if (movesSpans) calendar_.occupy(task);
  if (task.tier().spec.onPreemption == api::OnPreemption::Suspend || task.job->spec.checkpoint)
    calendar_.touch(task);
}

void Model::endRun(const Task& task) {
  vacate(task);
  Task& own = edit(task);
  own.shares.clear();
  own.holdsCpus = false;
  own.total = task.job->least;
  const api::TaskRecord& last = task.record;
  api::TaskRecord record{.ordinal = last.ordinal,
                         .attempt = last.attempt,
                         .reason = last.reason,
                         .message = last.message,
                         .since = now()};
  std::tie(record.retries, record.retryAt) = std::tie(last.retries, last.retryAt);
  // One that has used up a retry was the job's own fault, and counts as an attempt.
  record.failedLaunches =
      last.failedLaunches + (task.reason == Reason::LaunchFailed && !last.dump && !last.retryAt ? 1 : 0);
  // The cause may be the job's after all, and it must not keep node after node at rest.
  if (record.failedLaunches > std::max(last.failedLaunches, 2))
    restUntil(task, now() + std::chrono::seconds{5 << std::min(record.failedLaunches - 3, 8)});
  if (last.dump) {
    std::tie(record.dump, record.restores, record.ranFor, record.granted, record.shortened) =
        std::tie(last.dump, last.restores, last.dump->ranFor, last.granted, last.shortened);
  }
  setRecord(own, std::move(record));
}

void Model::setRecord(Task& task, api::TaskRecord record) {
  const auto countDumps = [&](int sign) {
    for (const auto* dump : {&task.record.dump, &task.record.dumping}) {
      if (!*dump) continue;
      const std::int64_t bytes = dumpedBytes_[(*dump)->store] += sign * (*dump)->size.count;
      if (bytes == 0) dumpedBytes_.erase((*dump)->store);
    }
  };
  // The room in a store decides whether a task on any of its nodes can be dumped.
  if (record.dump != task.record.dump || record.dumping != task.record.dumping) calendar_.touchAll();
  countDumps(-1);
  task.record = std::move(record);
  countDumps(1);
}

void Model::followOrders(Task& task) {
  for (std::size_t part = 0; part < task.shares.size(); ++part) {
    Share& share = task.shares[part];
    const std::optional<Bytes>& keep = task.record.parts.at(part).keep;
    share.memory.calledOff = task.frozen() ? std::max(share.memory.calledOff, share.memory.goingToSwap()) : 0;
    share.memory.keep = keep ? std::optional(keep->count) : std::nullopt;
    const std::int64_t bytes =
        task.record.dumping ? task.record.dumping->size.count : share.memory.goingToSwap();
    share.memory.writtenAt = bytes > 0 ? now() + nodes_[share.node].timeToWrite(bytes) : Time{};
  }
}

void Model::noteDisplacement(const Task& victim, const Task& preemptor, Time restsUntil) {
  edit(victim).displacedBy.insert(preemptor.id);
  if (victim.running() && victim.tier().spec.onPreemption == api::OnPreemption::Suspend)
    ++edit(preemptor).freezes[victim.id];
  if (restsUntil > now()) restUntil(victim, restsUntil);
  if (!preemptor.victimsToldAt) edit(preemptor).victimsToldAt = now();
  journal_.noteChange(preemptor.job->id);
}

void Model::occupy(const Task& task) {
  calendar_.occupy(task);
  edit(task).weight = 0;
  for (const Share& share : task.shares) edit(task).weight += nodes_.weightOf(share.node, share.amount);
  accounts_.enter(task);
  count(task, 1);
  if (task.frozen()) frozen_.insert(&task);
  if (task.record.outOfTurn && !task.stopping()) outOfTurn_.insert(&task);
  if (!task.running()) return;
  runsByEnd_.emplace(task.expectedEnd(), &task);
  // At these ages it loses some protection, and no event would say so.
  const Duration ran = task.ranAt(now());
  for (const Duration age : {task.tier().spec.minRuntime, task.record.outOfTurn ? kFirstTry : Duration{}}) {
    if (ran >= age) continue;
    agenda_.setAlarm(now() + age - ran);
    calendar_.touchAt(now() + age - ran, task);
  }
}

void Model::vacate(const Task& task) {
  calendar_.vacate(task);
  accounts_.leave(task);
  count(task, -1);
  frozen_.erase(&task);
  if (task.running()) runsByEnd_.erase({task.expectedEnd(), &task});
  outOfTurn_.erase(&task);
}

void Model::count(const Task& task, int sign) {
  for (const Holder* license : task.job->licenses) licenses_.at(license->name).count(task, sign);
  const std::int64_t cpus = sign * task.total.cpus;
  tiers_.count(task.tier(), task.running() ? cpus : 0);
  if (task.holdsCpus) heldCpus_ += cpus;
  if (task.holdsCpus && !task.running()) leavingCpus_ += cpus;
}

}  // namespace giveway::scheduler
