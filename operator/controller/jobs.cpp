#include "operator/controller/jobs.hpp"

#include <fmt/format.h>

#include "api/change.hpp"
#include "api/indices.hpp"
#include "log/log.hpp"
#include "manifest/submission.hpp"
#include "operator/controller/summaries.hpp"
#include "operator/scheduler/explain/attempts.hpp"

namespace giveway::controller {
namespace {

using api::Phase;

constexpr int kMostCalledOffSingly = 20;  // of an array's tasks that never ran; the others share a record
constexpr int kArrivalsAtOnce = 2000;     // small jobs; a large one counts as several

// After a script has succeeded, its other parts are mostly gone at once, and then one write tells of both.
Time windUpIsDueAt(const api::Job& recorded, const api::JobStatus& latest) {
  constexpr Duration kPatience{500};
  const bool windsUp = !recorded.spec.array && recorded.status.phase == Phase::Running &&
                       latest.tasks.size() == 1 && latest.tasks.front().isWindingUp() &&
                       recorded.status.attempt == latest.attempt;
  return windsUp ? *latest.tasks.front().since + kPatience : Time{};
}

}  // namespace

Jobs::Jobs(Context& context, Runs& runs) : context_(context), runs_(runs) {
  runs.setKnownJobs([this](const api::RunKey& run) { return knows(run); });
}

void Jobs::changed(api::Job job) {
  const api::Metadata& metadata = job.metadata;
  if (metadata.annotations.contains(api::kRestoredAnnotation) && job.status.firstUid.empty() &&
      !entries_.contains(metadata.uid))
    return;
  Entry& entry = entries_[metadata.uid];
  const bool isApplied = !metadata.annotations.contains(api::kSubmissionAnnotation) || metadata.isApplied;
  if (std::exchange(entry.isApplied, isApplied) != isApplied && entry.id) setExpiry(entry);
  if (metadata.deletionTimestamp) {
    job.spec.cancel = true;
    if (entry.id) context_.core.noteDeletion(*entry.id, *metadata.deletionTimestamp);
  }
  const bool hasEndedUnseen = entry.id && isEndedByFormerLeader(entry, job);
  context_.recorder.track(kJobs, job, [this, &entry] { return compose(entry); });
  if (hasEndedUnseen) adopt(entry, job.status);
  dropLapsedLimit(job);
  news_.insert(metadata.qualifiedName());
  if (!entry.id) {  // it is new, or the core has refused what it was before
    // Those that have ids come first. creationTimestamp counts whole seconds; resourceVersion orders the
    // rest.
    arrivals_.emplace(!job.status.jobId, metadata.creationTimestamp.value_or(Time{}),
                      metadata.resourceVersion.size(), metadata.resourceVersion, metadata.uid);
    uidByName_[metadata.qualifiedName()] = metadata.uid;
    const std::int64_t bytes = std::ssize(api::write(job));
    backlogs_[metadata.space].bytes += bytes - std::exchange(entry.bytes, bytes);
    entry.hasStoredId = job.status.jobId.has_value();
    entry.object = std::move(job);
    // kubectl keeps a copy of the whole manifest in another.
    std::erase_if(entry.object.metadata.annotations, [](const auto& annotation) {
      return annotation.first != api::kSubmissionAnnotation && annotation.first != api::kScriptAnnotation &&
             annotation.first != api::kEstimateAnnotation;
    });
    noteNews(entry);
  } else if (entry.object.spec != job.spec) {
    respecify(entry, job);
    context_.post.follow(entry.object, entry.indices);
    setExpiry(entry);
    noteNews(entry);
  }
}

// Its last write may arrive late. Any other is overwritten, but an end may have been seen, and must stand.
bool Jobs::isEndedByFormerLeader(const Entry& entry, const api::Job& stored) const {
  if (!api::isFinal(stored.status.phase) || api::isFinal(entry.object.status.phase) ||
      !isNewer(stored.metadata.resourceVersion, context_.recorder.versionOf(stored.metadata.uid)))
    return false;
  const api::JobStatus own = context_.core.status(*entry.id);
  return !api::isFinal(own.phase) && own.revivals <= stored.status.revivals;
}

void Jobs::respecify(Entry& entry, api::Job& job) {
  const api::JobSpec& before = entry.object.spec;
  api::JobSpec asBefore = job.spec;
  api::copyFieldsOpenUntilStart(before, asBefore);
  manifest::Backlog& backlog = backlogs_[job.metadata.space];
  const auto growthTo = [bytes = std::ssize(api::write(before))](const api::JobSpec& spec) {
    return std::ssize(api::write(spec)) - bytes;
  };
  std::int64_t growth = growthTo(job.spec);
  if (asBefore != job.spec) {
    const auto refusal = growth > 0 ? manifest::refusalOf(job.spec, {.bytes = backlog.bytes - entry.bytes},
                                                          context_.settings.mostWaitingJobs)
                                    : std::nullopt;
    if (refusal || context_.core.status(*entry.id).startTime) {
      undoChange(job, asBefore, refusal ? refusal->message : "The job had just started.");
      job.spec = std::move(asBefore);
      growth = growthTo(job.spec);
    }
  }
  backlog.bytes += growth;
  entry.bytes += growth;
  const bool hasNewVariables = before.env != job.spec.env;
  if (before.dependsOn != job.spec.dependsOn) noteTargets(job.spec);
  context_.changeCore().update(*entry.id, entry.object.spec = std::move(job.spec));
  if (hasNewVariables)
    namesSources(entry.object.spec) ? checkSources(entry)
                                    : context_.changeCore().setLackingConfig(*entry.id, "");
}

// So that the next operator does not take up what this one has refused. It goes ahead of the status, after
// which the API server would allow it no more.
void Jobs::undoChange(const api::Job& job, const api::JobSpec& wanted, const std::string& why) {
  context_.events.emit(kJobKind, job.metadata, Severity::Warning, "ChangeRefused",
                       "A change of its spec is undone. " + why);
  context_.store.submit({Verb::MergePatch,
                         {kJobs, job.metadata.space, job.metadata.name},
                         api::patchToSpec(job, wanted),
                         std::chrono::seconds{5}},
                        [](const Answer& /*answer*/) {});
}

// Or it would come back with the timeLimit that it replaced, and might end the job. If this write fails, the
// job's next version brings another.
void Jobs::dropLapsedLimit(const api::Job& job) {
  const api::Metadata& metadata = job.metadata;
  if (!job.spec.changedTimeLimit || job.spec.changedTimeLimit->from == job.spec.timeLimit) return;
  const std::string patch =
      fmt::format(R"({{"metadata":{{"resourceVersion":"{}"}},"spec":{{"changedTimeLimit":null}}}})",
                  metadata.resourceVersion);
  context_.store.submit({Verb::MergePatch, {kJobs, metadata.space, metadata.name}, patch},
                        [](const Answer& /*answer*/) {});
}

bool Jobs::removed(const std::string& uid) {
  const auto entry = entries_.find(uid);
  if (entry == entries_.end()) {
    runs_.forget(uid);  // it may have been unreadable
    return false;
  }
  const api::JobStatus& status = entry->second.object.status;
  if (!status.tasks.empty() && context_.leadership.hasGoneBack()) runs_.noteDeletion(uid);
  caughtUp_.erase(uid);
  listAsSurplus(entry->second, std::nullopt);
  if (const auto id = entry->second.id) {
    if (!entry->second.isInHistory) chronicleEnd(entry->second, true);
    context_.changeCore().remove(*id);
    byId_.erase(*id);
    bySpace_.erase({entry->second.object.metadata.space, *id});
  }
  runs_.forget(uid);
  writesDue_.set(uid, kNever);
  context_.post.forget(uid);
  waitsToTell_.set(uid, kNever);
  expiries_.set(uid, kNever);
  countAsUnfinished(entry->second, false);
  backlogs_[entry->second.object.metadata.space].bytes -= entry->second.bytes;
  withTasks_.erase(&entry->second.object);
  noteNews(entry->second);
  const auto named = uidByName_.find(entry->second.object.metadata.qualifiedName());
  if (named != uidByName_.end() && named->second == uid) uidByName_.erase(named);
  entries_.erase(entry);
  return true;
}

void Jobs::unreadable(const api::Metadata& metadata, const std::string& error) {
  context_.events.emit(kJobKind, metadata, Severity::Warning, "Unreadable",
                       "The operator cannot read this job: " + error);
  const auto entry = entries_.find(metadata.uid);
  if (entry == entries_.end() || !entry->second.id) runs_.leaveAlone(metadata.uid);
}

bool Jobs::takeUpArrivals(bool givesIds) {
  for (int effort = 0; !arrivals_.empty(); arrivals_.erase(arrivals_.begin())) {
    if (effort >= kArrivalsAtOnce) return false;
    const auto found = entries_.find(std::get<4>(*arrivals_.begin()));
    if (found == entries_.end() || found->second.id) continue;
    const api::Job& job = found->second.object;
    const int count = scheduler::taskCountOf(job.spec);
    if (job.status.jobId) context_.installation.skipTo(*job.status.jobId + count);
    if (!job.status.jobId && !givesIds) break;
    const auto id = job.status.jobId ? job.status.jobId : context_.installation.take(count);
    if (!id) break;
    effort +=
        1 + count / 200 +
        static_cast<int>(job.spec.dependsOn.size() + job.status.tasks.size() + job.spec.script.size() / 5000);
    takeUp(found->second, *id);
  }
  return true;
}

void Jobs::takeUp(Entry& entry, JobId id) {
  api::Job& job = entry.object;
  if (!job.status.jobId) refuseIfExcessive(job);
  job.status.jobId = id;
  if (job.status.logToken.empty())
    job.status.logToken = net::deriveSecret(context_.settings.authority.key, "logs of " + job.metadata.uid);
  try {
    context_.changeCore().add(job);
  } catch (const InputError& error) {
    caughtUp_.erase(job.metadata.uid);
    entry.isUnreadable = true;
    return unreadable(job.metadata, error.what());
  }
  entry.isUnreadable = false;
  entry.id = id;
  byId_[id] = &entry;
  bySpace_[{job.metadata.space, id}] = &entry;
  recorded(entry);
  checkSources(entry);
  if (api::isFinal(job.status.phase) || caughtUp_.contains(job.metadata.uid)) mark(id, Urgency::Change);
  if (!api::isFinal(job.status.phase) && job.status.metDependencies.size() < job.spec.dependsOn.size())
    noteTargets(job.spec);
}

void Jobs::noteTargets(const api::JobSpec& spec) {
  for (const api::Dependency& dependency : spec.dependsOn) {
    if (dependency.jobId) missingTargets_.insert(*dependency.jobId);
  }
}

// So that nobody gives way to a job that could not start.
void Jobs::checkSources(Entry& entry) {
  const api::Job& job = entry.object;
  if (!entry.id || !namesSources(job.spec)) return;
  if (api::isFinal(job.status.phase)) return context_.changeCore().setLackingConfig(*entry.id, "");
  const Sources::Reading reading = context_.sources.read(job);
  if (!reading.isPending) return context_.changeCore().setLackingConfig(*entry.id, reading.lack);
  // A new operator goes on from what the last one found, or the job would lose its place for nothing.
  if (scheduler::reasonNamed(job.status.reason) == scheduler::Reason::ConfigUnavailable)
    return context_.changeCore().setLackingConfig(*entry.id, job.status.message);
  if (!entry.hasStoredId)
    context_.changeCore().setLackingConfig(*entry.id, "Its Secrets and ConfigMaps are being read.");
}

void Jobs::hearOfSources() {
  const std::set<std::string> uids = context_.sources.takeNews();
  for (const std::string& uid : uids) {
    if (const auto entry = entries_.find(uid); entry != entries_.end()) checkSources(entry->second);
  }
  if (!uids.empty()) runs_.resendWhatAwaitsSources();
}

void Jobs::refuseIfExcessive(api::Job& job) {
  const auto refusal =
      manifest::refusalOf(job.spec, backlogOf(job.metadata.space), context_.settings.mostWaitingJobs);
  if (!refusal) return;
  const Time now = std::chrono::floor<std::chrono::seconds>(context_.core.now());
  job.status = {
      .phase = Phase::Failed, .reason = refusal->reason, .message = refusal->message, .completionTime = now};
}

void Jobs::countAsUnfinished(Entry& entry, bool unfinished) {
  backlogs_[entry.object.metadata.space].jobs +=
      static_cast<int>(unfinished) - static_cast<int>(std::exchange(entry.unfinished, unfinished));
}

void Jobs::noteNews(Entry& entry) {
  entry.revision = ++revision_;
  news_.insert(entry.object.metadata.qualifiedName());
}

Draft Jobs::compose(Entry& entry) {
  if (!entry.id) return {};
  api::JobStatus status = context_.core.status(*entry.id);
  if (status.forecast && status.forecast->startTime) {
    status.forecast->startTime =
        publishedStart(*status.forecast->startTime, entry.object.status.forecast, context_.core.now());
  }
  status.summary = context_.recorder.stamp(entry.object.metadata.uid, summaryOf(status));
  const bool hasOtherPromise = status.reserved != entry.object.status.reserved;
  entry.promiseDueAt =
      hasOtherPromise ? std::min(entry.promiseDueAt, context_.core.now() + kPatienceOfPromise) : kNever;
  const Time outdatedAt = std::min(entry.recordedAt + kLifeOfOutlook, entry.promiseDueAt);
  const bool isOnRecord = entry.hasStoredId && !caughtUp_.contains(entry.object.metadata.uid);
  if (const Time due = windUpIsDueAt(entry.object, status); isOnRecord && context_.core.now() < due) {
    writesDue_.set(entry.object.metadata.uid, due);
    return {};
  }
  const bool canWait = isOnRecord && context_.core.now() < outdatedAt &&
                       staysTrue(entry.object.status, status, context_.core.now());
  if (canWait && Outlook::of(status) != entry.outlook.value_or(Outlook::of(entry.object.status))) {
    entry.outlook = Outlook::of(status);
    noteNews(entry);
    writesDue_.set(entry.object.metadata.uid,
                   std::min({outdatedAt, renewalOf(entry.object.status), renewalOf(status)}));
  }
  std::string json = api::write(status);
  entry.statusBytes = std::ssize(json);
  return {std::move(json),
          [this, &entry, status, drafts = context_.post.draftsOf(entry.object)]() mutable {
            context_.post.release(entry.object, status, drafts);
            tellOfStatus(entry, status);
            entry.object.status = std::move(status);
            entry.hasStoredId = true;
            caughtUp_.erase(entry.object.metadata.uid);
            recorded(entry);
          },
          canWait};
}

void Jobs::recorded(Entry& entry) {
  const api::Job& job = entry.object;
  if (entry.indices.empty() && job.spec.array &&
      (!job.status.tasks.empty() || scheduler::taskCountOf(job.spec) > 1))
    entry.indices = api::parseIndices(job.spec.array->indices);
  runs_.recorded(job, entry.indices);
  context_.post.follow(job, entry.indices);
  countAsUnfinished(entry, !api::isFinal(job.status.phase));
  job.status.tasks.empty() ? void(withTasks_.erase(&job)) : void(withTasks_.insert(&job));
  noteNews(entry);
  entry.outlook.reset();
  entry.promiseDueAt = kNever;
  entry.recordedAt = context_.core.now();
  writesDue_.set(job.metadata.uid, renewalOf(job.status));
  entry.isInHistory = false;
  // An end that the history has before etcd would look like a restore to the next operator.
  if (api::isFinal(job.status.phase) && !caughtUp_.contains(job.metadata.uid)) chronicleEnd(entry, false);
  setExpiry(entry);
}

void Jobs::mark(JobId id, Urgency urgency, Duration delay) {
  if (const auto entry = byId_.find(id); entry != byId_.end())
    context_.recorder.mark(entry->second->object.metadata.uid, urgency, delay);
}

std::string Jobs::tierOf(JobId id) const {
  const api::Job& job = byId_.at(id)->object;
  if (!job.spec.tier.empty()) return context_.tiers.contains(job.spec.tier) ? job.spec.tier : "";
  return context_.core.tierOf(id);
}

// Runs tell the history of the others.
void Jobs::chronicle(Entry& entry, const scheduler::Decision& decision) {
  const api::TaskRecord& record = decision.record;
  const bool isOfTask = std::holds_alternative<scheduler::Finished>(decision.what) &&
                        record.next == record.phase && !entry.indices.empty();
  if (!record.parts.empty() || record.dump ||
      (!isOfTask && !std::holds_alternative<scheduler::Requeued>(decision.what)))
    return;
  if (record.phase == Phase::Cancelled && record.attempt == 0 &&
      ++entry.tasksCalledOff > kMostCalledOffSingly)
    return;
  const auto index = entry.indices.empty()
                         ? std::nullopt
                         : std::optional(entry.indices.at(static_cast<std::size_t>(record.ordinal)));
  api::Attempt attempt = scheduler::attemptOf(entry.object, record.ordinal, index);
  attempt.attempt = record.attempt > 0 ? record.attempt : attempt.attempt - 1;
  std::tie(attempt.phase, attempt.reason, attempt.message) =
      std::tie(record.phase, record.reason, record.message);
  std::tie(attempt.end, attempt.certainty) = std::pair(context_.core.now(), api::Certainty::Guessed);
  context_.chronicle.add(history::TaskEnd{std::move(attempt)});
}

Time Jobs::markWritesDue() {
  while (writesDue_.next() <= context_.core.now())
    context_.recorder.mark(writesDue_.takeNext(), Urgency::Background);
  return writesDue_.next();
}

}  // namespace giveway::controller
