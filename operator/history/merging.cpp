#include "operator/history/merging.hpp"

namespace giveway::history {
namespace {

using api::Certainty;
using api::Phase;

constexpr std::size_t kMostPauses = 1000;

void endPause(api::Attempt& record, Time time) {
  if (!record.pauses.empty() && !record.pauses.back().until)
    record.pauses.back().until = std::max(time, record.pauses.back().from);
}

void follow(api::Attempt& record, const api::Attempt& news) {
  const api::TaskRecord& task = *news.task;
  if (record.end || !task.since || (record.task && progressOf(task) < progressOf(*record.task))) return;
  const bool isPaused = task.phase == Phase::Suspended || (task.phase != Phase::Running && task.dump);
  if (!isPaused) endPause(record, *task.since);
  if (isPaused && (record.pauses.empty() || record.pauses.back().until))
    record.pauses.push_back({*task.since});
  if (record.pauses.size() > kMostPauses) {
    record.earlierPauses += *record.pauses.front().until - record.pauses.front().from;
    record.pauses.erase(record.pauses.begin());
  }
  std::tie(record.task, record.phase, record.reason, record.timeLimit) =
      std::tie(news.task, news.phase, news.reason, news.timeLimit);
  if (!task.parts.empty()) std::tie(record.nodes, record.resources) = std::tie(news.nodes, news.resources);
}

void addUses(api::Attempt& record, const api::Attempt& news) {
  if (news.uses.empty()) return;
  std::map<std::pair<int, std::string>, api::PartUse> uses;
  for (const auto* list : {&std::as_const(record).uses, &news.uses}) {
    for (const api::PartUse& use : *list) {
      // After a restore, a node may be told to stop a run that it has forgotten, and report that it never
      // ran.
      api::PartUse& known = uses.try_emplace({use.restores, use.node}, use).first->second;
      if (!use.isGuess && (known.isGuess || use.ranFor >= known.ranFor)) known = use;
    }
  }
  // One without a node is a total from a job's status, which only stands in for the nodes' own.
  if (uses.size() > 1) uses.erase({0, ""});
  record.uses.clear();
  for (auto& [key, use] : uses) {
    use.ranFor = std::max(use.ranFor, Duration{});  // a guess may come from two operators' clocks
    record.uses.push_back(use);
  }
}

bool overrules(const api::Attempt& news, const api::Attempt& record) {
  if (news.certainty != record.certainty) return news.certainty > record.certainty;
  return news.certainty == Certainty::Judged ||
         (news.certainty == Certainty::Reported && record.phase == Phase::Succeeded);
}

// A deleted command is over even if some of its nodes have not told, but it is not known to have succeeded.
void doubtPartialSuccess(api::Attempt& record) {
  if (record.phase != Phase::Succeeded || record.certainty != Certainty::Reported || record.isScript ||
      record.nodeCount <= 1 || haveAllPartsReported(record))
    return;
  std::tie(record.phase, record.reason, record.message, record.exitCode, record.certainty) = std::tuple(
      Phase::Cancelled, "Cancelled", "Cancelled because it was deleted.", std::nullopt, Certainty::Guessed);
}

}  // namespace

Progress progressOf(const api::TaskRecord& task) {
  const bool isLeaving = task.phase == Phase::Stopping || task.phase == Phase::Pending;
  return {task.restores, isLeaving, task.since.value_or(Time{})};
}

bool haveAllPartsReported(const api::Attempt& attempt) {
  const auto isReported = [](const api::PartUse& use) { return !use.isGuess && !use.node.empty(); };
  return std::ranges::count_if(attempt.uses, isReported) >= attempt.nodeCount;
}

std::vector<api::PartUse> guessedUsesOf(const api::Attempt& open, Time end) {
  std::vector<api::PartUse> uses;
  if (!open.task) return uses;
  uses.reserve(open.task->parts.size());
  for (const api::Part& part : open.task->parts) {
    uses.push_back({.restores = open.task->restores,
                    .node = part.node,
                    .cpus = part.resources.cpus,
                    .ranFor = std::max(open.elapsed(end), Duration{}),
                    .isGuess = true});
  }
  return uses;
}

void merge(std::optional<api::Attempt>& record, const api::Attempt& news) {
  if (!record || (!record->start && news.start)) {
    record = news;
    record->task.reset();
    record->end.reset();
    record->certainty = Certainty::Open;
  }
  if (news.task) follow(*record, news);
  addUses(*record, news);
  if (!news.end) return;
  if (overrules(news, *record)) {
    std::tie(record->phase, record->reason, record->message, record->exitCode, record->certainty) =
        std::tie(news.phase, news.reason, news.message, news.exitCode, news.certainty);
    doubtPartialSuccess(*record);
    if (!news.cancelledBy.empty()) record->cancelledBy = news.cancelledBy;
    if (!record->end || !news.uses.empty()) record->end = std::max(*news.end, record->start.value_or(Time{}));
  }
  // Its nodes may never tell.
  if (record->start && record->uses.empty()) record->uses = guessedUsesOf(*record, *record->end);
  record->task.reset();
  endPause(*record, *record->end);
}

}  // namespace giveway::history
