#include "tests/unit/world.hpp"

#include <fmt/format.h>

#include <climits>
#include <utility>

#include "api/json.hpp"

namespace giveway::test {
namespace {

using api::Phase;
using scheduler::TaskKey;

constexpr int kMostRounds = 4000;
constexpr Duration kWriting = std::chrono::seconds{5};  // to swap or to a dump

double secondOf(Time time) { return seconds(time.time_since_epoch()); }

std::string textOf(const api::JobSpec& spec) {
  std::string text = spec.tier;
  const auto add = [&](bool given, const std::string& words) { text += given ? " " + words : ""; };
  const api::Tasks tasks = spec.tasks.value_or(api::Tasks{});
  add(spec.nodes.has_value(), fmt::format("nodes={}", spec.nodes.value_or(0)));
  add(true, spec.tasks ? fmt::format("tasks={}x{}", tasks.count, tasks.cpus)
                       : fmt::format("cpus={}", spec.resources.cpus.value_or(1)));
  add(spec.resources.memory.has_value(), formatQuantity(spec.resources.memory.value_or(Bytes{})));
  add(spec.resources.gpus > 0, fmt::format("gpus={}", spec.resources.gpus));
  add(spec.timeLimit.has_value(), fmt::format("limit={}", seconds(spec.timeLimit.value_or(Duration{}))));
  add(spec.timeMin.has_value(), fmt::format("min={}", seconds(spec.timeMin.value_or(Duration{}))));
  if (spec.array)
    add(true, fmt::format("array={}%{}", spec.array->indices, spec.array->maxParallel.value_or(0)));
  for (const api::Dependency& dependency : spec.dependsOn) add(true, "after=" + dependency.job);
  add(!spec.pools.empty(), fmt::format("pools={}", fmt::join(spec.pools, ",")));
  add(spec.maxNodes.has_value(), fmt::format("maxNodes={}", spec.maxNodes.value_or(0)));
  add(!spec.nodeNames.empty(), fmt::format("including={}", fmt::join(spec.nodeNames, ",")));
  add(!spec.excludeNodes.empty(), fmt::format("excluding={}", fmt::join(spec.excludeNodes, ",")));
  add(!spec.reservation.empty(), "within=" + spec.reservation);
  add(spec.notBefore.has_value(), fmt::format("notBefore={}", secondOf(spec.notBefore.value_or(Time{}))));
  add(spec.requeue.has_value(), fmt::format("requeue={}", spec.requeue.value_or(true)));
  add(spec.restartRequest > 0, fmt::format("restart={}", spec.restartRequest));
  add(spec.exclusive, "exclusive");
  add(spec.opportunistic, "opportunistic");
  add(spec.checkpoint, "checkpoint");
  add(spec.hold, "hold");
  add(spec.suspend, "suspend");
  add(spec.cancel, "cancel");
  return text;
}

std::string textOf(const scheduler::Decision& decision) {
  constexpr std::array kNames{"Started",  "Resumed",  "Suspended", "Stopped", "Preempted",
                              "Requeued", "Finished", "Dumped",    "Warned"};
  const api::TaskRecord& record = decision.record;
  std::string text = fmt::format("  j{}[{}] {} {}", number(decision.task.job), decision.task.ordinal,
                                 kNames.at(decision.what.index()), record.reason);
  const auto* preempted = std::get_if<scheduler::Preempted>(&decision.what);
  if (preempted != nullptr && preempted->by)
    text += fmt::format(" by j{}: {}", number(*preempted->by), api::nameOf(preempted->action));
  if (record.phase != Phase::Running) return text;
  for (const api::Part& part : record.parts) text += fmt::format("{}:{} ", part.node, part.resources.cpus);
  return text + fmt::format("for {}{}", seconds(record.granted), record.outOfTurn ? " out of turn" : "");
}

}  // namespace

Resources World::Run::heldOf(std::size_t part) const {
  const api::Part& given = record.parts.at(part);
  Resources held =
      holdsCpus ? given.resources
                : given.resources.frozenAt(
                      memory.empty() ? given.resources.memory
                                     : std::max(memory.at(part).kept, given.keep.value_or(Bytes{})).count);
  if (!memory.empty()) held.swap = memory.at(part).swapped.count;
  return held;
}

World::World(const scheduler::Settings& settings, Duration lateness)
    : core(std::make_unique<scheduler::Scheduler>(settings)), settings_(settings), lateness_(lateness) {
  note(fmt::format("reservations={} lateness={}", settings.promises, seconds(lateness)));
}

void World::note(const std::string& line) { log += fmt::format("{} {}\n", secondOf(now()), line); }

void World::set(const api::Tier& tier) {
  const api::TierSpec& spec = tier.spec;
  note(fmt::format("tier {} priority={} grace={} minRuntime={} overtime={}", tier.metadata.name,
                   spec.priority, seconds(spec.gracePeriod), seconds(spec.minRuntime),
                   seconds(spec.overtime)));
  core->set(tiers[tier.metadata.name] = tier);
}

void World::set(const api::Account& account) {
  const api::AccountSpec& spec = account.spec;
  note(fmt::format("account {} floor={} limit={} budget={}", account.metadata.name,
                   spec.floor.value_or(api::Bounds{}).cpus.value_or(0),
                   spec.limit.value_or(api::Bounds{}).cpus.value_or(0),
                   seconds(spec.budget.value_or(api::Budget{}).cpuTime.value_or(Duration{}))));
  if (!spec.parent.empty() || spec.userLimit || spec.members.empty()) note("  " + api::write(account));
  core->set(accounts[account.metadata.name] = account);
}

void World::set(const api::Node& node) {
  note(fmt::format("node {} {} {}", node.metadata.name, describe(node.status.capacity),
                   api::write(node.spec)));
  core->set(nodes[node.metadata.name] = node);
}

void World::set(const api::Reservation& reservation) {
  const api::ReservationSpec& spec = reservation.spec;
  note(fmt::format("reservation {} nodes={} headroom={} from {} to {} for {}", reservation.metadata.name,
                   fmt::join(spec.nodes, ","), spec.headroom.value_or(api::CpuCount{}).cpus,
                   secondOf(spec.start.value_or(Time{})), secondOf(spec.end.value_or(kNever)),
                   fmt::join(spec.accounts, ",")));
  core->set(reservations[reservation.metadata.name] = reservation);
}

void World::set(const api::License& license) {
  note(fmt::format("license {} count={}", license.metadata.name, license.spec.count));
  core->set(licenses[license.metadata.name] = license);
}

void World::removeReservation(const std::string& name) {
  note("delete reservation " + name);
  core->removeReservation(name);
  reservations.erase(name);
}

void World::submit(Job job) {
  const JobId id = std::exchange(nextId_, nextId_ + scheduler::taskCountOf(job.object.spec));
  job.object.metadata.name = fmt::format("j{}", number(id));
  job.object.metadata.creationTimestamp = std::chrono::floor<std::chrono::seconds>(now());
  job.object.status.jobId = id;
  note(fmt::format("submit {} {}", job.object.metadata.qualifiedName(), textOf(job.object.spec)));
  core->add(job.object);
  jobs[id] = std::move(job);
}

void World::update(JobId id, const api::JobSpec& spec) {
  if (spec == jobs.at(id).object.spec) return;
  note(fmt::format("update j{} {}", number(id), textOf(spec)));
  core->update(id, jobs.at(id).object.spec = spec);
}

void World::remove(JobId id) {
  note(fmt::format("delete j{}", number(id)));
  core->remove(id);
  for (auto run = runs.lower_bound({id, 0}); run != runs.end() && run->first.job == id;
       run = runs.erase(run)) {
    for (std::size_t rank = 0; rank < run->second.record.parts.size(); ++rank) {
      const api::Part& part = run->second.record.parts[rank];
      strays[part.node].push_back(
          {run->second.heldOf(rank), now() + std::min(jobs.at(id).stopDelay, tierOf(id).gracePeriod)});
      core->setStrays(part.node, strays[part.node]);
    }
  }
  jobs.erase(id);
}

void World::restart() {
  note("restart");
  const auto old = std::exchange(core, std::make_unique<scheduler::Scheduler>(settings_));
  core->advanceTo(old->now());
  for (const auto& [name, tier] : tiers) core->set(tier);
  for (const auto& [name, node] : nodes) core->set(node);
  for (const auto& [name, reservation] : reservations) core->set(reservation);

  for (const auto& [name, license] : licenses) core->set(license);
  for (auto& [name, account] : accounts) {
    account.status.usedCpuSeconds = old->accountFigures(name).spent.cpuSeconds;
    account.status.decayedByMember = old->usageByMember(name);
    account.status.decayedCpuSeconds = 0;
    for (const auto& [space, usage] : account.status.decayedByMember)
      account.status.decayedCpuSeconds += usage;
    core->set(account);
  }
  for (const auto& [id, job] : jobs) core->add(job.object);
  for (const auto& [node, held] : strays) core->setStrays(node, held);
  for (const auto& [key, run] : runs) {
    if (!run.holdsCpus || run.record.phase == Phase::Running) tellMemory(key);
    if (!run.holdsCpus) core->confirmFrozen(key);
  }
  afterRestart();
}

void World::runUntil(Time time) {
  for (int round = 0; round < kMostRounds; ++round) {
    schedule();
    Time next = wake_;
    for (const auto& [key, run] : runs) next = std::min(next, run.due);
    for (const auto& [node, held] : strays) {
      for (const scheduler::Stray& stray : held) next = std::min(next, stray.until);
    }
    if (next == kNever && time == kNever) return;
    if (next > time) return core->advanceTo(time);
    core->advanceTo(next);
    for (auto& [node, held] : strays) {
      std::erase_if(held, [&](const scheduler::Stray& stray) { return stray.until <= now(); });
      core->setStrays(node, held);
    }
    for (const auto& [key, run] : runs) {
      if (run.due <= now()) report(key);
    }
  }
  throw Violation("with no new input, it never comes to rest");
}

void World::refreshForecasts() {
  for (const JobId id : core->refreshForecasts()) jobs.at(id).object.status = core->status(id);
}

// As one round, however many the core's effort makes of it.
scheduler::Round World::scheduleFully() {
  scheduler::Round whole;
  for (int rounds = 0; rounds < kMostRounds; ++rounds) {
    scheduler::Round round = core->schedule();
    core->checkInvariants();
    whole.decisions.insert(whole.decisions.end(), round.decisions.begin(), round.decisions.end());
    whole.changed.merge(round.changed);
    whole.wake = round.wake;
    if (!round.unfinished) return whole;
  }
  throw Violation("its rounds never finish");
}

void World::schedule() {
  core->checkInvariants();
  scheduler::Round round = scheduleFully();
  wake_ = round.wake;
  for (const JobId id : round.changed) jobs.at(id).object.status = core->status(id);
  for (const scheduler::Decision& decision : round.decisions) play(decision);
  for (auto& [key, run] : runs) {
    if (run.record.phase != Phase::Running && run.record.phase != Phase::Suspended) continue;
    const api::TaskRecord& latest = *core->record(key);
    if (latest.phase != run.record.phase) continue;
    run.record = latest;  // its limit, and what it is to keep, can change with no decision
    if (run.record.phase == Phase::Running) expectEnd(key, run);
  }
  afterRound(round);
}

void World::play(const scheduler::Decision& decision) {
  note(textOf(decision));
  if (std::holds_alternative<scheduler::Warned>(decision.what)) return afterDecision(decision);
  const TaskKey key = decision.task;
  Run& run = runs[key];
  run.record = decision.record;
  run.due = kNever;
  const Phase phase = run.record.phase;
  if (phase == Phase::Running) run.holdsCpus = true;
  if (std::holds_alternative<scheduler::Started>(decision.what))
    run.limitAtStart = accountOf(key.job).spec.limit.value_or(api::Bounds{}).cpus.value_or(INT_MAX);
  if (phase == Phase::Suspended && run.holdsCpus) run.due = now() + delay(key);
  if (phase == Phase::Suspended && !run.holdsCpus && measuresMemory) run.due = now() + kWriting;
  if (phase == Phase::Running && measuresMemory) {
    measure(key, jobs.at(key.job).percentReported);
    if (run.record.dump) core->forgetDump(key);
    if (run.record.dump && jobs.at(key.job).mishap == Mishap::DumpIsLost)
      core->conclude(key, {Phase::Pending, scheduler::Reason::DumpLost, "It is damaged."});
    wake_ = now();
  }
  if (phase == Phase::Stopping) {
    const bool exited = run.record.next == Phase::Succeeded ||
                        scheduler::reasonNamed(run.record.reason) == scheduler::Reason::TimeLimit;
    const Duration stopping = std::min(jobs.at(key.job).stopDelay, tierOf(key.job).gracePeriod);
    run.due = now() + (exited || !run.holdsCpus ? Duration{} : stopping) + delay(key);
  }
  if (api::isFinal(phase)) runs.erase(key);
  afterDecision(decision);
}

Duration World::workOf(TaskKey key) const {
  const Run& run = runs.at(key);
  const Duration work = jobs.at(key.job).work;
  return run.savedItsWork ? std::min(work, run.record.granted) : work;
}

void World::expectEnd(TaskKey key, Run& run) {
  const Duration length = std::min(workOf(key), run.record.granted + tierOf(key.job).overtime);
  run.due = std::max(*run.record.since - run.record.ranFor + length + delay(key), now());
}

void World::report(TaskKey key) {
  Run& run = runs.at(key);
  run.due = kNever;
  if (run.record.phase == Phase::Suspended) {
    reportOnFrozen(key);
  } else if (run.record.phase == Phase::Stopping) {
    run.record.parts.clear();
    run.memory.clear();
    core->confirmGone(key);
  } else if (workOf(key) <= run.record.granted + tierOf(key.job).overtime) {
    core->conclude(key, {Phase::Succeeded, scheduler::Reason::Completed, "", 0});
  } else {
    run.savedItsWork = true;
    core->reachedTimeLimit(key);
  }
}

void World::measure(TaskKey key, int percent) {
  Run& run = runs.at(key);
  run.memory.clear();
  for (const api::Part& part : run.record.parts) {
    const Bytes used{part.resources.memory / 100 * percent};
    run.memory.push_back({.used = used, .kept = used, .pinned = {used.count / 10}});
  }
  tellMemory(key);
}

void World::tellMemory(TaskKey key) {
  const Run& run = runs.at(key);
  for (std::size_t part = 0; part < run.memory.size(); ++part) core->measure(key, part, run.memory[part]);
}

void World::reportOnFrozen(TaskKey key) {
  Run& run = runs.at(key);
  const Job& job = jobs.at(key.job);
  if (std::exchange(run.holdsCpus, false)) {
    if (measuresMemory) measure(key, job.percentUsed);
    if (run.record.dumping) run.due = now() + kWriting;
    return core->confirmFrozen(key);
  }
  if (run.record.dumping && job.mishap != Mishap::DumpFails)
    return core->confirmDump(key, run.record.dumping->size);
  if (run.record.dumping) return core->failDump(key, "its disk is full");
  for (std::size_t part = 0; part < run.memory.size(); ++part) {
    api::MemoryUse& use = run.memory[part];
    const std::int64_t ordered =
        std::max<std::int64_t>(use.kept.count - run.record.parts[part].keep.value_or(use.kept).count, 0);
    use.stalled = ordered > 0 && job.mishap == Mishap::SwapStalls;
    use.swapped.count += use.stalled ? ordered / 2 : ordered;
    use.used.count = use.kept.count -= use.stalled ? ordered / 2 : ordered;
  }
  tellMemory(key);
}

Duration World::delay(TaskKey key) const {
  const api::TaskRecord& record = runs.at(key).record;
  const std::int64_t mixed =
      (number(key.job) + key.ordinal) * 7919 + record.since->time_since_epoch().count();
  return Duration{mixed * 104'729 % (lateness_.count() + 1)};
}

}  // namespace giveway::test
