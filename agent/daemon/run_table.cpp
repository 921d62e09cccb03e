#include "agent/daemon/run_table.hpp"

#include <numeric>
#include <set>

#include "log/log.hpp"

namespace giveway::agent {
namespace {

using api::RunPhase;
using api::Want;

constexpr Duration kLongestDoubt = std::chrono::minutes{2};

// Of results that wait for the history. All of them must fit into one report.
constexpr std::size_t kMostResults = 4000;
constexpr std::size_t kMostResultBytes = api::kMaxMessageBytes / 3;

}  // namespace

// A run that froze itself, at its time limit or its lease, keeps its CPUs until the operator agrees.
Resources RunTable::Run::held() const {
  if (!started || (status.hasEnded() && !status.lingering)) return {};
  // A status that says Frozen may be older than a thaw that was just sent. The run then needs its CPUs.
  const bool staysFrozen = !sent || (sent->order.want != Want::Running && status.serial > thawSerial);
  if (status.state.phase != RunPhase::Frozen || !staysFrozen) return resources();
  const Bytes kept = status.keptMemory.value_or(Bytes{resources().memory});
  return resources().frozenAt(
      std::max(kept, status.serial < lastGrant.first ? lastGrant.second : Bytes{}).count);
}

api::Usage RunTable::Run::usage(Duration now) const {
  const double cpus = static_cast<double>(resources().cpus) * launch.spec.usageFactor;
  const double gpus = static_cast<double>(resources().gpus) * launch.spec.usageFactor;
  const double time = seconds(status.ranFor(now));
  return {cpus * time, status.counting ? cpus : 0, gpus * time, status.counting ? gpus : 0};
}

RunTable::RunTable(Launcher& launcher, Hardware hardware, std::function<void()> onChange)
    : launcher_(launcher),
      hardware_(std::move(hardware)),
      onChange_(std::move(onChange)),
      ledger_(launcher.ledger()) {
  ledger_.justSettled.clear();
  for (FoundRun& found :
       launcher_.recover([this](const api::RunKey& key, const Status& status) { heard(key, status); })) {
    if (found.launch.witness.mark >= ledger_.witness.mark) raiseWitness(found.launch.witness);
    runs_[found.launch.key] = {found.launch, found.status, {.cores = found.status.cores}, {}, true};
    runs_[found.launch.key].fate = found.fate;
  }
}

// The operator counts each ComputeNode's usage from zero.
void RunTable::connected(const std::string& nodeUid, const std::string& address) {
  informed_ = false;
  address_ = address;
  for (auto& [key, run] : runs_) run.told = false;
  if (std::exchange(ledger_.nodeUid, nodeUid) == nodeUid) return;
  ledger_.cpuSeconds.clear();
  ledger_.gpuSeconds.clear();
  for (const auto& [key, run] : runs_) addToLedger(run, -1);
  settle();
}

void RunTable::lostOperator() {
  for (auto& [key, run] : runs_) run.thawsAfter.reset();  // a new operator may give the room to another
  if (std::exchange(inTouchSince_, kNotInTouch) == kNotInTouch) return;
  for (auto& [key, run] : runs_) {
    if (!run.sent || run.status.hasEnded()) continue;
    run.sent->inTouchSince = kNotInTouch;
    launcher_.command(key, *run.sent);
  }
}

// A lower term usually comes from a deposed leader, which notices within seconds. After a restore the term is
// lower too, but the mark is higher. If the Lease itself was lost, the agent accepts the term after
// kLongestDoubt.
bool RunTable::isFromDeposedLeader(const api::Assignment& assignment) {
  if (assignment.term >= term_ || assignment.installation != installation_ ||
      assignment.mark > ledger_.witness.mark)
    return false;
  if (!doubtingSince_) doubtingSince_ = launcher_.now();
  return launcher_.now() < *doubtingSince_ + kLongestDoubt;
}

void RunTable::raiseWitness(const api::Witness& heard) {
  api::Witness& witness = ledger_.witness;
  if (witness.installation != heard.installation) witness = {heard.installation};
  witness.mark = std::max(witness.mark, heard.mark);
  witness.idLimit = std::max(witness.idLimit, heard.idLimit);
}

void RunTable::believe(const api::Assignment& assignment) {
  raiseWitness({assignment.installation, assignment.mark, assignment.idLimit});
  for (const api::RunKey& key : assignment.stored) {
    if (const auto run = runs_.find(key); run != runs_.end()) run->second.stored = true;
  }
}

bool RunTable::assign(const api::Assignment& assignment) {
  if (isFromDeposedLeader(assignment)) return false;
  doubtingSince_.reset();
  informed_ = true;
  if (inTouchSince_ == kNotInTouch) inTouchSince_ = launcher_.now();
  term_ = assignment.term;
  if (const bool isOlder = assignment.protocol < api::kProtocol;
      std::exchange(operatorIsOlder_, isOlder) != isOlder) {
    if (isOlder)
      log::warning(
          "the operator is older than this agent; jobs run on, and none starts until it is upgraded");
    onChange_();
  }
  installation_ = assignment.installation;
  believe(assignment);
  for (auto& [key, run] : runs_) {
    run.listed = false;
    run.assigned = true;
  }
  for (const api::AssignedRun& assigned : assignment.runs) {
    if (!runs_.contains(assigned.key)) {
      if (!assigned.spec) continue;
      runs_[assigned.key] = {.launch = {assigned.key, *assigned.spec, installation_}, .assigned = true};
    }
    Run& run = runs_.at(assigned.key);
    run.listed = true;
    run.stored = false;
    if (std::exchange(run.told, false)) onChange_();
    if (assigned.order.fate) run.fate = assigned.order.fate;
    run.wanted.installation = run.launch.installation =
        installation_;  // a reinstalled operator may adopt the run
    follow(run, assigned.order);
  }
  for (auto& [key, run] : runs_) {
    // Another installation knows nothing of this run, which is no reason to destroy it.
    const bool foreign = run.started && run.launch.installation != installation_;
    if (!run.listed)
      follow(run, {.want = foreign ? Want::Frozen : Want::Stopped,
                   .timeLimit = Duration{kNever.time_since_epoch()}});
  }
  reconcile();
  return true;
}

void RunTable::follow(Run& run, api::Order order) {
  run.isThawedUnasked = run.isThawedUnasked && order.thawsAfter && order.thawsAfter == run.thawsAfter;
  run.thawsAfter = std::exchange(order.thawsAfter, std::nullopt);
  if (run.isThawedUnasked) std::tie(order.want, order.note) = std::pair(Want::Running, "");
  // No command has that serial if the run had yet to start, or lacked room.
  if (!run.isThawedUnasked && (order.want == Want::Running || run.wanted.serial < run.unaskedSerial))
    run.unaskedSerial = -1;
  run.wanted.order = std::move(order);
}

// Only into the room that it has left: the operator may already have given away any other.
void RunTable::thawVictimsOf(const Run& ended) {
  if (!ended.listed || ended.wanted.order.want != Want::Running || ended.status.lingering) return;
  Resources room = ended.resources();
  for (auto& [key, run] : runs_) {
    const Resources lacking = run.resources() - run.held();
    if (run.thawsAfter != ended.launch.key || run.status.hasEnded() || lacking.cpus == 0 ||
        !lacking.fitsIn(room))
      continue;
    room -= lacking;
    run.isThawedUnasked = true;
    run.unaskedSerial = std::max(run.wanted.serial, run.status.serial) + 1;
    std::tie(run.wanted.order.want, run.wanted.order.note) = std::pair(Want::Running, "");
  }
}

bool RunTable::stopAll() {
  return !installation_.empty() &&
         assign({.installation = installation_, .term = term_, .protocol = api::kProtocol});
}

// Renewing the lease thaws runs, so it must wait until an assignment has said which runs may go on.
void RunTable::extendLease(const api::Pong& pong) {
  if (!informed_ || pong.withheld) return;
  ledger_.witness.mark = std::max(ledger_.witness.mark, pong.mark);
  leaseUntil_ = std::max(leaseUntil_, pong.sentAt + pong.lease);
  leaseLength_ = pong.lease;
  reconcile();
}

void RunTable::signal(const api::SendSignal& signal) {
  const auto run = runs_.find(signal.key);
  if (run == runs_.end() || !run->second.sent || run->second.status.hasEnded()) return;
  Command command = *run->second.sent;
  (signal.step ? command.stepSignal : command.signal) = signal;
  launcher_.command(signal.key, command);
}

void RunTable::heard(const api::RunKey& key, const Status& status) {
  const auto run = runs_.find(key);
  if (run == runs_.end()) return;
  const bool hasJustEnded = status.hasEnded() && !run->second.status.hasEnded();
  const std::string job = run->second.launch.spec.job.qualifiedName();
  run->second.status = status;
  if (hasJustEnded) thawVictimsOf(run->second);
  onChange_();
  reconcile();
  if (hasJustEnded)
    log::info("a run has ended",
              {{"job", job}, {"run", key.text()}, {"outcome", status.state.outcome->message}});
}

void RunTable::reconcile() {
  Resources free = hardware_.capacity;
  for (const auto& [key, run] : runs_) free -= run.held();
  // Freezes and stops free room, and a thaw comes before a start.
  for (const auto& [started, running] :
       {std::pair(true, false), {true, true}, {false, false}, {false, true}}) {
    for (auto& [key, run] : runs_) {
      if (run.assigned && run.started == started && (run.wanted.order.want == Want::Running) == running)
        reconcile(run, free);
    }
  }
  forgetResults();
}

void RunTable::forgetResults() {
  std::size_t kept = 0;
  std::size_t bytes = 0;
  for (auto entry = runs_.begin(); entry != runs_.end();) {
    const Run& run = (entry++)->second;
    if (!run.isOver()) continue;
    const std::string& record = run.launch.spec.record;
    if (!run.stored && !record.empty()) {
      if (!run.told) onChange_();
      bytes += record.size();
      if (++kept <= kMostResults && bytes <= kMostResultBytes) continue;
      log::warning("too many results wait for the history; one is dropped", {{"run", run.launch.key.text()}});
    }
    addToLedger(run, 1);
    ledger_.justSettled.push_back(run.launch.key);
    runs_.erase(ledger_.justSettled.back());
    onChange_();
  }
}

void RunTable::reconcile(Run& run, Resources& free) {
  if (run.status.hasEnded()) return;
  run.wanted.leaseUntil = leaseUntil_;
  run.wanted.inTouchSince = inTouchSince_;
  if (!run.started) return start(run, free);
  const Resources before = run.held();
  if (run.wanted.order.want == Want::Running && before.cpus == 0) {
    const Resources lacking = run.resources() - before;
    if (lacking.cpus > free.cpus || lacking.memory > std::max<std::int64_t>(free.memory, 0)) return;
    run.wanted.cores = freeCores(run);
  }
  const bool leaseIsStale =
      run.launch.spec.mayRequeue && run.sent && leaseUntil_ - run.sent->leaseUntil > leaseLength_ / 10;
  if (run.sent && run.sent->order == run.wanted.order && run.sent->inTouchSince == inTouchSince_ &&
      !leaseIsStale)
    return;
  if (!run.sent || run.sent->order != run.wanted.order) {
    run.wanted.serial = std::max(run.wanted.serial, run.status.serial) + 1;
    run.wanted.memoryGrant = grantFor(run, free.memory);
    if (run.wanted.memoryGrant.count > before.memory)
      run.lastGrant = {run.wanted.serial, run.wanted.memoryGrant};
  }
  if (run.wanted.order.want == Want::Running) run.thawSerial = run.wanted.serial;
  run.sent = run.wanted;
  launcher_.command(run.launch.key, run.wanted);
  free += before - run.held();
}

// The operator may go by an older picture of the node, so a limit is raised only into what is free here. A
// run that stays frozen would keep that for good, so it gets nothing that another is waiting for.
Bytes RunTable::grantFor(const Run& run, std::int64_t free) const {
  const api::Order& order = run.wanted.order;
  const Bytes asked = order.keep.value_or(Bytes{order.want == Want::Stopped ? run.resources().memory : 0});
  for (const auto& [key, other] : runs_) {
    const bool waits = other.assigned && other.wanted.order.want == Want::Running && !other.status.hasEnded();
    if (waits && order.want == Want::Frozen && !order.dump)
      free -= other.resources().memory - other.held().memory;
  }
  return std::min(asked, Bytes{run.held().memory + std::max<std::int64_t>(free, 0)});
}

void RunTable::start(Run& run, Resources& free) {
  const Want want = run.wanted.order.want;
  run.status.state.restoring = run.launch.spec.restore.has_value();
  // One that was to be restored has a dump already.
  if (want == Want::Stopped || (run.wanted.order.dump && run.launch.spec.restore))
    return end(run, api::Ending::Stopped, "it was stopped before it started");
  if (!hardware_.problem.empty()) return end(run, api::Ending::LaunchFailed, "the node's GPUs are unknown");
  if (!run.resources().fitsIn(hardware_.capacity))
    return end(
        run, api::Ending::LaunchFailed,
        "it needs " + describe(run.resources()) + ", and the node has " + describe(hardware_.capacity));
  answerBeforeStart(run);
  const bool unleased = run.launch.spec.mayRequeue && leaseUntil_ <= launcher_.now();
  if (want == Want::Frozen || unleased || !run.resources().fitsIn(free)) return;

  auto gpus = chooseGpus(hardware_.gpus, hardware_.cores, taken(), run.resources());
  // The scheduler cannot know which types a run holds that began before they were told apart.
  if (!gpus && run.launch.spec.spec.resources.gpuType.empty())
    gpus =
        chooseGpus(hardware_.gpus, hardware_.cores, taken(), {run.resources().cpus, 0, run.resources().gpus});
  if (!gpus) return;
  run.launch.gpus = *gpus;
  for (const int gpu : *gpus) {
    const std::string& uuid = hardware_.gpus.all[static_cast<std::size_t>(gpu)].uuid;
    if (!uuid.empty()) run.launch.gpuUuids.push_back(uuid);
    run.launch.gpuNearCpus.push_back(hardware_.gpus.all[static_cast<std::size_t>(gpu)].nearCores);
  }
  run.launch.deniedDevices = devicesDeniedTo(hardware_.gpus, *gpus);
  run.wanted.cores = freeCores(run);
  run.launch.witness = ledger_.witness;
  run.launch.address = address_;
  run.launch.command = run.wanted;
  try {
    launcher_.start(run.launch);
  } catch (const std::runtime_error& error) {
    return end(run, api::Ending::LaunchFailed, error.what());
  }
  log::info("a run has started",
            {{"job", run.launch.spec.job.qualifiedName()}, {"run", run.launch.key.text()}});
  run.started = true;
  run.sent = run.wanted;
  run.launch.spec.spec = {};  // the supervisor has these, and they may be large
  run.launch.spec.inheritedEnv = {};
  free -= run.resources();
}

void RunTable::answerBeforeStart(Run& run) {
  const api::Order& order = run.wanted.order;
  api::RunState state = run.status.state;
  state.phase = order.want == Want::Frozen ? RunPhase::Frozen : RunPhase::Running;
  state.answers = order.want == Want::Frozen ? order.serial : 0;
  state.dumpFailure = order.dump ? "it had not yet started" : "";
  if (std::exchange(run.status.state, state) != state) onChange_();
}

void RunTable::end(Run& run, api::Ending ending, const std::string& message) {
  run.status.state = {.phase = RunPhase::Ended,
                      .outcome = api::Outcome{ending, {}, message, ending == api::Ending::LaunchFailed},
                      .restoring = run.launch.spec.restore.has_value()};
  onChange_();
}

Taken RunTable::taken() const {
  Taken taken;
  for (const auto& [key, run] : runs_) {
    if (run.held().cpus > 0) taken.cores.insert(run.wanted.cores.begin(), run.wanted.cores.end());
    if (run.held().gpus == 0) continue;
    if (run.launch.gpuUuids.empty()) taken.gpus.insert(run.launch.gpus.begin(), run.launch.gpus.end());
    // The list may have changed since an earlier agent started the run.
    for (int position = 0; const Gpu& gpu : hardware_.gpus.all) {
      if (std::ranges::count(run.launch.gpuUuids, gpu.uuid) > 0) taken.gpus.insert(position);
      ++position;
    }
  }
  return taken;
}

// A thawed run gets its old cores back as far as they are free: its tasks may have bound themselves to them.
std::vector<int> RunTable::freeCores(const Run& run) const {
  if (hardware_.cores.empty()) return {};
  return chooseCores(hardware_.gpus, hardware_.cores, taken(), run.launch, run.wanted.cores,
                     hardware_.wholeCores);
}

void RunTable::addToLedger(const Run& run, double sign) {
  const api::Usage usage = run.usage(launcher_.now());
  ledger_.cpuSeconds[run.launch.spec.owner.accountUid] += sign * usage.cpuSeconds;
  if (usage.gpuSeconds > 0) ledger_.gpuSeconds[run.launch.spec.owner.accountUid] += sign * usage.gpuSeconds;
}

void RunTable::setIllness(const std::string& words) {
  if (std::exchange(illness_, words) != words) onChange_();
}

void RunTable::settle() {
  try {
    launcher_.settle(ledger_);
    ledger_.justSettled.clear();
  } catch (const std::runtime_error& error) {
    log::warning("cannot store usage; will try again", {{"error", error.what()}});
  }
}

api::Report RunTable::report() {
  api::Report report{.problem = operatorIsOlder_
                                    ? "The operator is older than its agent; upgrade the operator."
                                : hardware_.problem.empty() ? illness_
                                                            : hardware_.problem};
  for (const auto& [account, cpuSeconds] : ledger_.cpuSeconds) report.usage[account].cpuSeconds = cpuSeconds;
  for (const auto& [account, gpuSeconds] : ledger_.gpuSeconds) report.usage[account].gpuSeconds = gpuSeconds;
  for (auto& [key, run] : runs_) {
    const api::RunSpec& spec = run.launch.spec;
    const api::Usage usage = run.usage(launcher_.now());
    report.usage[spec.owner.accountUid].cpuSeconds += usage.cpuSeconds;
    report.usage[spec.owner.accountUid].perSecond += usage.perSecond;
    report.usage[spec.owner.accountUid].gpuSeconds += usage.gpuSeconds;
    report.usage[spec.owner.accountUid].gpusPerSecond += usage.gpusPerSecond;
    if (run.status.lingering) {
      report.problem = "A process of " + spec.job.qualifiedName() +
                       " was killed and has not died; it may be stuck on a file system or a device.";
    }
    // A run that waits for room is left out, so that the operator sends its spec again if this agent
    // restarts.
    if (run.told || (!run.started && run.status.state.phase == RunPhase::Running)) continue;
    api::ReportedRun& told = report.runs.emplace_back(
        api::ReportedRun{key, run.status.state, spec.job.qualifiedName(), run.resources(), spec.gracePeriod});
    // Or the operator would take the room that it was thawed into for free.
    if (run.isThawing()) told.state.phase = RunPhase::Running;
    if (run.started && run.status.hasEnded() && run.status.state.outcome->ending != api::Ending::Lost)
      told.endedAgo = std::max(launcher_.now() - run.status.at, Duration{});
    if (informed_ && run.listed) continue;
    std::tie(told.record, told.installation, told.mark, told.fate) =
        std::tie(spec.record, run.launch.installation, spec.mark, run.fate);
    run.told = informed_ && run.isOver();
  }
  report.usage.erase("");
  return report;
}

bool RunTable::isCharging() const {
  return std::ranges::any_of(runs_, [](const auto& entry) { return entry.second.usage({}).perSecond > 0; });
}

}  // namespace giveway::agent
