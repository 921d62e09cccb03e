#include "agent/daemon/process_launcher.hpp"

#include <fstream>

#include "agent/state/run_store.hpp"
#include "agent/system/unix_socket.hpp"
#include "log/log.hpp"

namespace giveway::agent {
namespace {

constexpr Duration kBurialPace{20};

}  // namespace

ProcessLauncher::ProcessLauncher(net::EventLoop& loop, Nursery& nursery, Site site)
    : loop_(loop), nursery_(nursery), site_(std::move(site)), state_{site_.stateFolder} {}

std::vector<FoundRun> ProcessLauncher::recover(OnStatus onStatus) {
  onStatus_ = std::move(onStatus);
  const std::vector<api::RunKey> settled = ledger().justSettled;
  std::vector<FoundRun> found;
  for (FoundRun& stored : storedRuns(state_)) {
    const api::RunKey key = stored.launch.key;
    if (std::ranges::count(settled, key) > 0) {
      eraseRun(state_, stored);
      continue;
    }
    Descriptor socket = connectTo(state_.run(key).control());
    // The last agent died before it had a supervisor for this run. The operator will send it again.
    if (!socket && stored.launch.site.bootId == site_.bootId &&
        !std::filesystem::exists(state_.run(key).status())) {
      eraseRun(state_, stored);
      continue;
    }
    if (stored.status.supervisor == 0) stored.status.state.restoring = stored.launch.spec.restore.has_value();
    if (!socket) stored.status.counting = false;
    Run& run = runs_[key] = {found.emplace_back(std::move(stored))};
    socket ? attach(run, std::move(socket)) : supervisorGone(run);
  }
  return found;
}

// The control socket is made before the supervisor starts, so that a living supervisor can always be reached.
void ProcessLauncher::start(const Launch& launch) {
  const RunFolder folder = state_.run(launch.key);
  if (launch.key.jobUid.find_first_not_of("0123456789abcdef-") != std::string::npos ||
      std::filesystem::exists(folder.path))
    throw std::runtime_error("the run " + launch.key.text() +
                             " has a malformed name, or has been here before");
  Run& run = runs_[launch.key] = {{launch}};
  run.launch.site = site_;
  const RunFolder draft = state_.draftRun();
  makeFolder(draft.path, 0700);
  replaceFile(draft.launch(), toJson(run.launch));
  std::filesystem::rename(draft.path, folder.path);
  run.launch.spec.spec = {};
  run.launch.spec.inheritedEnv = {};
  Descriptor listener = listenAt(folder.control());
  Descriptor socket = connectTo(folder.control());
  nursery_.startSupervisor(folder, std::move(listener));
  attach(run, std::move(socket));
}

void ProcessLauncher::attach(Run& run, Descriptor socket) {
  run.supervisor = net::adoptSocket(loop_, socket.release());
  const auto onMessage = [this, &run](const std::string& text) {
    run.status = fromJson<Status>(text);
    onStatus_(run.launch.key, run.status);
  };
  run.supervisor->start({onMessage, [this, &run](const std::string& /*reason*/) { supervisorGone(run); }},
                        api::kMaxMessageBytes);
}

void ProcessLauncher::supervisorGone(Run& run) {
  run.supervisor.reset();
  if (run.status.hasEnded() && !run.status.lingering) return;
  run.burial = std::make_unique<net::Timer>(loop_);
  run.orphanedAt = now();
  buryAfter({}, run);
}

// Cleans up after a dead supervisor. While that fails, the run does not end, so its resources stay taken.
void ProcessLauncher::buryAfter(Duration delay, Run& run) {
  run.burial->after(delay, [this, &run] {
    try {
      bury(run);
    } catch (const std::system_error& error) {
      log::warning("cannot clear away a run; will try again", {{"error", error.what()}});
      buryAfter(std::chrono::seconds{1}, run);
    }
  });
}

void ProcessLauncher::bury(Run& run) {
  const RunFolder folder = state_.run(run.launch.key);
  const Status stored = storedStatus(folder);
  if (stored.hasEnded()) run.status = stored;
  if (stored.hasEnded() && !stored.lingering) return onStatus_(run.launch.key, run.status);
  run.status.supervisor = std::max(run.status.supervisor, stored.supervisor);
  const bool lingering = !killOrphans(run);
  if (lingering) buryAfter(kBurialPace, run);
  if (lingering && !run.status.hasEnded() && now() < run.orphanedAt + site_.killTimeout) return;
  if (!run.status.hasEnded()) run.status.state = stored.result.value_or(lost(run));
  run.status.counting = false;
  run.status.lingering = lingering;
  if (std::exchange(run.toldOfLingering, lingering) && lingering) return;
  onStatus_(run.launch.key, run.status);
}

api::RunState ProcessLauncher::lost(const Run& run) const {
  const RunFolder folder = state_.run(run.launch.key);
  std::string lastWords;
  std::getline(std::ifstream(folder.lastWords()), lastWords);
  // A supervisor stores a status before it starts anything.
  const bool hasBegun = run.status.supervisor != 0 || std::filesystem::exists(folder.status());
  const bool restoring = run.launch.spec.restore && folder.dumpIsStillGood();
  if (!hasBegun && run.launch.site.bootId == site_.bootId) {
    const std::string why = "no supervisor could be started" + (lastWords.empty() ? "" : ": " + lastWords);
    return {.phase = api::RunPhase::Ended,
            .outcome = api::Outcome{api::Ending::LaunchFailed, {}, why, true},
            .restoring = restoring};
  }

  const std::string why = run.launch.site.bootId != site_.bootId ? "the node was restarted"
                          : lastWords.empty()                    ? "its supervisor died"
                                                                 : "its supervisor failed: " + lastWords;
  return {.phase = api::RunPhase::Ended,
          .ranFor = run.status.ranFor(now()),
          .outcome = api::Outcome{api::Ending::Lost, {}, why},
          .restoring = restoring};
}

void ProcessLauncher::command(const api::RunKey& key, const Command& command) {
  Run& run = runs_.at(key);
  const std::optional<api::Fate>& fate = command.order.fate;
  try {
    if (fate && isWorthStoring(*fate, run.launch) && std::exchange(run.fate, fate) != fate)
      replaceFileDurably(state_.run(key).fate(), toJson(*fate));
  } catch (const std::system_error& error) {
    log::warning("cannot store why a run is stopped", {{"error", error.what()}});
  }
  if (run.supervisor) run.supervisor->send(toJson(command));
}

Ledger ProcessLauncher::ledger() const {
  if (!std::filesystem::exists(state_.ledger())) return {};
  try {
    return fromJson<Ledger>(readFile(state_.ledger()));
  } catch (const InputError& error) {
    throw InputError(state_.ledger().string() + " is damaged: " + error.what());
  }
}

void ProcessLauncher::settle(const Ledger& ledger) {
  replaceFileDurably(state_.ledger(), toJson(ledger));
  for (const api::RunKey& key : ledger.justSettled) {
    if (const auto run = runs_.extract(key)) eraseRun(state_, run.mapped());
  }
}

}  // namespace giveway::agent
