#include "operator/people/changes.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "api/indices.hpp"
#include "api/json.hpp"

#include <csignal>
#include <cstring>
#include "text/words.hpp"

namespace giveway::controller {
namespace {

constexpr Duration kPatienceForWatch = std::chrono::seconds{10};
constexpr Duration kPatienceForStatus{500};
constexpr Duration kPatienceAfterConflict{200};
constexpr int kMostConflicts = 100;  // a busy array's status changes often

// The API server's words, without the address at which the operator reaches it.
std::string wordsIn(const kube::Reply& reply) {
  const std::size_t colon = reply.error.find(": ");
  return colon == std::string::npos ? reply.error : reply.error.substr(colon + 2);
}

// An API server that has just started denies the operator its rights for a moment.
bool isPassingRefusal(const kube::Reply& failure) {
  return failure.status == api::status::kTooMany ||
         (failure.status == api::status::kForbidden &&
          failure.error.find("forbidden: User ") != std::string::npos);
}

void passOn(const kube::Reply& failure, const Reply& reply) {
  if (isPassingRefusal(failure)) return reply(api::status::kAway, wordsIn(failure));
  const bool isCertain = failure.status >= 400 && failure.status < 500;
  reply(isCertain ? api::status::kInvalid : api::status::kInDoubt, wordsIn(failure));
}

void requireProof(const Caller& caller) {
  if (caller.isProven && !caller.hasKubeconfig) return;
  throw Refusal(api::status::kForbidden,
                caller.user.advice.empty() ? "nothing can be changed at this port" : caller.user.advice);
}

void requireMembership(const api::User& user, const std::string& account) {
  if (user.accounts.empty()) throw Refusal(api::status::kForbidden, user.advice);
  if (account.empty() || std::ranges::count(user.accounts, account) > 0) return;
  throw Refusal(api::status::kForbidden, fmt::format("{} is not in the account {}, but in: {}", user.name,
                                                     account, fmt::join(user.accounts, ", ")));
}

std::string markOf(const api::Job& job) {
  const auto mark = job.metadata.annotations.find(api::kSubmissionAnnotation);
  return mark != job.metadata.annotations.end() ? mark->second : "";
}

}  // namespace

void Changes::make(const Caller& caller, const api::SubmitJob& call, const Progress& progress) {
  requireProof(caller);
  const auto submission = std::make_shared<Submission>(Submission{caller, call.job, progress});
  api::Job& job = submission->job;
  const std::string& space = caller.user.space;
  if (const std::string named = std::exchange(job.metadata.space, space); !named.empty() && named != space) {
    throw Refusal(api::status::kForbidden,
                  fmt::format("{} submits jobs to the namespace {}, not {}", caller.user.name, space, named));
  }
  if (job.metadata.name.empty() || markOf(job).empty()) throw InputError("the job needs a name and a mark");
  // This comes before any refusal, which would be untrue of a job that an earlier try has stored.
  if (jobs_.find(job.metadata.qualifiedName()) != nullptr) return answerOnceNumbered(submission);

  requireMembership(caller.user, job.spec.account);
  if (!job.spec.cancelledBy.empty()) throw InputError("spec.cancelledBy is set when a job is cancelled");
  if (job.metadata.annotations.contains(api::kRestoredAnnotation))
    throw InputError(fmt::format("only giveway restore sets the annotation {}", api::kRestoredAnnotation));
  if (!call.variables.empty()) {
    if (!context_.sealingKey.isKnown())
      throw Refusal(api::status::kAway, "the operator has no key for variables yet");
    job.spec.sealedEnv = context_.sealingKey.seal(space, call.variables);
  }
  if (const auto refusal =
          manifest::refusalOf(job.spec, jobs_.backlogOf(space), context_.settings.mostWaitingJobs))
    throw InputError("the job is refused. " + refusal->message);
  directory_.enrol(caller, [this, submission](const kube::Reply& enrolled) {
    if (enrolled.ok()) return create(submission);
    const bool isRefused = enrolled.status >= 400 && enrolled.status < 500 && enrolled.status != kConflict &&
                           !isPassingRefusal(enrolled);
    submission->progress.reply(isRefused ? api::status::kInvalid : api::status::kAway, wordsIn(enrolled));
  });
}

void Changes::create(const std::shared_ptr<Submission>& submission) {
  const api::Metadata& metadata = submission->job.metadata;
  context_.store.submit({Verb::Create,
                         {kJobs, metadata.space, metadata.name},
                         api::manifestOf("PreemptibleJob", submission->job)},
                        [this, submission](const Answer& answer) {
                          const kube::Reply& stored = answer.reply;
                          if (stored.status == kNotFound &&
                              submission->job.metadata.space.starts_with(api::kUserNamespacePrefix) &&
                              !std::exchange(submission->hasMadeNamespace, true))
                            return makeNamespace(submission);
                          if (!stored.ok() && stored.status != kConflict)
                            return passOn(stored, submission->progress.reply);
                          if (stored.ok()) {
                            submission->created = submission->job;
                            submission->created->metadata =
                                api::read<api::Metadata>(api::parseJson(stored.body).at("metadata"));
                          }
                          answerOnceNumbered(submission);
                        });
}

void Changes::makeNamespace(const std::shared_ptr<Submission>& submission) {
  const api::User& user = submission->caller.user;
  const nlohmann::json space{
      {"apiVersion", "v1"},
      {"kind", "Namespace"},
      {"metadata", {{"name", user.space}, {"annotations", {{"giveway.dev/login", user.name}}}}}};
  context_.store.submit({Verb::Create, {{"v1", "namespaces"}, "", user.space}, space.dump()},
                        [this, submission](const Answer& answer) {
                          const bool isThere = answer.reply.ok() || answer.reply.status == kConflict;
                          isThere ? create(submission) : passOn(answer.reply, submission->progress.reply);
                        });
}

void Changes::answerOnceNumbered(const std::shared_ptr<Submission>& submission) {
  submission->progress.onStored();
  const std::string name = submission->job.metadata.qualifiedName();
  waiters_.add(name, kPatienceForWatch, [this, submission, name](bool isLate) {
    const api::Job* job = jobs_.find(name);
    const bool isSame = job != nullptr && markOf(*job) == markOf(submission->job);
    const Reply& reply = submission->progress.reply;
    if (isSame && (jobs_.hasId(*job) || isLate)) {
      reply(api::status::kDone,
            api::encode(api::View{
                .jobs = {views_.shownTo(submission->caller, jobs_.listed(*job), {.whole = true})}}));
    } else if (job != nullptr && !isSame && !submission->created) {
      reply(kConflict, "the name is taken");
    } else if (isLate && submission->created) {
      reply(api::status::kDone, api::encode(api::View{.jobs = {*submission->created}}));
    } else if (isLate) {
      reply(api::status::kInDoubt, "the operator does not yet see the job");
    } else {
      return false;
    }
    return true;
  });
}

const api::Job& Changes::jobWithUid(const std::string& uid) const {
  const api::Job* job = jobs_.withUid(uid);
  if (job == nullptr) throw Refusal(kNotFound, "there is no such job");
  return *job;
}

void Changes::make(const Caller& caller, const api::ChangeJob& call, const Progress& progress) {
  requireProof(caller);
  const api::Job& job = jobWithUid(call.uid);
  const std::int64_t id = number(job.status.jobId.value_or(JobId{}));
  if (!caller.owns(job) && !directory_.coordinates(caller, job.account())) {
    throw Refusal(api::status::kForbidden,
                  fmt::format("job {} is another user's, and {} is no coordinator of its account", id,
                              caller.user.name));
  }
  if (const auto& most = job.status.extendableTo;
      most && call.change.timeLimit > std::max(most, job.status.timeLimit)) {
    throw Refusal(api::status::kForbidden,
                  fmt::format("job {} may be extended to at most {}, {}; an administrator may give it more",
                              id, formatDuration(*most), job.status.extensionBound));
  }
  if (!call.change.newValues.empty()) checkNewValues(caller, job, call.change.newValues);
  if (call.change.signal.empty()) return patch(caller.user.name, call, progress, kMostConflicts);
  signal(job, call.change);
  progress.reply(api::status::kDone, "{}");
}

void Changes::checkNewValues(const Caller& caller, const api::Job& job, const std::string& newValues) const {
  const nlohmann::json values = api::parseJson(newValues);
  if (caller.owns(job) || !values.is_object()) return;
  // Mail tells of the job's files, and its name reaches its script and its output's path.
  for (const char* field : {"mail", "displayName", "comment"}) {
    if (values.contains(field))
      throw Refusal(api::status::kForbidden,
                    fmt::format("only the job's own user may change spec.{}", field));
  }
  if (values.contains("account") && !(values["account"].is_string() &&
                                      directory_.coordinates(caller, values["account"].get<std::string>())))
    throw Refusal(api::status::kForbidden,
                  caller.user.name + " can move a job only to an account that they coordinate");
}

void Changes::signal(const api::Job& job, const api::JobChange& change) {
  if (!signalNumbered(change.signal)) throw InputError("there is no signal " + change.signal);
  const auto runs = runs_.runsOf(job.metadata.uid,
                                 change.tasks.empty() ? std::vector<int>() : api::parseIndices(change.tasks));
  if (runs.empty()) throw InputError("it is not running, so there is nothing to signal");
  for (const auto& [node, key] : runs) {
    if (fleet_.connectedNode(node) != node)
      throw InputError(node + " is not connected, so no signal is sent");
  }
  for (const auto& [node, key] : runs)
    fleet_.send(node, api::SendSignal{key, change.signal, change.signalTarget, change.step});
}

void Changes::patch(const std::string& askedBy, const api::ChangeJob& call, const Progress& progress,
                    int triesLeft) {
  api::Job job = jobWithUid(call.uid);
  const std::string sent = job.metadata.resourceVersion = context_.recorder.versionOf(call.uid);
  const std::string name = job.metadata.qualifiedName();
  const auto onAnswer = [=, this, reply = progress.reply](const Answer& answer) {
    progress.onStored();
    const bool isOvertaken = answer.reply.status == kConflict && triesLeft > 0;
    if (!answer.reply.ok() && !isOvertaken) return passOn(answer.reply, reply);
    waiters_.add(name, isOvertaken ? kPatienceAfterConflict : kPatienceForWatch, [=, this](bool isLate) {
      const bool isThere = jobs_.withUid(call.uid) != nullptr;
      if (isThere && !isLate) {
        const std::string& known = context_.recorder.versionOf(call.uid);
        if (isOvertaken ? known == sent : isNewer(answer.resourceVersion, known)) return false;
      }
      try {
        isThere&& isOvertaken ? patch(askedBy, call, progress, triesLeft - 1)
                              : answerOnceShown(call.uid, name, reply);
      } catch (const InputError& error) {
        reply(api::status::kInvalid, error.what());
      }
      return true;
    });
  };
  context_.store.submit({Verb::MergePatch,
                         {kJobs, job.metadata.space, job.metadata.name},
                         api::patchFor(job, call.change, askedBy)},
                        onAnswer);
}

// Scripts cancel a job and then look at it, so the answer waits a moment for the status to follow.
void Changes::answerOnceShown(const std::string& uid, const std::string& name, const Reply& reply) {
  waiters_.add(name, kPatienceForStatus, [=, this](bool isLate) {
    if (const api::Job* job = jobs_.withUid(uid);
        !isLate && job != nullptr && (context_.roundWanted || jobs_.isOutdated(*job)))
      return false;
    reply(api::status::kDone, "{}");
    return true;
  });
}

void Changes::make(const Caller& caller, const api::RemoveJob& call, const Progress& progress) {
  requireProof(caller);
  const api::Job& job = jobWithUid(call.uid);
  if (!caller.owns(job)) throw Refusal(api::status::kForbidden, "only its own user may delete a job");
  context_.store.submit(
      {Verb::Delete, {kJobs, job.metadata.space, job.metadata.name}, job.metadata.uidInStore()},
      [this, progress, uid = call.uid, name = job.metadata.qualifiedName()](const Answer& answer) {
        progress.onStored();
        const Reply& reply = progress.reply;
        if (!answer.reply.ok() && answer.reply.status != kNotFound) return passOn(answer.reply, reply);
        waiters_.add(name, kPatienceForWatch, [this, reply, uid](bool isLate) {
          const api::Job* kept = jobs_.withUid(uid);  // by a finalizer, and then it counts as cancelled
          if (kept != nullptr && !kept->spec.cancel && !isLate) return false;
          reply(api::status::kDone, "{}");
          return true;
        });
      });
}

}  // namespace giveway::controller
