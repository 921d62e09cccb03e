#include "operator/scheduler/cycle/admission.hpp"

#include <climits>

#include "operator/scheduler/cycle/arranging.hpp"
#include "operator/scheduler/cycle/dependents.hpp"
#include "operator/scheduler/cycle/enforcement.hpp"
#include "operator/scheduler/cycle/lifecycle.hpp"
#include "operator/scheduler/cycle/queueing.hpp"
#include "operator/scheduler/cycle/restore.hpp"
#include "operator/scheduler/cycle/single_tasks.hpp"
#include "operator/scheduler/explain/words.hpp"
#include "operator/scheduler/policy/eligibility.hpp"
#include "operator/scheduler/policy/quotas.hpp"
#include "operator/scheduler/policy/size.hpp"

namespace giveway::scheduler {
namespace {

const Holder* particularHolderOf(const Model& model, const Holder& member, const Account& own) {
  if (model.demands().mayReachLimit(member) || model.closesNodes(member)) return &member;
  const Account* account = &own;
  while (account != nullptr && !account->limit && !account->floor && !account->spec.budget &&
         account->ownNodes.empty())
    account = account->above();
  return account;
}

// A job whose tasks have processes stays with the tier and the account that they are counted in. Returns why
// its pools refuse it, if they do.
std::optional<Cause> bindTerms(Model& model, const Job& job) {
  Terms terms = job;
  if (!job.hasProcesses()) {
    // The tier that it ran in may be gone; this makes a placeholder.
    if (job.status.startTime && job.spec.tier.empty()) model.tierNamed(job.status.tier);
    terms.tier = tierFor(model, job);
    terms.account = model.accounts().accountFor(job);
    model.editStatus(job).tier = terms.tier != nullptr ? terms.tier->name : job.spec.tier;
  }
  if (const api::Person* person = model.accounts().userOf(job.metadata.space).person)
    model.editStatus(job).user = person->login;
  model.editStatus(job).account = terms.account != nullptr ? terms.account->name : "";
  if (terms.tier != nullptr) terms.limit = limitIn(*terms.tier, job.spec).value_or(job.limit);
  terms.member = terms.account != nullptr ? &model.memberOf(*terms.account, job) : nullptr;
  if (job.spec.exclusiveUser && terms.member != nullptr) model.noteThatItClosesNodes(*terms.member);
  terms.particular =
      terms.account != nullptr ? particularHolderOf(model, *terms.member, *terms.account) : nullptr;

  std::optional<Cause> refusal = arrange(model, job, terms);
  model.setTerms(job, terms);
  return refusal;
}

// Its nodes without these, if it can do without them.
std::shared_ptr<const NodeGroup> groupWithout(Model& model, const Job& job,
                                              const std::set<std::string>& nodes) {
  NodeFilter filter = job.group->filter();
  filter.excluded.insert(nodes.begin(), nodes.end());
  auto group = model.groupFor(filter);
  return checkSize(model, job, *group) ? nullptr : group;
}

// For a job that its nodes can hold.
void chooseNodesAndSize(Model& model, const Job& job) {
  Terms terms = job;
  if (const auto& avoided = model.nodesAvoidedBy(job.metadata.space); !avoided.empty()) {
    if (auto narrower = groupWithout(model, job, avoided)) terms.group = std::move(narrower);
  }
  terms.least = leastFor(model, job, *terms.group);
  model.setTerms(job, terms);
  const bool specSaysIt = !job.shape.exclusive && !job.status.resources && job.shape == shapeOf(job.spec);
  if (specSaysIt || job.status.startTime || job.status.resources == job.least) return;
  model.editStatus(job).resources = job.least;
  model.journal().noteChange(job.id);
}

// spec.hold comes late, so that a held job has a forecast exactly when nothing else is in its way.
std::optional<Cause> findObstacle(Model& model, const Job& job, const std::optional<Cause>& ofPools) {
  std::optional<Cause> dependency = updateDependencies(model, job);
  if (dependency && reasonOf(*dependency) == Reason::DependencyNeverSatisfied) return dependency;
  if (auto found = checkDeadline(model, job)) return found;
  if (auto found = checkTerms(model, job)) return found;
  if (ofPools) return ofPools;
  if (auto found = checkSize(model, job, *job.group)) {
    // Otherwise a node that comes and goes would change the status of every job in a chain, again and again.
    return dependency && reasonOf(*found) == Reason::NodesUnavailable ? dependency : found;
  }
  chooseNodesAndSize(model, job);
  if (auto found = checkLimits(job, job.spec.exclusiveUser ? leastClosedBy(model, job) : job.least))
    return found;
  model.noteDemand(job);
  return dependency ? dependency : checkReadiness(model, job);
}

void admit(Model& model, const Job& job) {
  if (job.spec.cancel) return cancelJob(model, job);
  std::optional<Cause> obstacle = findObstacle(model, job, bindTerms(model, job));
  model.setObstacle(job, obstacle);  // first, because the end of a cancelled task queues the next
  try {
    cancelTasks(model, job);
    if (!job.finished) holdBackTasks(model, job);
    if (!job.finished) finishIfAllAreDone(model, job);
  } catch (const InputError& error) {
    model.setObstacle(job, obstacle = {.kind = Because::BadCancelledIndices, .detail = error.what()});
  }
  if (job.finished) return;
  if ((obstacle && reasonOf(*obstacle) == Reason::DependencyNeverSatisfied) ||
      (job.isBlocked(Because::DeadlineMissed) && !job.hasProcesses()))
    return finishJob(model, job, verdictOf(api::Phase::Failed, *obstacle, job));
  if (obstacle && reasonOf(*obstacle) == Reason::BeginTime) model.agenda().admitAt(obstacle->time, job.id);
  if (!obstacle && latestStartOf(model, job) < kNever)
    model.agenda().admitAt(latestStartOf(model, job) + Duration{1}, job.id);
  if (job.spec.deadline && lastStartByDeadline(job) >= model.now())
    model.agenda().admitAt(lastStartByDeadline(job) + Duration{1}, job.id);
  if (job.endOfWaitForSwitches() > model.now()) model.agenda().setAlarm(job.endOfWaitForSwitches());
  queueTasks(model, job);
}

// Roughly, in the unit of Settings::roundEffort.
std::int64_t effortToAdmit(const Model& model, const Job& job) {
  if (job.finished) return 1;
  const bool hasOwnGroup = job.group.use_count() <= 2;  // this job, and the list of groups
  const bool doesNotFit = job.obstacle && (reasonOf(*job.obstacle) == Reason::TooLarge ||
                                           reasonOf(*job.obstacle) == Reason::NodesUnavailable);
  const bool looksAtEveryNode = hasOwnGroup || doesNotFit || job.shape.exclusive || !job.arrangements.empty();
  const std::int64_t nodes =
      std::min<std::int64_t>(looksAtEveryNode ? INT_MAX : job.shape.need.minNodes, std::ssize(model.nodes()));
  const std::int64_t cancelled =
      job.spec.array && (!job.spec.array->cancelled.empty() || !job.heldBack.empty()) ? job.taskCount() : 0;
  return 40 + nodes + std::ssize(model.nodes()) / 256 + cancelled + 5 * std::ssize(job.spec.dependsOn) +
         std::ssize(job.tasks);
}

const Job* nextToReview(Model& model) {
  while (const auto& review = model.agenda().review()) {
    const auto next = model.jobs().all().lower_bound(review->next);
    if (next != model.jobs().all().end()) return &next->second;
    model.agenda().endReview();
  }
  return nullptr;
}

// Returns false once there is nothing left to admit, or no effort to do it with.
bool admitNext(Model& model, AdmissionEffort& left) {
  Agenda& agenda = model.agenda();
  const Job* reviewed = nextToReview(model);
  const bool hasChange = left.forChanges > 0 && !agenda.toAdmit().empty();
  const bool isReview =
      left.forReview > 0 && reviewed != nullptr && (!hasChange || reviewed->id <= *agenda.toAdmit().begin());
  if (!hasChange && !isReview) return false;
  const JobId id = isReview ? reviewed->id : *agenda.toAdmit().begin();
  agenda.noteAdmitted(id);
  if (isReview) agenda.noteReviewed(id);
  const Job* job = model.jobs().find(id);
  if (job == nullptr) return true;
  for (const auto& [ordinal, task] : job->tasks) model.touch(task);
  const Restarts restarts = takeRestarts(model, *job);
  if (!job->finished) admit(model, *job);
  restorePlans(model, *job);
  enforce(model, *job, restarts);
  (isReview ? left.forReview : left.forChanges) -= effortToAdmit(model, *job);
  return true;
}

}  // namespace

bool admitJobs(Model& model, AdmissionEffort& left) {
  const Agenda& agenda = model.agenda();
  do {
    settleCycles(model);
    while (admitNext(model, left)) {
    }
  } while (agenda.hasSuspects());
  return agenda.toAdmit().empty() && !(agenda.review() && agenda.review()->comesFirst);
}

bool canAvoid(Model& model, const Job& job, const std::string& node) {
  if (job.tier == nullptr || job.account == nullptr || !job.group) return false;
  std::set<std::string> nodes = model.nodesAvoidedBy(job.metadata.space);
  nodes.insert(node);
  return groupWithout(model, job, nodes) != nullptr;
}

}  // namespace giveway::scheduler
