#include "operator/people/views.hpp"
#include "api/json.hpp"

#include <fmt/format.h>

namespace giveway::controller {
namespace {

// A page takes a few milliseconds, and so does not hold up a decision.
constexpr std::size_t kMostJobsOnPage = 500;
constexpr int kMostJobsPassed = 4000;
constexpr std::size_t kMostPrecedencesOnPage = 4000;
constexpr std::int64_t kLargestPage = 2 * kMebibyte;

// These three name what is shown, so that a new field is private until someone decides otherwise.
api::JobSpec publicPartOf(const api::JobSpec& spec) {
  return {.displayName = spec.displayName,
          .tier = spec.tier,
          .account = spec.account,
          .nodes = spec.nodes,
          .maxNodes = spec.maxNodes,
          .tasksPerNode = spec.tasksPerNode,
          .resources = spec.resources,
          .tasks = spec.tasks,
          .notBefore = spec.notBefore,
          .timeLimit = spec.askedTimeLimit(),
          .timeMin = spec.timeMin,
          .nodeSelector = spec.nodeSelector,
          .nodeNames = spec.nodeNames,
          .excludeNodes = spec.excludeNodes,
          .pools = spec.pools,
          .reservation = spec.reservation,
          .exclusive = spec.exclusive,
          .array = spec.array,
          .dependsOn = spec.dependsOn,
          .singleton = spec.singleton,
          .opportunistic = spec.opportunistic,
          .requeue = spec.requeue,
          .checkpoint = spec.checkpoint,
          .restartRequest = spec.restartRequest,
          .hold = spec.hold,
          .suspend = spec.suspend,
          .cancel = spec.cancel,
          .licenses = spec.licenses,
          .switches = spec.switches,
          .backoffLimit = spec.backoffLimit,
          .nice = spec.nice,
          .deadline = spec.deadline,
          .exclusiveUser = spec.exclusiveUser,
          .anyDependency = spec.anyDependency,
          .nodeSelectors = spec.nodeSelectors,
          .sameSelector = spec.sameSelector,
          .nodeMinimums = spec.nodeMinimums,
          .components = spec.components};
}

api::TaskRecord publicPartOf(const api::TaskRecord& task) {
  return {.ordinal = task.ordinal,
          .attempt = task.attempt,
          .phase = task.phase,
          .next = task.next,
          .reason = task.reason,
          .exitCode = task.exitCode,
          .parts = task.parts,
          .granted = task.granted,
          .shortened = task.shortened,
          .ranFor = task.ranFor,
          .since = task.since,
          .outOfTurn = task.outOfTurn,
          .overstays = task.overstays,
          .requeueable = task.requeueable,
          .dumping = task.dumping,
          .dump = task.dump,
          .parkedSince = task.parkedSince,
          .failedLaunches = task.failedLaunches};
}

api::JobStatus publicPartOf(const api::JobStatus& status) {
  api::JobStatus shown{.jobId = status.jobId,
                       .phase = status.phase,
                       .reason = status.reason,
                       .message = status.message,  // see Views::censor
                       .tier = status.tier,
                       .nodes = status.nodes,
                       .attempt = status.attempt,
                       .preemptions = status.preemptions,
                       .preemptedBy = status.preemptedBy,
                       .exitCode = status.exitCode,
                       .startTime = status.startTime,
                       .completionTime = status.completionTime,
                       .timeLimit = status.timeLimit,
                       .cpuSeconds = status.cpuSeconds,
                       .peakMemory = status.peakMemory,
                       .resources = status.resources,
                       .runSeconds = status.runSeconds,
                       .lostCpuSeconds = status.lostCpuSeconds,
                       .observedRestartRequest = status.observedRestartRequest,
                       .forecast = status.forecast,
                       .array = status.array,
                       .claims = status.claims,
                       .metDependencies = status.metDependencies,
                       .lostDependencies = status.lostDependencies,
                       .delayedUntil = status.delayedUntil,
                       .reserved = status.reserved,
                       .user = status.user,
                       .account = status.account,
                       .extendableTo = status.extendableTo,
                       .earlierAttempts = status.earlierAttempts};
  if (status.owner)
    shown.owner = {.account = status.owner->account, .uid = status.owner->uid, .gid = status.owner->gid};
  for (const api::TaskRecord& task : status.tasks) shown.tasks.push_back(publicPartOf(task));
  return shown;
}

api::Job outlineOf(const api::Job& job) {
  const api::Metadata& metadata = job.metadata;
  return {{.name = metadata.name,
           .space = metadata.space,
           .uid = metadata.uid,
           .creationTimestamp = metadata.creationTimestamp},
          publicPartOf(job.spec),
          publicPartOf(job.status)};
}

void hideNames(api::Job& job) {
  job.metadata.name = job.metadata.space = job.status.account = api::kHidden;
  job.spec.displayName = job.spec.account = job.status.user = job.status.message = job.status.preemptedBy =
      "";
  job.spec.dependsOn.clear();
  job.status.forecast = api::Forecast{.startTime = job.status.forecast.value_or(api::Forecast{}).startTime};
  job.status.owner.reset();
}

template <class Object>
std::vector<Object> valuesOf(const std::map<std::string, Object>& objects) {
  std::vector<Object> values;
  values.reserve(objects.size());
  for (const auto& [uid, object] : objects) values.push_back(object);
  std::ranges::sort(values, {}, [](const Object& object) { return object.metadata.name; });
  return values;
}

}  // namespace

bool Views::showsNames(const Caller& caller, const std::string& space, const std::string& account) const {
  return !context_.settings.scheduling.hidesUsers || caller.owns(space) ||
         directory_.coordinates(caller, account);
}

// Even where a page ends would tell whose jobs these are.
bool Views::mayChooseBy(const Caller& caller, const std::string& space) const {
  return space.empty() || showsNames(caller, space, "") ||
         std::ranges::any_of(context_.core.userOf(space).accounts, [&](const std::string& account) {
           return directory_.coordinates(caller, account);
         });
}

void Views::censor(const Caller& caller, api::Job& outline) const {
  // Once a job has started, its message may quote what a node said of its files.
  if (outline.status.attempt != 0 || outline.status.phase != api::Phase::Pending)
    outline.status.message.clear();
  if (!showsNames(caller, outline)) hideNames(outline);
}

api::Job Views::censored(const Caller& caller, const api::Job& job) const {
  if (caller.owns(job)) return job;
  api::Job shown = outlineOf(job);
  censor(caller, shown);
  return shown;
}

api::Job Views::shownTo(const Caller& caller, const Jobs::Listed& listed, const api::ListJobs& call) const {
  const api::Job& job = listed.job;
  const bool isOwn = caller.owns(job);
  api::Job shown = isOwn && !call.outlined ? job : outlineOf(job);
  if (listed.outlook) listed.outlook->applyTo(shown.status);
  if (!isOwn) censor(caller, shown);
  if (isOwn && !call.outlined) shown.metadata.resourceVersion = context_.recorder.versionOf(job.metadata.uid);
  if (!call.whole) {
    shown.spec.script.clear();
    shown.spec.sealedEnv.clear();
    shown.spec.args.clear();
    shown.spec.env.clear();
    shown.status.summary = {};
  }
  if (!listed.hasId) shown.status = {};
  return shown;
}

const api::Job* Views::find(const Caller& caller, const std::string& space, const std::string& name) const {
  const api::Job* job = jobs_.find(space + "/" + name);
  return job != nullptr && showsNames(caller, *job) ? job : nullptr;
}

std::string Views::stampOf(const api::Job* job) const {
  return job == nullptr ? "" : fmt::format("{}.{}", context_.leadership.term(), jobs_.revisionOf(*job));
}

api::View Views::of(const Caller& caller, const api::ListJobs& call) const {
  api::View view;
  if (!call.name.empty()) {
    const api::Job* job = find(caller, call.space, call.name);
    if (job != nullptr) view.jobs.push_back(shownTo(caller, jobs_.listed(*job), call));
    view.version = stampOf(job);
    return view;
  }
  if (!mayChooseBy(caller, call.space)) return view;
  const auto isWanted = [&](const Jobs::Listed& listed) {
    const api::Job& job = listed.job;
    return listed.hasId && !(call.unfinished && api::isFinal(job.status.phase)) &&
           (call.space.empty() || (job.metadata.space == call.space && showsNames(caller, job)));
  };
  if (call.id) {
    if (const api::Job* job = jobs_.withTask(*call.id); job != nullptr && isWanted(jobs_.listed(*job)))
      view.jobs.push_back(shownTo(caller, jobs_.listed(*job), call));
    return view;
  }

  view.jobs.reserve(kMostJobsOnPage);
  std::int64_t bytes = 0;
  int passed = 0;
  jobs_.visitFrom(call.from, call.space, [&](const Jobs::Listed& listed) {
    if (view.jobs.size() >= kMostJobsOnPage || bytes >= kLargestPage || ++passed > kMostJobsPassed) {
      view.next = listed.job.status.jobId;
    } else if (isWanted(listed)) {
      view.jobs.push_back(shownTo(caller, listed, call));
      bytes += listed.bytes;
    }
    return !view.next;
  });
  return view;
}

api::View Views::of(const Caller& caller, const api::ListUsers& call) const {
  api::View view{.users = {caller.user},
                 .cluster = context_.settings.clusterName,
                 .sendsMail = context_.post.isOpen(),
                 .keepFinished = context_.settings.keepFinished};
  if (call.onlyCaller || context_.settings.scheduling.hidesUsers) return view;
  for (api::User& user : context_.core.users()) {
    if (user.space != caller.user.space) view.users.push_back(std::move(user));
  }
  return view;
}

api::View Views::of(const Caller& /*caller*/, const api::ListObjects& call) const {
  api::View view;
  if (call.plural == kNodes.plural) view.nodes = fleet_.objects();
  if (call.plural == kTiers.plural) view.tiers = valuesOf(context_.tierObjects);
  if (call.plural == kReservations.plural) view.reservations = valuesOf(context_.reservations);
  if (call.plural == kPools.plural) view.pools = valuesOf(context_.pools);
  if (call.plural == kLicenses.plural) view.licenses = valuesOf(context_.licenses);
  if (call.plural == kAccounts.plural) view.accounts = accounts_.objects();
  for (api::Account& account : view.accounts) {
    account.metadata.annotations.clear();  // kubectl keeps a copy of the whole manifest there
    account.status.watermarks.clear();
    account.status.gpuWatermarks.clear();
    account.status.childWatermarks.clear();
    account.status.decayedByMember.clear();
    for (api::Member& member : account.spec.members) member.home.clear();
    if (!context_.settings.scheduling.hidesUsers) continue;
    account.spec.members.clear();
    account.spec.coordinators.clear();
    account.status.message.clear();
  }
  return view;
}

api::View Views::of(const Caller& /*caller*/, const api::ListLoads& /*call*/) const {
  api::View view{.loads = jobs_.loads()};
  fleet_.addVitalsTo(view.loads);
  return view;
}

api::View Views::of(const Caller& caller, const api::ListShares& /*call*/) const {
  api::View view{.tree = context_.core.tree()};
  std::erase_if(view.tree, [&](const api::TreeRow& row) {
    return !row.user.empty() && !showsNames(caller, row.space, row.account);
  });
  return view;
}

api::View Views::of(const Caller& caller, const api::ListPrecedences& call) const {
  api::View view;
  if (!mayChooseBy(caller, call.space)) return view;
  std::vector<JobId> ids;
  jobs_.visitFrom(call.from, call.space, [&](const Jobs::Listed& listed) {
    const api::Job& job = listed.job;
    if (ids.size() == kMostPrecedencesOnPage) view.next = job.status.jobId;
    if (!view.next && (call.space.empty() || showsNames(caller, job))) ids.push_back(*job.status.jobId);
    return !view.next;
  });
  view.precedences = context_.core.precedences(ids);
  return view;
}

}  // namespace giveway::controller
