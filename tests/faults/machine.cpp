#include "tests/faults/machine.hpp"

namespace giveway::faults {
namespace {

using api::Ending;
using api::RunPhase;

// A job's command is the milliseconds of work that it needs.
Duration workOf(const agent::Launch& launch) { return Duration{std::stoi(launch.spec.spec.command.at(0))}; }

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
  world_.note(name_ + " starts " + launch.key.text());
  if (!evidence_.started[launch.key].insert(name_).second)
    throw Violation(launch.key.text() + " started twice on " + name_);
  if (evidence_.started[launch.key].size() > launch.spec.parts.size())
    throw Violation(launch.key.text() + " started in two places");
  runs_[launch.key] = {{launch, {.counting = true, .at = now()}}, launch.command};
  world_.after(Duration{1}, [this, key = launch.key] { advance(key); });
}

void Machine::command(const api::RunKey& key, const agent::Command& command) {
  world_.after(Duration{1}, [=, this, bootedAt = bootedAt_] {
    if (!runs_.contains(key) || bootedAt != bootedAt_) return;
    const Duration leaseUntil = std::max(command.leaseUntil, runs_.at(key).command.leaseUntil);
    runs_.at(key).command = {command.order, command.cores, leaseUntil, command.serial};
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
  run.status.at = now();
}

void Machine::advance(const api::RunKey& key) {
  if (!runs_.contains(key) || runs_.at(key).status.hasEnded()) return;
  Run& run = runs_.at(key);
  account(run);
  api::RunState& state = run.status.state;
  const api::RunState before = state;
  const bool lapsed = run.launch.spec.mayRequeue && now() >= run.command.leaseUntil;
  const Duration workLeft = workOf(run.launch) - state.ranFor;
  if (run.command.order.want == api::Want::Stopped && !run.exitsAt)
    run.exitsAt = now() + world_.between(1, static_cast<int>(run.launch.spec.gracePeriod.count()));
  if (run.exitsAt && (lapsed || now() >= *run.exitsAt))
    return end(run, {Ending::Stopped, 143, "it was told to stop"});
  if (!run.exitsAt && workLeft <= Duration{}) {
    evidence_.completed[key].insert(name_);
    return end(run, {Ending::Exited, 0, "it is done"});
  }
  state.unleased = lapsed;
  // One that is thawed only to leave is reported as frozen still.
  if (!run.exitsAt) {
    run.status.counting = !lapsed && run.command.order.want == api::Want::Running;
    state.phase = run.status.counting ? RunPhase::Running : RunPhase::Frozen;
  } else if (run.status.counting) {
    state.phase = RunPhase::Stopping;
  }
  const bool isAnswer =
      std::exchange(run.status.serial, run.command.serial) != run.command.serial && !run.status.counting;
  if (state != before || run.wakeUps == 0 || isAnswer) publish(run);

  ++run.wakeUps;
  if (!run.executes()) return;
  Duration sleep = run.exitsAt ? *run.exitsAt - now() : workLeft;
  if (run.launch.spec.mayRequeue) sleep = std::min(sleep, run.command.leaseUntil - now());
  world_.after(sleep, [this, key, wakeUps = run.wakeUps] {
    if (runs_.contains(key) && runs_.at(key).wakeUps == wakeUps) advance(key);
  });
}

void Machine::end(Run& run, const api::Outcome& outcome) {
  account(run);
  if (outcome.ending == Ending::Lost) evidence_.hit.insert({run.launch.key.jobUid, run.launch.key.ordinal});
  run.status.counting = false;
  run.status.state = {.phase = RunPhase::Ended, .ranFor = run.status.state.ranFor, .outcome = outcome};
  publish(run);
}

void Machine::publish(const Run& run) {
  world_.note(name_ + " has " + run.launch.key.text() + " " +
              std::string(api::nameOf(run.status.state.phase)) +
              (run.status.state.outcome    ? ": " + run.status.state.outcome->message
               : run.status.state.unleased ? " unleased"
                                           : ""));
  world_.after({}, [this, key = run.launch.key, status = run.status, agent = agents_] {
    if (onStatus_ && agent == agents_) onStatus_(key, status);
  });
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
