// The Model's jobs and tasks.
#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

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

void Model::markMet(const Job& job, std::size_t dependency) {
  edit(job).met[dependency] = true;
  editStatus(job).metDependencies.push_back(static_cast<int>(dependency));
  journal_.noteChange(job.id);
}

void Model::finish(const Job& job) {
  while (!job.tasks.empty()) {
    const Task& task = job.tasks.begin()->second;
    withdraw(task);
    if (!task.waiting()) endRun(task);
    erase(task);
  }
  jobs_.finish(job);
  journal_.noteChange(job.id);
}

void Model::remove(const Job& job) {
  const auto dropVictims = [&](const Task* other) {
    const Plan* plan = calendar_.planOf(*other);
    if (plan == nullptr || std::ranges::count(plan->victims, job.id, &TaskKey::job) == 0) return;
    Plan without = *plan;
    std::erase_if(without.victims, [&](TaskKey key) { return key.job == job.id; });
    calendar_.book(*other, std::move(without));
  };
  if (job.status.startTime) {
    std::ranges::for_each(queue_.planned(), dropVictims);
    std::ranges::for_each(frozen_, dropVictims);
  }
  journal_.forget(job.id);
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
  while (next < job.taskCount() && (job.isDone(next) || job.tasks.contains(next))) ++next;
  return next < job.taskCount() ? &taskOf(job, next++) : nullptr;
}

void Model::erase(const Task& waiting) {
  withdraw(waiting);
  Job& job = edit(*waiting.job);
  const int ordinal = waiting.record.ordinal;
  if (!job.isDone(ordinal)) job.nextOrdinal = std::min(job.nextOrdinal, ordinal);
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
  withdraw(waiting);
  Task& task = edit(waiting);
  task.record = std::move(record);
  task.reason = reasonNamed(task.record.reason);
  task.shares = std::move(shares);
  task.total = totalOf(task.shares);
  const std::optional<Quota>& limit = task.account().limit;
  task.limitAtStart = limit ? std::optional(Resources(limit->amount).raiseTo(task.total)) : std::nullopt;
  task.holdsCpus = true;
  task.victimsToldAt.reset();
  occupy(task);
}

void Model::rewrite(const Task& task, api::TaskRecord record, Reason reason) {
  const auto timing = [](const api::TaskRecord& each) {
    return std::tie(each.phase, each.since, each.ranFor, each.granted);
  };
  const bool moves = !task.waiting() && timing(record) != timing(task.record);
  if (record.phase != task.record.phase) withdraw(task);
  if (moves) vacate(task);
  Task& own = edit(task);
  if (std::exchange(own.reason, reason) != reason || reason != Reason::None) record.reason = textOf(reason);
  own.record = std::move(record);
  if (task.running() && moves) own.victimsToldAt.reset();
  if (task.running()) own.holdsCpus = true;
  if (!task.record.outOfTurn) outOfTurn_.erase(&task);
  if (moves) occupy(task);
}

void Model::releaseCpus(const Task& task) {
  vacate(task);
  edit(task).holdsCpus = false;
  occupy(task);
}

void Model::endRun(const Task& task) {
  vacate(task);
  Task& own = edit(task);
  own.shares.clear();
  own.holdsCpus = false;
  own.total = task.job->least;
  own.record = {.ordinal = task.record.ordinal,
                .attempt = task.record.attempt,
                .reason = task.record.reason,
                .message = task.record.message,
                .since = now()};
}

void Model::noteDisplacement(const Task& victim, const Task& preemptor, Time restUntil) {
  edit(victim).displacedBy.insert(preemptor.id);
  if (restUntil > now()) agenda_.setAlarm(edit(victim).restsUntil = restUntil);
  if (!preemptor.victimsToldAt) edit(preemptor).victimsToldAt = now();
  journal_.noteChange(preemptor.job->id);
}

void Model::occupy(const Task& task) {
  calendar_.occupy(task);
  accounts_.enter(task);
  count(task, 1);
  if (task.frozen()) frozen_.insert(&task);
  if (task.record.outOfTurn && !task.stopping()) outOfTurn_.insert(&task);
  if (!task.running()) return;
  runsByEnd_.emplace(task.expectedEnd(), &task);
  // At these ages it loses some protection, and no event would say so.
  const Duration ran = task.ranAt(now());
  for (const Duration age : {task.tier().spec.minRuntime, task.record.outOfTurn ? kFirstTry : Duration{}}) {
    if (ran < age) agenda_.setAlarm(now() + age - ran);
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
  const std::int64_t cpus = sign * task.total.cpus;
  tiers_.count(task.tier(), task.running() ? cpus : 0, task.frozen() ? cpus : 0);
  if (task.holdsCpus) heldCpus_ += cpus;
  if (task.holdsCpus && !task.running()) leavingCpus_ += cpus;
}

}  // namespace giveway::scheduler
