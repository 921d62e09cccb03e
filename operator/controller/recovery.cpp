#include "operator/controller/recovery.hpp"

#include <nlohmann/json.hpp>

#include "api/json.hpp"
#include "log/log.hpp"

namespace giveway::controller {
namespace {

constexpr Duration kPatienceForHistory = std::chrono::seconds{5};
constexpr Duration kRecallPace = std::chrono::seconds{1};
// Without its answer a restore may go unnoticed, so one lost connection is no reason to go on.
constexpr int kQuickTries = 3;
constexpr Duration kQuickPace{100};
// A record may be written a while before the status that follows it, and so under an earlier mark.
constexpr Duration kRecallMargin = std::chrono::hours{1};

}  // namespace

Time Recovery::work() {
  const Time now = context_.clock.steady();
  if (isRecalled_) return kNever;
  if (!mayDecide() && !std::exchange(hasComplained_, true))
    log::error("nothing is decided until the history answers, or --history names an empty one");
  if (isAsking_) return hasAskedHistory() ? kNever : givesUpAt_;
  if (now < nextTry_) return nextTry_;
  isAsking_ = true;
  givesUpAt_ = std::min(givesUpAt_, now + kPatienceForHistory);
  const auto found = std::make_shared<history::Recollection>();
  context_.database.submit(
      Database::Lane::Reads,
      [found, mark = context_.leadership.foundMark(), uids = jobs_.unfinishedUids()](history::Book& book) {
        *found = book.recall(mark - kRecallMargin.count(), uids);
      },
      [this, found](const std::optional<Database::Failure>& failure) {
        isAsking_ = false;
        if (!failure) return take(std::move(*found));
        if (++failures_ >= kQuickTries) givesUpAt_ = {};
        nextTry_ = context_.clock.steady() + (failures_ < kQuickTries ? kQuickPace : kRecallPace);
      });
  return hasAskedHistory() ? kNever : givesUpAt_;
}

void Recovery::take(history::Recollection found) {
  Leadership& leadership = context_.leadership;
  isRecalled_ = true;
  context_.installation.skipTo(JobId{found.witness.idLimit});
  if (found.witness.installation == context_.installation.id() &&
      leadership.showsGoingBack(found.witness.mark))
    leadership.noticeGoingBack("the history's mark");
  // Later, what looks like news may be this operator's own.
  if (!hasDecided_ || leadership.isRecovering()) {
    for (const api::Account& account : found.accounts) {
      if (accounts_.catchUp(account))
        leadership.noticeGoingBack("the usage of the Account " + account.metadata.name);
    }
    for (const api::Job& job : found.jobs) {
      if (jobs_.catchUp(job)) leadership.noticeGoingBack("the end of " + job.metadata.qualifiedName());
    }
    jobs_.catchUp(found.attempts);
    for (const api::Attempt& attempt : found.attempts) runs_.recallResults(attempt);
  }
  std::erase_if(found.attempts, [](const api::Attempt& attempt) { return attempt.end.has_value(); });
  found_ = std::move(found);
}

void Recovery::hear(const api::Report& report) {
  if (hasDecided_ && !context_.leadership.isRecovering()) return;
  std::vector<api::Attempt> attempts;
  for (const api::ReportedRun& run : report.runs) {
    if (run.record.empty() || run.installation != context_.installation.id()) continue;
    try {
      const bool isDumped = run.fate && !run.fate->record.empty();
      attempts.push_back(api::read<api::Attempt>(api::parseJson(isDumped ? run.fate->record : run.record)));
      // Otherwise its end would be taken for a loss.
      if (auto& task = attempts.back().task; task && run.fate && !isDumped) {
        std::tie(task->phase, task->next, task->reason, task->message) =
            std::tuple(api::Phase::Stopping, run.fate->next, run.fate->reason, run.fate->message);
      }
    } catch (const InputError&) {
      continue;  // Runs says so
    }
  }
  if (!attempts.empty()) jobs_.catchUp(attempts);
}

// Where a job was deleted while no operator led, and no node has it, nobody else would close its record.
void Recovery::nodesAreBack() {
  hasDecided_ = true;
  if (!jobs_.hasUnrecordedPast()) context_.leadership.beginMarking();
  if (!found_) return;
  const std::set<api::RunKey> running = runs_.attemptsOnNodes();
  for (api::Attempt& attempt : found_->attempts) {
    const api::RunKey key{attempt.jobUid, attempt.ordinal, attempt.attempt};
    if (jobs_.knows(key) || runs_.leavesAlone(key.jobUid) || running.contains(key)) continue;
    std::tie(attempt.phase, attempt.reason, attempt.message) = std::tuple(
        api::Phase::Cancelled, "Cancelled", "Its object is gone, and no node has told of its end.");
    std::tie(attempt.end, attempt.certainty) = std::pair(context_.core.now(), api::Certainty::Guessed);
    for (const api::Part& part : attempt.task ? attempt.task->parts : std::vector<api::Part>())
      attempt.uses.push_back(
          runs_.guessedUseOf({attempt.jobUid, attempt.ordinal, attempt.attempt, attempt.task->restores}, part,
                             attempt.runningWithin(Time{}, kNever, *attempt.end)));
    context_.chronicle.add(std::move(attempt));
  }
  found_.reset();
}

}  // namespace giveway::controller
