#include "tests/faults/machine.hpp"

namespace giveway::faults {
namespace {

using api::Ending;
using api::RunPhase;

// A job's command, or a script's arguments, are the milliseconds of work that it needs, and the share of its
// memory, in per cent, that it reports and that a freeze finds.
int numberOf(const api::JobSpec& spec, std::size_t position) {
  return std::stoi((spec.script.empty() ? spec.command : spec.args).at(position));
}

bool onlyWaits(const api::RunSpec& spec) { return !spec.spec.script.empty() && spec.rank > 0; }

Duration workOf(const agent::Launch& launch) {
  return onlyWaits(launch.spec) ? launch.command.order.timeLimit : Duration{numberOf(launch.spec.spec, 0)};
}

api::MemoryUse useOf(const Machine::Run& run, bool isFrozen) {
  const api::RunSpec& spec = run.launch.spec;
  const Bytes used{spec.part().resources.memory / 100 * numberOf(spec.spec, isFrozen ? 2 : 1) - run.swapped};
  return {.used = used, .kept = used, .swapped = {run.swapped}};
}

std::string wordsFor(const Machine::Run& run) {
  const api::RunState& state = run.status.state;
  return std::string(api::nameOf(state.phase)) + (state.outcome ? ": " + state.outcome->message : "") +
         (state.unleased ? " unleased" : "") + (state.restoring ? " restoring" : "") +
         (run.status.keptMemory ? " keeping " + roughly(*run.status.keptMemory) : "") +
         (run.swapped > 0 ? " with " + roughly(Bytes{run.swapped}) + " in swap" : "");
}

}  // namespace

std::vector<agent::FoundRun> Machine::recover(OnStatus onStatus) {
  onStatus_ = std::move(onStatus);
  ++agents_;
  std::vector<agent::FoundRun> found;
  found.reserve(runs_.size());
  for (const auto& [key, run] : runs_) found.push_back(run);
  return found;
}

void Machine::start(const agent::Launch& launch) {
  world_.note(name_ + " starts " + launch.key.text() + " with " + describe(launch.spec.part().resources));
  if (!evidence_.started[launch.key].insert(name_).second)
    throw Violation(launch.key.text() + " started twice on " + name_);
  if (evidence_.started[launch.key].size() > launch.spec.parts.size())
    throw Violation(launch.key.text() + " started in two places");
  runs_[launch.key] = {
      {launch, {.state = {.restoring = launch.spec.restore.has_value()}, .counting = true, .at = now()}},
      launch.command};
  // With several nodes, a real one would have kept the others from beginning.
  const bool prologFails = launch.spec.parts.size() == 1 && !launch.spec.restore && hookFails("prolog");
  world_.after(Duration{1}, [this, prologFails, key = launch.key] {
    if (!prologFails) return advance(key);
    if (runs_.contains(key) && !runs_.at(key).status.hasEnded())
      end(runs_.at(key), {Ending::LaunchFailed, {}, "the prolog failed", true, true});
  });
}

bool Machine::hookFails(const std::string& hook) {
  const bool fails = world_.isStormy && world_.dice.oneIn(60);
  evidence_.rungs["failed " + hook] += fails ? 1 : 0;
  return fails;
}

void Machine::noteOrders(const api::Assignment& assignment) {
  orderedFrozen_.clear();
  for (const api::AssignedRun& run : assignment.runs) {
    if (run.order.want == api::Want::Frozen) orderedFrozen_.insert(run.key);
    if (!run.order.fate || run.order.fate->next != api::Phase::Succeeded) continue;
    if (!evidence_.completed.contains(run.key))
      throw Violation(run.key.text() + " is wound up, and has not succeeded");
    ++evidence_.rungs["wind-up"];
  }
}

void Machine::command(const api::RunKey& key, const agent::Command& command) {
  if (command.order.want == api::Want::Running && orderedFrozen_.erase(key) > 0)
    ++evidence_.rungs["unasked thaw"];
  if (const auto& fate = command.order.fate; fate && agent::isWorthStoring(*fate, runs_.at(key).launch))
    runs_.at(key).fate = fate;
  world_.after(Duration{1}, [=, this, bootedAt = bootedAt_] {
    if (!runs_.contains(key) || bootedAt != bootedAt_) return;
    const Duration leaseUntil = std::max(command.leaseUntil, runs_.at(key).command.leaseUntil);
    runs_.at(key).command = {command.order, command.cores, leaseUntil, command.serial, command.memoryGrant};
    advance(key);
  });
}

void Machine::settle(const agent::Ledger& ledger) {
  ledger_ = ledger;
  for (const api::RunKey& key : ledger.justSettled) runs_.erase(key);
}

void Machine::account(Run& run) {
  const Duration ranFor = run.status.ranFor(now());
  evidence_.cpuSeconds += seconds(ranFor - run.status.state.ranFor) * run.launch.spec.usageFactor *
                          static_cast<double>(run.launch.spec.part().resources.cpus);
  run.status.state.ranFor = ranFor;
  evidence_.ranFor[{run.launch.key, name_}] = ranFor;
  run.status.at = now();
}

void Machine::advance(const api::RunKey& key) {
  if (!runs_.contains(key) || runs_.at(key).status.hasEnded()) return;
  Run& run = runs_.at(key);
  account(run);
  api::RunState& state = run.status.state;
  const api::RunState before = state;
  const bool lapsed = run.launch.spec.mayRequeue && now() >= run.command.leaseUntil;
  const api::Order& order = run.command.order;
  if (state.restoring && !advanceRestore(run)) return;
  const Duration workLeft = workOf(run.launch) - run.restoredWork - state.ranFor;

  if (order.want == api::Want::Stopped && !run.exitsAt) {
    if (state.dumped || state.restoring) return end(run, {Ending::Stopped, 137, "it was told to stop"});
    run.exitsAt = now() + world_.between(1, static_cast<int>(run.launch.spec.gracePeriod.count()));
    if (run.status.keptMemory)
      run.status.keptMemory = std::max(*run.status.keptMemory, run.command.memoryGrant);
  }
  if (run.exitsAt && (lapsed || now() >= *run.exitsAt))
    return end(run, {Ending::Stopped, 143, "it was told to stop"});
  if (!run.exitsAt && !state.restoring && workLeft <= Duration{}) {
    if (onlyWaits(run.launch.spec)) return end(run, {Ending::TimeLimit, {}, "it reached its time limit"});
    evidence_.completed[key].insert(name_);
    return end(
        run, {Ending::Exited, 0, "it is done", false, false, hookFails("epilog") ? "the epilog failed" : ""});
  }
  state.unleased = lapsed;
  // One that is thawed only to leave is reported as frozen still.
  if (!run.exitsAt) {
    run.status.counting = !lapsed && run.command.order.want == api::Want::Running;
    state.phase = run.status.counting ? RunPhase::Running : RunPhase::Frozen;
    if (order.want == api::Want::Frozen) answerFreeze(run);
    if (run.status.counting) {
      run.swapped = 0;
      run.status.keptMemory.reset();
      state.memory = useOf(run, false);
      state.dumped.reset();
      if (!state.restoring) run.writtenAt.reset();
    }
  } else if (run.status.counting) {
    state.phase = RunPhase::Stopping;
  }
  const bool isAnswer =
      std::exchange(run.status.serial, run.command.serial) != run.command.serial && !run.status.counting;
  if (state != before || run.wakeUps == 0 || isAnswer) publish(run);

  ++run.wakeUps;
  if (!run.executes() && !(run.writtenAt > now())) return;
  Duration sleep = run.exitsAt             ? *run.exitsAt - now()
                   : run.writtenAt > now() ? *run.writtenAt - now()
                                           : workLeft;
  if (run.launch.spec.mayRequeue && !lapsed) sleep = std::min(sleep, run.command.leaseUntil - now());
  world_.after(sleep, [this, key, wakeUps = run.wakeUps] {
    if (runs_.contains(key) && runs_.at(key).wakeUps == wakeUps) advance(key);
  });
}

bool Machine::hasWritten(Run& run) {
  if (!run.writtenAt) run.writtenAt = now() + world_.between(100, 3000);
  if (now() < *run.writtenAt) return false;
  run.writtenAt.reset();
  return true;
}

// Returns false if the run has ended.
bool Machine::advanceRestore(Run& run) {
  if (run.command.order.dump) end(run, {Ending::Stopped, {}, "it had not yet left its dump"});
  if (run.command.order.want != api::Want::Running || !run.status.counting || !hasWritten(run))
    return !run.status.hasEnded();
  const std::string& name = run.launch.spec.restore->name;
  run.status.state.restoring = false;
  const bool isGone = !evidence_.dumps.contains(name);
  const bool wasGivenUp = evidence_.calledOff.contains(run.launch.key.jobUid) ||
                          name_ == evidence_.deletedNode || evidence_.removedBeforeRestore.contains(name);
  if (isGone && !wasGivenUp) throw Violation(name + " was removed while it was needed");
  if (isGone || evidence_.dumps.at(name).isDamaged) {
    ++evidence_.rungs["lost dump"];
    end(run, {Ending::DumpLost, {}, "it is damaged"});
    return false;
  }
  if (!evidence_.restored.insert(name).second) throw Violation(name + " was restored twice");
  ++evidence_.rungs["restore"];
  run.restoredWork = evidence_.dumps.at(name).progress - run.status.state.ranFor;
  return true;
}

void Machine::answerFreeze(Run& run) {
  const api::Order& order = run.command.order;
  api::RunState& state = run.status.state;
  if (std::exchange(state.answers, order.serial) != order.serial) state.dumpFailure.clear();
  const bool isFull = world_.now() < fullUntil_;
  const Bytes most = std::max(run.status.keptMemory.value_or(Bytes{run.launch.spec.part().resources.memory}),
                              run.command.memoryGrant);
  const std::int64_t toSwap = useOf(run, true).used.count - order.keep.value_or(most).count;
  const bool hasTried = toSwap > 0 && order.keep && hasWritten(run);
  if (hasTried) ++evidence_.rungs[isFull ? "full swap" : "swap"];
  if (hasTried && !isFull) run.swapped += toSwap;
  state.memory = useOf(run, true);
  state.memory->stalled = hasTried && isFull;
  run.status.keptMemory = state.memory->kept =
      std::min(std::max(state.memory->used, order.keep.value_or(Bytes{})), most);

  if (!order.dump || state.dumped || !state.dumpFailure.empty() || !hasWritten(run)) return;
  ++evidence_.rungs[isFull ? "full store" : "dump"];
  if (isFull) return void(state.dumpFailure = "the disk is full");
  evidence_.dumps[run.launch.key.text()] = {run.restoredWork + state.ranFor};
  state.dumped = state.memory->used;
}

std::vector<std::string> Machine::dumps() const {
  std::vector<std::string> names;
  names.reserve(evidence_.dumps.size());
  for (const auto& [name, dump] : evidence_.dumps) names.push_back(name);
  return names;
}

void Machine::removeDumps(const std::vector<std::string>& names) {
  for (const std::string& name : names) evidence_.dumps.erase(name);
  evidence_.removedDumps.insert(names.begin(), names.end());
}

void Machine::end(Run& run, const api::Outcome& outcome) {
  account(run);
  if (outcome.ending == Ending::Lost || outcome.ending == Ending::DumpLost)
    evidence_.hit.insert({run.launch.key.jobUid, run.launch.key.ordinal});
  run.status.counting = false;
  run.status.state = {.phase = RunPhase::Ended,
                      .ranFor = run.status.state.ranFor,
                      .outcome = outcome,
                      .restoring = run.status.state.restoring};
  publish(run);
}

void Machine::publish(const Run& run) {
  world_.note(name_ + " has " + run.launch.key.text() + " " + wordsFor(run));
  world_.after({}, [this, key = run.launch.key, status = run.status, agent = agents_] {
    if (onStatus_ && agent == agents_) onStatus_(key, status);
  });
}

void Machine::noteWhatIsLeft() const {
  for (const auto& [key, run] : runs_) {
    const api::Order& order = run.command.order;
    world_.note("left: " + name_ + " has " + key.text() + " " + wordsFor(run) + " under order " +
                std::to_string(order.serial) + (order.keep ? " to keep " + roughly(*order.keep) : "") +
                (order.dump ? " to dump" : ""));
  }
}

void Machine::killSupervisor() {
  if (runs_.empty() || !onStatus_) return;  // losing both it and the agent is the stated limit
  Run& run = runs_.at(world_.dice.among(runs_).first);
  if (!run.status.hasEnded()) end(run, {Ending::Lost, {}, "its supervisor died"});
}

void Machine::reboot() {
  for (auto& [key, run] : runs_) {
    if (!run.status.hasEnded()) end(run, {Ending::Lost, {}, "the node was restarted"});
  }
  bootedAt_ = world_.now();
}

}  // namespace giveway::faults
