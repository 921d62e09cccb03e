// A job's story, as Events and metrics tell it.
#include <fmt/format.h>

#include "log/log.hpp"
#include "operator/controller/jobs.hpp"

namespace giveway::controller {
namespace {

using api::Phase;

// Most waits are over by then, and would only cost a write.
constexpr Duration kWaitWorthTelling = std::chrono::seconds{2};

std::string nodeList(const api::TaskRecord& record) {
  const std::string& first = record.parts.front().node;
  return record.parts.size() == 1
             ? first
             : fmt::format("{} and {}", first, countOf(std::ssize(record.parts) - 1, "other node"));
}

}  // namespace

void Jobs::announce(const scheduler::Decision& decision) {
  chronicle(*byId_.at(decision.task.job), decision);
  const api::Job& job = byId_.at(decision.task.job)->object;
  const api::TaskRecord& record = decision.record;
  const std::string tier = tierOf(decision.task.job);
  context_.post.draft(job, decision);
  const auto emit = [&](Severity severity, const char* reason, const std::string& message) {
    tellOfTask(decision, severity, reason, message);
  };
  if (const auto* started = std::get_if<scheduler::Started>(&decision.what)) {
    runs_.placedAnew(job.metadata.uid, record);
    context_.metrics.started(tier, *started);
    log::info("Started",
              {{"kind", kJobKind}, {"name", job.metadata.qualifiedName()}, {"nodes", nodeList(record)}});
    if (record.countedAttempt() > 1)
      emit(Severity::Normal, "Restarted",
           fmt::format("Attempt {} starts on {}.", record.countedAttempt(), nodeList(record)));
  } else if (const auto* preempted = std::get_if<scheduler::Preempted>(&decision.what)) {
    tellOfPreemption(decision, *preempted);
  } else if (const auto* requeued = std::get_if<scheduler::Requeued>(&decision.what)) {
    context_.metrics.lost(tier, requeued->lostCpuSeconds);
    if (scheduler::reasonNamed(record.reason) != scheduler::Reason::Preempted && !record.dump)
      emit(Severity::Warning, "Requeued", record.message);
  } else if (const auto* finished = std::get_if<scheduler::Finished>(&decision.what)) {
    context_.metrics.finished(tier, finished->phase);
    context_.metrics.lost(tier, finished->lostCpuSeconds);
    if (finished->phase == Phase::Failed && job.spec.array)
      emit(Severity::Warning, "TaskFailed", record.message);
  } else if (std::holds_alternative<scheduler::Suspended>(decision.what)) {
    emit(Severity::Normal, "Suspended", record.message);
  } else if (std::holds_alternative<scheduler::Dumped>(decision.what)) {
    emit(Severity::Normal, "Checkpointed",
         fmt::format("Its dump of {} is on disk.", roughly(record.dump->size)));
  } else if (const auto* warned = std::get_if<scheduler::Warned>(&decision.what)) {
    const bool dumpFailed = warned->reason == scheduler::Reason::DumpFailed;
    if (dumpFailed) context_.metrics.dumpFailed();
    emit(Severity::Warning,
         dumpFailed                                           ? "DumpFailed"
         : warned->reason == scheduler::Reason::ParkedTooLong ? "Parked"
                                                              : "RequeueAhead",
         warned->message);
  } else if (std::holds_alternative<scheduler::Resumed>(decision.what)) {
    emit(Severity::Normal, "Resumed", fmt::format("It goes on where it was, on {}.", nodeList(record)));
  }
}

void Jobs::tellOfTask(const scheduler::Decision& decision, Severity severity, const char* reason,
                      const std::string& message) {
  const Entry& entry = *byId_.at(decision.task.job);
  const auto ordinal = static_cast<std::size_t>(decision.task.ordinal);
  context_.events.emit(
      kJobKind, entry.object.metadata, severity, reason,
      ordinal < entry.indices.size() ? fmt::format("Task {}: {}", entry.indices[ordinal], message) : message);
}

void Jobs::tellOfPreemption(const scheduler::Decision& decision, const scheduler::Preempted& preempted) {
  const auto by = preempted.by ? byId_.find(*preempted.by) : byId_.end();
  Party preemptor = preempted.isForPods ? Party{kPodsInMetrics, kPodsInMetrics} : Party{};
  if (by != byId_.end()) preemptor = {tierOf(by->first), context_.core.accountOf(by->first)};
  context_.metrics.preempted({tierOf(decision.task.job), context_.core.accountOf(decision.task.job)},
                             preemptor, preempted);
  if (preempted.action == scheduler::Action::SwapOut) {
    tellOfTask(decision, Severity::Normal, "SwappingOut",
               "Memory of it goes to swap while it is frozen, and no work is lost.");
  } else {
    tellOfTask(decision, Severity::Normal, "Preempted", decision.record.message);
  }
  if (by == byId_.end()) return;
  context_.events.emit(kJobKind, by->second->object.metadata, Severity::Normal, "Preempting",
                       fmt::format("{} gives way on {}.", context_.core.shownNameOf(decision.task.job),
                                   nodeList(decision.record)));
}

// `next` has just been recorded, and is about to replace the entry's.
void Jobs::tellOfStatus(Entry& entry, const api::JobStatus& next) {
  const api::Job& job = entry.object;
  if (entry.hasStoredId && next.phase == job.status.phase && next.reason == job.status.reason) return;
  if (next.phase != Phase::Pending) entry.toldWait.clear();
  waitsToTell_.set(job.metadata.uid,
                   next.phase == Phase::Pending ? context_.core.now() + kWaitWorthTelling : kNever);
  if (!api::isFinal(next.phase) || job.metadata.annotations.contains(api::kEstimateAnnotation)) return;
  const bool hasFailed = next.phase == Phase::Failed;
  context_.events.emit(kJobKind, job.metadata, hasFailed ? Severity::Warning : Severity::Routine,
                       next.phase == Phase::Succeeded ? "Completed" : std::string(api::nameOf(next.phase)),
                       next.message.empty() ? "It has succeeded." : next.message);
}

Time Jobs::tellOfWaits() {
  while (waitsToTell_.next() <= context_.core.now()) {
    Entry& entry = entries_.at(waitsToTell_.takeNext());
    const api::JobStatus& status = entry.object.status;
    const bool isAdmitted = std::ranges::any_of(status.summary.conditions, [](const api::Condition& each) {
      return each.type == "Admitted" && each.status == "True";
    });
    const std::string reason = isAdmitted ? "Waiting" : status.reason;
    // What took it off its nodes has had an Event of its own.
    if ((isAdmitted && status.startTime) || reason.empty() || std::exchange(entry.toldWait, reason) == reason)
      continue;
    using enum scheduler::Reason;
    constexpr std::array kAsAsked{Held, Dependency, BeginTime, SuspendedByUser};
    const bool isRoutine = isAdmitted || std::ranges::count(kAsAsked, scheduler::reasonNamed(reason)) > 0;
    context_.events.emit(kJobKind, entry.object.metadata, isRoutine ? Severity::Routine : Severity::Warning,
                         reason, status.message);
  }
  return waitsToTell_.next();
}

}  // namespace giveway::controller
