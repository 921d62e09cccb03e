#include "operator/scheduler/explain/words.hpp"

#include <fmt/format.h>

#include <array>

#include "operator/scheduler/model/accounts.hpp"

namespace giveway::scheduler {
namespace {

struct Wording {
  Because kind;
  Reason reason;
  std::string_view sentence;  // fact() knows what may stand in braces
};

constexpr auto kWordings = std::to_array<Wording>({
    {Because::NoDefaultTier, Reason::UnknownTier, "It names no tier, and no JobTier is the default."},
    {Because::NoSuchTier, Reason::UnknownTier, "There is no JobTier named {tier}."},
    {Because::NoAccount, Reason::NoAccount, "No Account has {user} among its members; ask {detail}."},
    {Because::OtherAccount, Reason::NoAccount,
     "The account {detail} does not have {user} among its members; these do: {names}."},
    {Because::TierNotAllowed, Reason::TierNotAllowed,
     "Account {account} may not use the tier {tier}; it may use: {names}."},
    {Because::TierRestricted, Reason::TierNotAllowed,
     "The tier {tier} is restricted, and account {account} does not name it in its tiers; ask {detail}."},
    {Because::TimeLimitTooLong, Reason::TimeLimitTooLong,
     "It asks for {asked}, but the tier {tier} allows at most {limit}."},
    {Because::TimeMinTooLong, Reason::InvalidSpec,
     "spec.timeMin is {asked}, more than its time limit of {limit}."},
    {Because::BadIndices, Reason::InvalidSpec, "spec.array.indices: {detail}."},
    {Because::BadCancelledIndices, Reason::InvalidSpec, "A list of tasks in spec.array: {detail}."},
    {Because::AboveAccountLimit, Reason::AccountLimit,
     "It needs {needed}, but account {holder} may run at most {number} at once."},
    {Because::AboveUserLimit, Reason::AccountLimit,
     "It needs {needed}, but {user} may run at most {number} at once, by the userLimit in account "
     "{holder}."},
    {Because::NoSuchLicense, Reason::Licenses, "There is no License named {holder}."},
    {Because::TooFewLicenses, Reason::Licenses,
     "It needs more licences of {holder} than the {count} that the cluster has."},
    {Because::PoolRefusesAccount, Reason::PoolNotAllowed, "Account {account} may not use the pool {pool}."},
    {Because::PoolRefusesTier, Reason::PoolNotAllowed,
     "The pool {pool} does not take the tier {tier}; it takes: {names}."},
    {Because::TooLongForPool, Reason::TimeLimitTooLong,
     "It asks for {asked}, but the pool {pool} allows at most {limit}."},
    {Because::TooWideForPool, Reason::TooLarge,
     "It needs {request}, but the pool {pool} allows a job at most {nodes}."},
    {Because::BudgetUsed, Reason::BudgetExhausted,
     "Account {holder} has used its budget of {limit} of {detail} time; raising it lets this job go on."},
    {Because::NoSuchReservation, Reason::Reservation, "There is no Reservation named {reservation}."},
    {Because::ReservationNotAllowed, Reason::Reservation,
     "Account {account} may not use reservation {reservation}."},
    {Because::ReservationEnded, Reason::Reservation, "Reservation {reservation} has ended."},
    {Because::ReservationTooShort, Reason::Reservation,
     "It cannot have its {asked} before reservation {reservation} ends at {time}; lower spec.timeLimit."},
    {Because::ReservationNotBegun, Reason::BeginTime,
     "It does not start before reservation {reservation} begins at {time}."},
    {Because::NotBefore, Reason::BeginTime, "It does not start before {time}."},
    {Because::DeadlineMissed, Reason::DeadlineExceeded,
     "It could no longer have its {asked} before its deadline, {time}."},
    {Because::Held, Reason::Held, "Held; set spec.hold to false to release it."},
    {Because::TasksHeld, Reason::Held,
     "The tasks that are left are in spec.array.held or spec.array.suspended."},
    {Because::SuspendedBeforeStart, Reason::SuspendedByUser, "It does not start while spec.suspend is true."},
    {Because::ConfigLacking, Reason::ConfigUnavailable, "{detail}"},
    {Because::NamedNodeUnfit, Reason::NodesUnavailable, "It asks for the node {node}, which {flaw}."},
    {Because::NamedNodeTooSmall, Reason::TooLarge, "It asks for the node {node}, which has only {amount}."},
    {Because::NoNodes, Reason::NodesUnavailable, "The cluster has no nodes."},
    {Because::NoNodeMatches, Reason::NodesUnavailable, "No node matches its {filter}."},
    {Because::TooLarge, Reason::TooLarge,
     "It needs {request}, but {within}the cluster has {nodes} of at most {amount}."},
    {Because::TooLargeForReservation, Reason::TooLarge,
     "It needs {request}, which is more than it can have in reservation {reservation}."},
    {Because::TooLargeInPieces, Reason::TooLarge,
     "It needs {request}, and the cluster has too few such nodes that match."},
    {Because::TooLargeForGuest, Reason::TooLarge,
     "It needs {request}, which only other accounts' nodes have, and a guest of the tier {tier} may not hold "
     "that there."},
    {Because::TooManyDrained, Reason::NodesUnavailable,
     "It needs {request}, but too few are in service: {node} is drained."},
    {Because::TooFewReady, Reason::NodesUnavailable,
     "It needs {request}, but too few are in service: {node} is not ready."},
    {Because::Dependency, Reason::Dependency, "Waits for {job} to {condition}."},
    {Because::TasksDepend, Reason::Dependency,
     "Each task that is left waits for the one with its index to succeed."},
    {Because::DependencyNotYetMade, Reason::Dependency,
     "Waits for {job} to {condition}; no such job exists yet."},
    {Because::DependencyUnknownId, Reason::Dependency,
     "Waits for job {detail} to {condition}; no job in its namespace has that id."},
    {Because::DependencyEnded, Reason::DependencyNeverSatisfied,
     "It waited for {job} to {condition}, but that job ended as {phase}."},
    {Because::DependencyDeleted, Reason::DependencyNeverSatisfied,
     "It waited for {job} to {condition}, but that job was deleted."},
    {Because::DependencyCycle, Reason::DependencyCycle,
     "These jobs wait for each other, so none can start: {circle}."},
    {Because::Singleton, Reason::Dependency, "Waits for the earlier jobs of the same name to end."},
    {Because::BehindOthers, Reason::Priority, "Waits behind other jobs in the queue."},
    {Because::BehindJob, Reason::Priority, "Waits behind {job}, which is ahead of it in the queue."},
    {Because::BehindPromise, Reason::Priority, "Waits behind {job}, which has been promised {node}."},
    {Because::AtAccountLimit, Reason::AccountLimit, "Account {holder} may run at most {most} at once."},
    {Because::AtUserLimit, Reason::AccountLimit,
     "By the userLimit in account {holder}, {user} may run at most {most} at once."},
    {Because::LicensesInUse, Reason::Licenses,
     "Waits for licences of {holder}, of which the cluster has {count}."},
    {Because::VictimLeaving, Reason::Preempting, "Starts as soon as {job} has given way on {node}."},
    {Because::VictimProtected, Reason::Resources, "Waits until {job} may be preempted."},
    {Because::BudgetTooSmallToPreempt, Reason::Resources,
     "It preempts nobody, because account {holder} has too little budget left for its first {asked}."},
    {Because::JobToEnd, Reason::Resources, "Waits for {job} to end on {node}."},
    {Because::FrozenJobKeepsRoom, Reason::Resources,
     "Waits for memory or GPUs that {job} keeps on {node} while it is frozen."},
    {Because::PodsHoldRoom, Reason::Resources, "Waits for room that pods have on {node}."},
    {Because::FreezeFreesNoMemory, Reason::Resources,
     "Freezing {job} would not free the memory that this job needs, since it uses {memory}, so nothing is "
     "frozen. It could give way with more --swap on its node, checkpoint: true in its spec, or fallback: "
     "Requeue in its tier."},
    {Because::FreezeFreesNoGpus, Reason::Resources,
     "Freezing {job} would not free the memory and GPUs that this job needs, so nothing is frozen. It could "
     "give way with fallback: Requeue in its tier."},
    {Because::ReservationToEnd, Reason::Resources, "Waits for reservation {reservation} to end on {node}."},
    {Because::ReservationAhead, Reason::Resources,
     "Reservation {reservation} takes {node} at {time}, and there is no room for it before then."},
    {Because::TooLongForGap, Reason::Resources,
     "Reservation {reservation} takes {node} at {time}, before its {asked} would be over; a time limit of "
     "{limit} would fit."},
    {Because::ReservationWithoutEnd, Reason::Resources,
     "Reservation {reservation} sets {node} aside, with no end set."},
    {Because::RoomInReservation, Reason::Resources,
     "Waits for room in reservation {reservation}, which may end first."},
    {Because::RoomOnNode, Reason::Resources, "Waits for room on {node}."},
    {Because::Switches, Reason::Switches,
     "Waits for room under at most {count} of the switches, or until {time}."},
    {Because::Room, Reason::Resources, "Waits for room."},
    {Because::UsableNodes, Reason::Resources, "Waits for nodes that it can use."},
    {Because::NodeNotReady, Reason::NodesUnavailable, "Its node {node} is not ready."},
    {Because::RoomToThaw, Reason::Resources, "It goes on when its CPUs and memory are free."},
    {Because::DumpOutOfReach, Reason::NodesUnavailable,
     "No node in service sees its dump and has the processor and the memory of {node}, which made it."},
    {Because::LimitStays, Reason::None, "Its limit stays {asked}: the tier {tier} allows at most {limit}."},
    {Because::OutOfTurn, Reason::None,
     "It started out of turn, and may be displaced until its turn has come."},
    {Because::Shortened, Reason::None, "It was given {asked}, to fit a gap."},
    {Because::NoDumpStore, Reason::None,
     "It cannot be dumped, because the agent of {node} has no --checkpoint-dir."},
    {Because::DumpFailed, Reason::None, "It could not be dumped, and is unharmed: {detail}."},
    {Because::FallbackAhead, Reason::None,
     "It may be requeued at {time} for {job}: a freeze would free too little, and the tier {tier} has "
     "fallback: Requeue."},

    {Because::NodeSilent, Reason::None, "Its node {node} is not responding, so nothing new is known of it."},
    {Because::ByTier, Reason::None, "by the maxExtension of its tier"},
    {Because::ByPool, Reason::None, "by the maxTimeLimit of the pool {pool}"},
    {Because::ByReservation, Reason::None, "because reservation {reservation} takes {node} at {time}"},
    {Because::FrozenFor, Reason::Preempted,
     "Frozen for {job}; it goes on when its CPUs and memory are free."},
    {Because::DumpedFor, Reason::Preempted, "Preempted by {job}; it loses no work."},
    {Because::Dumping, Reason::None, "It is being dumped to disk."},
    {Because::InDump, Reason::None, "It goes on from its dump of {memory}."},
    {Because::DumpStoreGone, Reason::DumpLost,
     "Its dump is lost: no node has the folder that {node} wrote it to."},
    {Because::ParkedUntil, Reason::None,
     "Unless it goes on, it is ended at {time}: the tier {tier} lets a job stay frozen for {limit}."},
    {Because::RequeuedByFallback, Reason::Preempted,
     "Preempted by {job}; a freeze would free too little, so its tier's fallback requeues it."},
    {Because::RequeuedFor, Reason::Preempted, "Preempted by {job}; it keeps its place in the queue."},
    {Because::CancelledByTier, Reason::Preempted, "Preempted by {job}; its tier cancels preempted jobs."},
    {Because::CancelledWithoutRequeue, Reason::Preempted,
     "Preempted by {job}; spec.requeue is false, so it ends."},
    {Because::Restarted, Reason::Restarted, "Requeued by spec.restartRequest."},
    {Because::Retried, Reason::None, "It is tried again: retry {count} of {retries}."},
    {Because::AwaitsRetry, Reason::BeginTime, "That is not before {time}."},
    {Because::SuspendedByUser, Reason::SuspendedByUser, "Frozen by spec.suspend; set it to false to go on."},
    {Because::BudgetUsedWithoutRequeue, Reason::BudgetExhausted,
     "Account {holder} has used its budget; spec.requeue is false, so it ends."},
    {Because::TimeLimitReached, Reason::TimeLimit, "It reached its time limit of {asked}."},
    {Because::TimeLimitRequeued, Reason::TimeLimit, "It reached its time limit of {asked}, and runs again."},
    {Because::TimeLimitFrozen, Reason::TimeLimit,
     "It reached its time limit of {asked} and is frozen; raise spec.timeLimit to let it go on."},
    {Because::TimeLimitFrozenWithin, Reason::TimeLimit,
     "It reached its time limit of {asked} and is frozen; raise spec.timeLimit, to at most {limit}, to let "
     "it go on."},
    {Because::ParkedTooLong, Reason::ParkedTooLong,
     "It stayed frozen for {limit}, which is the maxParked of the tier {tier}."},
    {Because::Cancelled, Reason::Cancelled, "Cancelled by {canceller}."},
    {Because::Deleted, Reason::Cancelled, "Cancelled because it was deleted."},
    {Because::TaskCancelled, Reason::Cancelled, "Cancelled by {canceller}."},
    {Because::TaskFailed, Reason::TasksFailed, "Task {count}: {detail}"},
    {Because::ArraySucceeded, Reason::Completed, "All {tasks} succeeded."},
    {Because::ArrayFailed, Reason::TasksFailed, "{count} of {tasks} failed. {detail}"},
});

constexpr bool isInOrder() {
  for (std::size_t position = 0; position < kWordings.size(); ++position) {
    if (static_cast<std::size_t>(kWordings[position].kind) != position) return false;
  }
  return kWordings.back().kind == Because::ArrayFailed;
}
static_assert(isInOrder(), "each kind of cause needs its wording, in the order of the enumeration");

// "pools and nodeSelector": the fields that narrow its nodes.
std::string filterOf(const Job& job) {
  const api::JobSpec& spec = job.spec;
  std::vector<const char*> fields;
  if (!spec.pools.empty()) fields.push_back("pools");
  if (spec.pools.empty() && job.group && !job.group->filter().pools.empty()) fields.push_back("default pool");
  if (job.group && !job.group->filter().closedPools.empty()) fields.push_back("rights to pools");
  if (!spec.nodeSelector.empty()) fields.push_back("nodeSelector");
  if (!spec.nodeSelectors.empty()) fields.push_back("nodeSelectors");
  if (spec.nodeMinimums) fields.push_back("nodeMinimums");
  if (!spec.excludeNodes.empty()) fields.push_back("excludeNodes");
  if (!spec.resources.gpuType.empty()) fields.push_back("gpuType");
  if (!spec.reservation.empty()) fields.push_back("reservation");
  if (!spec.image.empty()) fields.push_back("image (a node needs Apptainer, and skopeo for a tag)");
  return fmt::format("{}", fmt::join(fields, " and "));
}

std::string requestOf(const Shape& shape) {
  const Resources slot = shape.amount(1, {});
  const std::string each =
      shape.wholeMemory && slot.gpus == 0 && slot.extra.empty() ? countOf(slot.cpus, "CPU") : describe(slot);
  if (shape.mostPerNode == 1) return fmt::format("{} with {}", countOf(shape.need.slots, "node"), each);
  const auto& [slots, least, most, required] = shape.need;
  std::string nodes =
      least == most ? " on " + countOf(least, "node") : fmt::format(" on {} to {} nodes", least, most);
  if (least == 1 && most == slots) nodes.clear();
  if (shape.mostPerNode <= slots - least)
    nodes += fmt::format(", at most {} on each node", shape.mostPerNode);
  return fmt::format("{} of {}{}", countOf(slots, "task"), each, nodes);
}

std::string requestOf(const Job& job) {
  if (job.arrangements.empty()) return requestOf(job.shape);
  std::vector<std::string> pieces;
  for (const Piece& piece : job.arrangements.front()) pieces.push_back(requestOf(piece.shape));
  return fmt::format("{}{}", fmt::join(pieces, ", beside "),
                     job.spec.sameSelector ? ", all of one of its nodeSelectors" : "");
}

std::string inMeasure(std::int64_t amount, Measure measure) {
  if (measure == kMemory) return formatQuantity({amount}) + " of memory";
  return countOf(amount, measure == kCpus ? "CPU" : measure == kGpus ? "GPU" : "job");
}

std::string fact(std::string_view name, const Cause& cause, const Job& job) {
  constexpr auto kVerbs = api::spelled("succeed", "fail", "finish", "start", "succeed");
  constexpr auto kFlaws =
      api::spelled("", "does not exist", "is in its excludeNodes too", "is in none of its pools",
                   "does not match its nodeSelector", "has no GPUs of its gpuType",
                   "is not in its reservation", "lacks Apptainer or skopeo for its image",
                   "is in a pool that does not take it", "has less than its nodeMinimums");
  if (name == "job") return cause.job;
  if (name == "node") return cause.node;
  if (name == "reservation") return cause.reservation;
  if (name == "detail") return cause.detail;
  if (name == "names" || name == "circle")
    return fmt::format("{}", fmt::join(cause.names, name == "names" ? ", " : " -> "));
  if (name == "asked") return formatDuration(cause.asked);
  if (name == "limit") return formatDuration(cause.limit);
  if (name == "time") return formatTime(cause.time);
  if (name == "count") return std::to_string(cause.count);
  if (name == "nodes") return countOf(cause.count, "node");
  if (name == "holder") return cause.account;
  if (name == "pool") return cause.pool;
  if (name == "needed" || name == "most")
    return inMeasure(name == "most" ? cause.count : cause.needed, cause.measure);
  if (name == "number")
    return cause.measure == kMemory ? formatQuantity({cause.count}) : std::to_string(cause.count);
  if (name == "amount") return describe(cause.amount);
  if (name == "memory") return roughly(cause.memory);
  if (name == "flaw") return std::string(kFlaws.at(static_cast<std::size_t>(cause.flaw)));
  if (name == "condition") return std::string(kVerbs.at(static_cast<std::size_t>(cause.condition)));
  if (name == "phase") return std::string(api::nameOf(cause.phase));
  // The rest are the job's own.
  if (name == "tier") return job.status.tier;
  if (name == "account") return job.account->name;
  if (name == "user")
    return job.status.user.empty() ? "the namespace " + job.metadata.space : job.status.user;
  if (name == "canceller" && !job.spec.cancelledBy.empty()) return job.spec.cancelledBy;
  if (name == "canceller") return cause.kind == Because::Cancelled ? "spec.cancel" : "spec.array.cancelled";
  if (name == "tasks") return countOf(job.taskCount(), "task");
  if (name == "retries") return std::to_string(job.spec.backoffLimit);
  if (name == "request") return requestOf(job);
  if (name == "filter") return filterOf(job);
  if (name == "within") return filterOf(job).empty() ? "" : "within its " + filterOf(job) + " ";
  throw std::logic_error(fmt::format("a sentence names the unknown fact {}", name));
}

constexpr auto kWordingsForEndOfNode = std::to_array<Wording>({
    {Because::ReservationAhead, Reason::Resources,
     "{node} leaves at {time}, and there is no room for it before then."},
    {Because::TooLongForGap, Reason::Resources,
     "{node} leaves at {time}, before its {asked} would be over; a time limit of {limit} would fit."},
    {Because::ReservationWithoutEnd, Reason::Resources, "{node} leaves too soon for it."},
    {Because::ByReservation, Reason::None, "because {node} leaves at {time}"},
});

const Wording& wordingOf(const Cause& cause) {
  if (cause.reservation == kEndOfNode) {
    const auto* found = std::ranges::find(kWordingsForEndOfNode, cause.kind, &Wording::kind);
    if (found != kWordingsForEndOfNode.end()) return *found;
  }
  return kWordings.at(static_cast<std::size_t>(cause.kind));
}

}  // namespace

Reason reasonOf(const Cause& cause) { return wordingOf(cause).reason; }

std::string wordsFor(const Cause& cause, const Job& job) {
  std::string_view rest = wordingOf(cause).sentence;
  std::string words;
  for (std::size_t open = 0; (open = rest.find('{')) != rest.npos;) {
    const std::size_t close = rest.find('}', open);
    words.append(rest.substr(0, open)).append(fact(rest.substr(open + 1, close - open - 1), cause, job));
    rest.remove_prefix(close + 1);
  }
  return words.append(rest);
}

}  // namespace giveway::scheduler
