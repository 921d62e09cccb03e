// What nodes are told: each run's order, and its spec until the node has it.
#include <fmt/format.h>

#include "operator/nodes/runs.hpp"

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
    if (known || node.specSent.contains(key) || node.released.contains(key)) continue;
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
