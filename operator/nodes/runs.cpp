#include "operator/nodes/runs.hpp"

#include <fmt/format.h>

namespace giveway::controller {
namespace {

using api::Phase;
using api::RunKey;

constexpr std::size_t kMostSpecBytes = api::kMaxMessageBytes / 4;

// Whether a stop is noted in the job's output: only when the cause lies outside the job's own processes.
bool belongsInOutput(const std::string& reason) {
  using enum scheduler::Reason;
  const scheduler::Reason why = scheduler::reasonNamed(reason);
  return why == Preempted || why == BudgetExhausted || why == Cancelled || why == NodeLost;
}

}  // namespace

api::ArrayPlace placeIn(const std::vector<int>& indices, JobId arrayJobId, int ordinal) {
  const int count = static_cast<int>(indices.size());
  const int step = count > 1 ? indices[1] - indices[0] : 1;
  const bool isRegular = std::int64_t{step} * (count - 1) == indices.back() - indices.front();
  const int index = indices.at(static_cast<std::size_t>(ordinal));
  return {arrayJobId, index, count, indices.front(), indices.back(), isRegular ? step : 1};
}

void Runs::recorded(const api::Job& job, const std::vector<int>& indices) {
  const std::string& uid = job.metadata.uid;
  std::set<RunKey> current;
  std::set<std::string> dumps;
  for (const api::TaskRecord& record : job.status.tasks) {
    const RunKey key{uid, record.ordinal, record.attempt, record.restores};
    if (record.dump) dumps.insert(record.dump->name);
    const auto index =
        indices.empty() ? std::nullopt : std::optional(indices.at(static_cast<std::size_t>(record.ordinal)));
    if (record.phase == Phase::Pending) continue;
    if (job.spec.checkpoint) dumps.insert(key.text());
    current.insert(key);
    Run& run = runs_[key];
    if (std::exchange(run.imageDigest, job.status.imageDigest) != job.status.imageDigest) touch(run);
    if (run.job != nullptr && run.record == record) continue;
    for (const api::Part& part : record.parts) {
      // The node may have been deleted while this placement was being written.
      if (const auto gone = nodes_[part.node].deleted; gone && run.job == nullptr)
        run.deletedNodes[part.node] = *gone;
    }
    run.job = &job;
    run.record = record;
    context_.chronicle.add(attemptOf(job, record, index));
    if (!indices.empty()) run.array = placeIn(indices, *job.status.jobId, record.ordinal);
    for (const api::Part& part : record.parts) nodes_[part.node].assigned.insert(key);
    touch(run);
    evaluate(key);
  }
  for (auto run = runs_.lower_bound({uid}); run != runs_.end() && run->first.jobUid == uid;) {
    const auto previous = run++;
    if (current.contains(previous->first)) continue;
    if (previous->second.ending) context_.chronicle.add(*previous->second.ending);
    drop(previous);
  }
  keepDumps(uid, std::move(dumps));
  stopLeavingAlone(uid);
}

void Runs::forget(const std::string& jobUid) {
  for (auto run = runs_.lower_bound({jobUid}); run != runs_.end() && run->first.jobUid == jobUid;) {
    noteAbandonment(run->first, run->second);
    drop(run++);
  }
  keepDumps(jobUid, {});
  stopLeavingAlone(jobUid);
}

void Runs::keepDumps(const std::string& jobUid, std::set<std::string> names) {
  const auto before = neededDumps_.extract(jobUid);
  const bool hasFewer = before && !std::ranges::includes(names, before.mapped());
  if (!names.empty()) neededDumps_[jobUid] = std::move(names);
  if (!hasFewer) return;
  for (const auto& [name, node] : nodes_) {
    if (!needlessDumpsOn(node).empty()) changedNodes_.insert(name);
  }
}

void Runs::reportedDumps(const std::string& name, const std::vector<std::string>& dumps) {
  Node& node = nodes_[name];
  if (std::exchange(node.dumps, dumps) != dumps && !needlessDumpsOn(node).empty()) changedNodes_.insert(name);
}

void Runs::beginRemovingDumps() {
  if (std::exchange(removesDumps_, true)) return;
  for (const auto& [name, node] : nodes_) {
    if (!needlessDumpsOn(node).empty()) changedNodes_.insert(name);
  }
}

// A dump is begun only for a run that is on record, and no name comes twice. So one that is not needed now
// never will be, even if another node is writing to the same store.
std::vector<std::string> Runs::needlessDumpsOn(const Node& node) const {
  std::vector<std::string> needless;
  if (!removesDumps_) return needless;
  for (const std::string& name : node.dumps) {
    const std::string jobUid = name.substr(0, name.find('.'));
    const auto needed = neededDumps_.find(jobUid);
    if (!leftAlone_.contains(jobUid) && (needed == neededDumps_.end() || !needed->second.contains(name)))
      needless.push_back(name);
  }
  return needless;
}

void Runs::leaveAlone(const std::string& jobUid) { leftAlone_.insert(jobUid); }

void Runs::stopLeavingAlone(const std::string& jobUid) {
  if (leftAlone_.erase(jobUid) == 0) return;
  for (const auto& [name, node] : nodes_) {
    changedNodes_.insert(name);
    countStrays(name);
  }
}

std::string Runs::jobLeftAloneOn(const std::string& name) const {
  if (leftAlone_.empty() || !nodes_.contains(name)) return "";
  for (const auto& [key, seen] : nodes_.at(name).seen) {
    if (leftAlone_.contains(key.jobUid) && !seen.report.state.outcome) return seen.report.job;
  }
  return "";
}

void Runs::drop(std::map<RunKey, Run>::iterator entry) {
  const auto dropped = runs_.extract(entry);
  touch(dropped.mapped());
  for (const api::Part& part : dropped.mapped().record.parts) {
    nodes_[part.node].assigned.erase(dropped.key());
    nodes_[part.node].specSent.erase(dropped.key());
    countStrays(part.node);
  }
}

void Runs::touch(const Run& run) {
  for (const api::Part& part : run.record.parts) changedNodes_.insert(part.node);
}

void Runs::connected(const std::string& name, const api::Peer& identity) {
  Node& node = nodes_[name];
  node.identity = identity;
  node.deleted.reset();
  node.specSent.clear();
  for (auto& [key, seen] : node.seen) seen.isTakenIn = false;
}

void Runs::reported(const std::string& name, const std::vector<api::ReportedRun>& runs) {
  Node& node = nodes_[name];
  node.contact = Contact::Connected;
  const std::map<RunKey, Seen> before = std::exchange(node.seen, {});
  std::vector<RunKey> changed;
  for (const api::ReportedRun& report : runs) {
    const auto known = before.find(report.key);
    const bool isNew = known == before.end();
    Seen& seen = node.seen[report.key] = isNew ? Seen{} : known->second;
    seen.report = report;
    if (report.state.outcome && seen.endedAt == Time{}) {
      seen.endedAt = context_.core.now() - report.endedAgo;
      if (const std::string& failure = report.state.outcome->epilogFailure; !failure.empty())
        context_.quarantine.blames(name,
                                   {.task = {report.key.jobUid, report.key.ordinal}, .provenCause = failure});
    }
    if (!node.assigned.contains(report.key)) hearOfStray(name, seen);
    const bool hasJustEnded = report.state.outcome && !isNew && !known->second.report.state.outcome;
    if (hasJustEnded && leftAlone_.contains(report.key.jobUid)) changedNodes_.insert(name);  // to undrain it
    if (!node.assigned.contains(report.key) || (!isNew && known->second.report.state == report.state))
      continue;
    if (!isNew && takeIfOnlyMemory(name, known->second.report.state, report)) continue;
    changed.push_back(report.key);
    if (!report.state.imageDigest.empty())
      context_.changeCore().pinImage(*runs_.at(report.key).job->status.jobId, report.state.imageDigest);
    if (report.state.outcome) seen.blamed = blames(name, report.key, *report.state.outcome);
    if (report.state.stepPort != (isNew ? 0 : known->second.report.state.stepPort))
      touch(runs_.at(report.key));
  }
  for (const RunKey& key : changed) evaluate(key);
  countStrays(name);
  // Last, since a node that thaws a run by itself does so in room that this same report has freed.
  for (const RunKey& key : changed) {
    if (node.seen.at(key).report.state.phase != api::RunPhase::Running || latestRecordOf(key) == nullptr)
      continue;
    context_.changeCore().noteThaw({*runs_.at(key).job->status.jobId, key.ordinal});
  }
}

// Most reports say no more than that a running job's memory has moved, which seldom calls for a round.
bool Runs::takeIfOnlyMemory(const std::string& node, api::RunState before, const api::ReportedRun& report) {
  std::tie(before.memory, before.ranFor) = std::tie(report.state.memory, report.state.ranFor);
  if (before != report.state || report.state.phase != api::RunPhase::Running || !report.state.memory)
    return false;
  const Run& run = runs_.at(report.key);
  const scheduler::TaskKey task{*run.job->status.jobId, report.key.ordinal};
  const api::TaskRecord* latest = latestRecordOf(report.key);
  const auto rank = std::ranges::find(run.record.parts, node, &api::Part::node) - run.record.parts.begin();
  if (latest != nullptr && latest->phase == Phase::Running &&
      context_.core.measure(task, static_cast<std::size_t>(rank), *report.state.memory))
    context_.roundWanted = true;
  return true;
}

// Nothing once the core has moved on from this run.
const api::TaskRecord* Runs::latestRecordOf(const RunKey& key) const {
  const api::TaskRecord* latest = context_.core.record({*runs_.at(key).job->status.jobId, key.ordinal});
  const bool isOfRun =
      latest != nullptr && latest->attempt == key.attempt && latest->restores == key.restores;
  return isOfRun && latest->phase != Phase::Pending ? latest : nullptr;
}

bool Runs::blames(const std::string& node, const RunKey& key, const api::Outcome& outcome) {
  if (outcome.ending != api::Ending::LaunchFailed) {
    if (outcome.exitCode && outcome.epilogFailure.empty()) context_.quarantine.launched(node);
    return false;
  }
  const api::Job& job = *runs_.at(key).job;
  return context_.quarantine.blames(
      node, {.task = {key.jobUid, key.ordinal},
             .space = job.metadata.space,
             .canGoElsewhere = context_.core.canAvoid(*job.status.jobId, node),
             .provenCause =
                 outcome.nodeAtFault ? std::optional("a launch failed: " + outcome.message) : std::nullopt});
}

void Runs::lostContact(const std::string& name, Contact contact) {
  Node& node = nodes_[name];
  node.contact = contact;
  for (const RunKey& key : node.assigned) evaluate(key);
}

void Runs::nodeDeleted(const std::string& name, Contact contact) {
  if (contact == Contact::Silent || nodes_[name].deleted) nodes_[name].deleted = contact;
  for (const RunKey& key : nodes_[name].assigned) {
    auto& deleted = runs_.at(key).deletedNodes;
    if (contact == Contact::Silent || deleted.contains(name)) deleted[name] = contact;
    evaluate(key);
  }
  // It will never tell how these end, and nobody else would close their records.
  for (auto [key, stray] : nodes_[name].seen) {
    if (nodes_[name].assigned.contains(key) || stray.report.state.outcome) continue;
    stray.report.state.outcome = api::Outcome{api::Ending::Stopped};
    stray.endedAt = context_.core.now();
    if (!isKnown_(key)) hearOfStray(name, stray);
  }
}

std::set<std::string> Runs::nodesInUse() const {
  std::set<std::string> names;
  for (const auto& [name, node] : nodes_) {
    if (!node.assigned.empty()) names.insert(name);
  }
  return names;
}

const api::Job* Runs::jobOn(const std::string& node, std::uint32_t uid,
                            const std::string& preferredUid) const {
  const api::Job* found = nullptr;
  if (!nodes_.contains(node)) return found;
  for (const RunKey& key : nodes_.at(node).assigned) {
    const Run& run = runs_.at(key);
    if (run.job->status.owner->uid != uid || run.deletedNodes.contains(node)) continue;
    if (found == nullptr || key.jobUid == preferredUid) found = run.job;
  }
  return found;
}

std::vector<std::pair<std::string, RunKey>> Runs::runsOf(const std::string& jobUid,
                                                         const std::vector<int>& indices) const {
  std::vector<std::pair<std::string, RunKey>> found;
  for (auto run = runs_.lower_bound({jobUid}); run != runs_.end() && run->first.jobUid == jobUid; ++run) {
    if (!indices.empty() && !std::ranges::binary_search(indices, indexOf(run->second).value_or(-1))) continue;
    for (const api::Part& part : run->second.record.parts) found.emplace_back(part.node, run->first);
  }
  return found;
}

void Runs::evaluate(const RunKey& key) {
  Run& run = runs_.at(key);
  const scheduler::TaskKey task{*run.job->status.jobId, key.ordinal};
  if (latestRecordOf(key) == nullptr) return;
  std::vector<PartView> parts;
  for (const api::Part& part : run.record.parts) {
    const Node& node = nodes_[part.node];
    const auto seen = node.seen.find(key);
    const bool deleted = run.deletedNodes.contains(part.node);
    const Contact contact = deleted ? run.deletedNodes.at(part.node) : node.contact;
    PartView& view = parts.emplace_back(PartView{part.node, nullptr, contact, deleted});
    if (seen == node.seen.end()) continue;
    view.state = &seen->second.report.state;
    // After a restore, its end may have been reported before it was on record again.
    const std::optional<api::Outcome>& outcome = view.state->outcome;
    view.blamed = seen->second.blamed ||
                  (outcome && outcome->ending == api::Ending::LaunchFailed && outcome->nodeAtFault);
  }
  const Judgement judgement = judge(context_.changeCore(), task, key, run.job->spec.command.empty(), parts);
  run.givenUp = run.givenUp || judgement.gaveUp;
  if (judgement.last) noteEnd(key, run, judgement);
  if (&recordInForce(key) != &run.record) touch(run);
}

// The record of a start also holds that the other parts stop once the script has succeeded. The first node
// keeps that result until the history has it, so the others need wait for no further record.
const api::TaskRecord& Runs::recordInForce(const RunKey& key) const {
  const api::TaskRecord& recorded = runs_.at(key).record;
  const api::TaskRecord* latest = recorded.parts.size() > 1 ? latestRecordOf(key) : nullptr;
  return latest != nullptr && recorded.phase == Phase::Running && latest->isWindingUp() ? *latest : recorded;
}

// Both runs must be on record as the core has them. A thaw that is still being recorded stands.
std::optional<RunKey> Runs::thawsAfter(const RunKey& key) const {
  const Run& run = runs_.at(key);
  const api::TaskRecord* latest = run.record.phase == Phase::Suspended ? latestRecordOf(key) : nullptr;
  if (latest == nullptr || latest->serial != run.record.serial) return std::nullopt;
  if (latest->phase == Phase::Running) return run.thawsAfter;
  const auto preemptor = context_.core.thawsAfter({*run.job->status.jobId, key.ordinal});
  if (!preemptor || run.record.parkedSince) return std::nullopt;
  for (const RunKey& other : nodes_.at(run.record.parts.front().node).assigned) {
    const Run& its = runs_.at(other);
    if (*preemptor == scheduler::TaskKey{*its.job->status.jobId, other.ordinal} &&
        its.record.phase == Phase::Running)
      return other;
  }
  return std::nullopt;
}

void Runs::withdrawThaws() {
  std::erase_if(thawingUnasked_,
                [this](const RunKey& key) { return !runs_.contains(key) || !runs_.at(key).thawsAfter; });
  for (const RunKey& key : thawingUnasked_) {
    if (thawsAfter(key) != runs_.at(key).thawsAfter) touch(runs_.at(key));
  }
}

// Processes of deleted jobs and of superseded attempts hold their room until they have stopped.
void Runs::countStrays(const std::string& name) {
  Node& node = nodes_[name];
  std::vector<scheduler::Stray> strays;
  for (auto& [key, seen] : node.seen) {
    const api::ReportedRun& report = seen.report;
    if (node.assigned.contains(key) || report.state.phase == api::RunPhase::Ended) continue;
    if (!seen.strayUntil) seen.strayUntil = context_.core.now() + report.gracePeriod;
    if (seen.forgotten)
      seen.strayUntil = std::max(*seen.strayUntil, *seen.forgotten->start + seen.forgotten->timeLimit);
    // One that was forgotten is thawed as soon as it can be.
    const bool frozen = report.state.phase == api::RunPhase::Frozen && !seen.forgotten;
    const std::int64_t kept = report.state.memory ? report.state.memory->kept.count : report.resources.memory;
    strays.push_back({frozen ? report.resources.frozenAt(kept) : report.resources, *seen.strayUntil});
  }
  if (strays != node.strays) context_.changeCore().setStrays(name, node.strays = strays);
}

bool Runs::mustStayUninformed(const std::string& name) const {
  const auto node = nodes_.find(name);
  return node != nodes_.end() && std::ranges::any_of(node->second.assigned, [&](const RunKey& key) {
           return runs_.at(key).givenUp && runs_.at(key).record.phase != Phase::Stopping;
         });
}

api::Assignment Runs::assignmentFor(const std::string& name) {
  Node& node = nodes_[name];
  api::Assignment assignment{.installation = context_.installation.id(),
                             .term = context_.leadership.term(),
                             .protocol = api::kProtocol,
                             .needlessDumps = needlessDumpsOn(node),
                             .stored = std::exchange(node.stored, {}),
                             .mark = context_.leadership.mark(),
                             .idLimit = context_.installation.limit()};
  std::size_t specBytes = 0;
  for (const RunKey& key : node.assigned) {
    Run& run = runs_.at(key);
    run.thawsAfter = thawsAfter(key);
    if (run.thawsAfter) thawingUnasked_.insert(key);
    const bool known = node.seen.contains(key);
    if (known) node.seen.at(key).isTakenIn = false;  // a run that is listed again must be released again
    if (!known && run.deletedNodes.contains(name)) continue;
    assignment.runs.push_back({key, orderFor(key, run, name)});
    if (known || node.specSent.contains(key)) continue;
    if (specBytes > kMostSpecBytes) {
      changedNodes_.insert(name);  // the rest follow in another message
      continue;
    }
    const std::optional<api::RunSpec>& spec = assignment.runs.back().spec = specFor(key, run, name);
    if (!spec) continue;
    node.specSent.insert(key);
    specBytes += api::write(spec->spec).size() + spec->inheritedEnv.size() + spec->record.size() +
                 spec->registryAuth.size();
  }
  for (const auto& [key, seen] : node.seen) {
    if (seen.forgotten && !seen.report.state.outcome && !node.assigned.contains(key))
      assignment.runs.push_back({key, orderForForgotten(key, *seen.forgotten)});
    if (!leftAlone_.contains(key.jobUid)) continue;
    // A run that froze itself stays frozen: another attempt may have replaced it, or it may be at its time
    // limit.
    const bool frozen = seen.report.state.phase == api::RunPhase::Frozen || seen.report.state.unleased;
    assignment.runs.push_back(
        {key,
         {.want = frozen ? api::Want::Frozen : api::Want::Running, .timeLimit = kNever.time_since_epoch()}});
  }
  return assignment;
}

api::Order Runs::orderFor(const RunKey& key, const Run& run, const std::string& name) const {
  const api::TaskRecord& record = recordInForce(key);
  api::Order order{.timeLimit = record.granted,
                   .imageDigest = run.imageDigest,
                   .serial = record.serial,
                   .keep = std::ranges::find(record.parts, name, &api::Part::node)->keep,
                   .dump = record.dumping.has_value(),
                   .thawsAfter = run.thawsAfter};
  if (record.phase == Phase::Suspended) {
    order.want = api::Want::Frozen;
    order.note = record.message;
  }
  if (record.phase == Phase::Stopping) {
    order.want = api::Want::Stopped;
    order.warn = record.warned;
    order.fate = api::Fate{record.next, record.reason, record.message};
    if (record.goesOnFromDump()) order.fate->record = api::write(attemptOf(*run.job, record, indexOf(run)));
    if (belongsInOutput(record.reason) && !record.goesOnFromDump()) order.note = record.message;
  }
  for (const api::Part& part : record.parts) {
    const Node& node = nodes_.at(part.node);
    const auto seen = node.seen.find(key);
    if (seen == node.seen.end() || seen->second.report.state.stepPort == 0) break;
    order.peers.push_back({node.identity.nodeUid, node.identity.address, seen->second.report.state.stepPort});
  }
  if (order.peers.size() < record.parts.size()) order.peers.clear();
  return order;
}

// Read for each start, so that an attempt has the values of its time. Returns whether it can start.
bool Runs::addSources(const RunKey& key, const Run& run, const std::string& node, api::RunSpec& spec) {
  const api::Job& job = *run.job;
  Sources::Reading reading = context_.sources.read(job);
  if (reading.isPending) awaitingSources_.insert(node);
  if (!reading.lack.empty()) {
    const bool hasBegun = std::ranges::any_of(run.record.parts, [&](const api::Part& part) {
      return nodes_.at(part.node).specSent.contains(key) || nodes_.at(part.node).seen.contains(key);
    });
    context_.changeCore().setLackingConfig(*job.status.jobId, reading.lack);
    context_.core.conclude({*job.status.jobId, run.record.ordinal},
                           {hasBegun && !run.record.requeueable ? Phase::Failed : Phase::Pending,
                            scheduler::Reason::LaunchFailed, reading.lack});
  }
  spec.spec.env = std::move(reading.env);
  spec.registryAuth = std::move(reading.registryAuth);
  return !reading.isPending && reading.lack.empty();
}

// Nothing, if the run must not start for now.
std::optional<api::RunSpec> Runs::specFor(const RunKey& key, const Run& run, const std::string& node) {
  const api::Job& job = *run.job;
  const api::TierSpec& tier = context_.tiers[job.status.tier];
  const auto& parts = run.record.parts;
  api::RunSpec spec{
      .job = {.name = job.metadata.name, .space = job.metadata.space},
      .jobId = *job.status.jobId + run.record.ordinal,
      .spec = job.spec,
      .owner = *job.status.owner,
      .parts = parts,
      .rank = static_cast<int>(std::ranges::find(parts, node, &api::Part::node) - parts.begin()),
      .pool = nodes_.at(node).pool,
      .array = run.array,
      .gracePeriod = tier.gracePeriod,
      .overtime = tier.overtime,
      .onTimeLimit = tier.onTimeLimit,
      .usageFactor = tier.usageFactor,
      .mayRequeue = run.record.requeueable,
      .restore = run.record.dump,
      .record = api::write(attemptOf(job, run.record, indexOf(run))),
      .mark = context_.leadership.nextMark(),
      .failedLaunches = run.record.failedLaunches,
      .awaitsPeers = parts.size() > 1 &&
                     std::ranges::any_of(
                         parts, [this](const api::Part& part) { return nodes_.at(part.node).hasProlog; }),
      .tier = job.status.tier,
      .cluster = context_.settings.clusterName};
  spec.spec.notBefore.reset();  // the node does not need it, and its year may be out of range
  spec.spec.deadline.reset();   // likewise
  spec.spec.sealedEnv.clear();
  if (run.record.phase == Phase::Stopping) return spec;
  if (namesSources(job.spec) && !addSources(key, run, node, spec)) return std::nullopt;
  if (job.spec.sealedEnv.empty()) return spec;
  if (!context_.sealingKey.isKnown()) {
    awaitingKey_.insert(node);
    return std::nullopt;
  }
  try {
    spec.inheritedEnv = context_.sealingKey.open(job);
  } catch (const std::runtime_error& error) {
    context_.changeCore().conclude(
        {*job.status.jobId, run.record.ordinal},
        {Phase::Failed, scheduler::Reason::InvalidSpec,
         fmt::format("spec.sealedEnv cannot be opened: {}. Submit the job again.", error.what())});
    return std::nullopt;
  }
  return spec;
}

}  // namespace giveway::controller
