#include "operator/nodes/runs.hpp"

namespace giveway::controller {
namespace {

using api::Phase;
using api::RunKey;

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
    for (const api::Part& part : record.parts) {
      // After a restore, it may have been taken for a stray until now.
      Node& node = nodes_[part.node];
      if (node.assigned.insert(key).second && node.seen.contains(key)) countStrays(part.node);
    }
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
  for (const auto& [key, result] : node.released) {
    if (node.assigned.contains(key)) evaluate(key);
  }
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
  for (const auto& [key, seen] : nodes_[name].seen) {
    if (nodes_[name].assigned.contains(key) || seen.report.state.outcome || isKnown_(key)) continue;
    Seen stray = seen;
    stray.report.state.outcome = api::Outcome{api::Ending::Stopped};
    stray.endedAt = context_.core.now();
    hearOfStray(name, stray);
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
    const Seen* seen = node.find(key);
    const bool deleted = run.deletedNodes.contains(part.node);
    const Contact contact = deleted ? run.deletedNodes.at(part.node) : node.contact;
    PartView& view = parts.emplace_back(PartView{part.node, nullptr, contact, deleted});
    if (seen == nullptr) continue;
    view.state = &seen->report.state;
    // After a restore, its end may have been reported before it was on record again.
    const std::optional<api::Outcome>& outcome = view.state->outcome;
    view.blamed =
        seen->blamed || (outcome && outcome->ending == api::Ending::LaunchFailed && outcome->nodeAtFault);
  }
  const Judgement judgement = judge(context_.changeCore(), task, key, run.job->spec.command.empty(), parts);
  run.givenUp = run.givenUp || judgement.gaveUp;
  if (judgement.last) noteEnd(key, run, judgement);
  if (&recordInForce(key) != &run.record) touch(run);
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

}  // namespace giveway::controller
