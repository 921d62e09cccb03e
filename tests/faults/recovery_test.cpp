// Rare meetings of faults, set up directly: a seed finds them only while the simulation's timing stays.
#include <gtest/gtest.h>

#include "operator/controller/words.hpp"
#include "operator/history/book.hpp"
#include "operator/history/merging.hpp"
#include "operator/nodes/verdicts.hpp"
#include "tests/unit/builders.hpp"

namespace giveway::test {
namespace {

using api::Phase;
using controller::Contact;

constexpr scheduler::TaskKey kFirst{JobId{1}, 0};

// A core with two nodes of one CPU.
struct Core : scheduler::Scheduler {
  explicit Core(Time now) : Scheduler({}) {
    advanceTo(now);
    for (const auto& [name, spec] : standardTiers()) set(api::Tier{{.name = name}, spec});
    set(api::Account{{.name = "default"}, {.members = {{"default", 1000, 1000}}}});
    for (const char* name : {"n1", "n2"}) set(api::Node{{.name = name}, {}, {true, {1, 8 * kGibibyte}}});
  }

  api::Job submit(const JobBuilder& builder, JobId id) {
    api::Job job = builder.object;
    job.status.jobId = id;
    add(job);
    schedule();
    job.status = status(id);
    return job;
  }
};

TEST(Recovery, ARunFromAnOperatorWhoseClockWasAheadStillGivesWayAtOnce) {
  const api::Job started = Core(moment(1000)).submit(scavenger("victim").nodes(2), kFirst.job);
  ASSERT_EQ(started.status.phase, Phase::Running);

  Core successor(moment(900));
  successor.add(started);
  successor.submit(high("urgent"), JobId{2});
  EXPECT_EQ(successor.record(kFirst)->phase, Phase::Stopping);
  EXPECT_EQ(successor.record(kFirst)->ranFor, Duration{});
}

TEST(Recovery, AFrozenTaskEndsWhenTheNodeOfItsFinishedPartIsDeleted) {
  Core core(moment(0));
  JobBuilder job = stateful("frozen").nodes(2);
  core.submit(job, kFirst.job);
  core.update(kFirst.job, job.suspend().object.spec);
  core.schedule();
  const api::RunState frozen{.phase = api::RunPhase::Frozen};
  const api::RunState finished{.phase = api::RunPhase::Ended, .outcome = api::Outcome{.exitCode = 0}};

  controller::judge(core, kFirst, {}, false, {{"n1", &frozen}, {"n2", &finished}});
  ASSERT_EQ(core.record(kFirst)->phase, Phase::Suspended);

  core.removeNode("n2");
  controller::judge(core, kFirst, {}, false, {{"n1", &frozen}, {"n2", &finished, Contact::Silent, true}});
  EXPECT_EQ(core.record(kFirst)->phase, Phase::Stopping);
  EXPECT_EQ(core.record(kFirst)->next, Phase::Failed);
  EXPECT_EQ(core.record(kFirst)->reason, "NodeLost");
}

// The history's record of an attempt on two nodes, once each of these has told of its end.
api::Attempt recordOf(Phase told, api::Certainty certainty, const std::vector<std::string>& tellers) {
  api::Attempt news{.attempt = 1};
  std::tie(news.nodes, news.nodeCount, news.start, news.end, news.phase, news.certainty) =
      std::tuple("n[1-2]", 2, moment(0), moment(10), told, certainty);
  std::optional<api::Attempt> record;
  for (const std::string& node : tellers) {
    news.uses = {{.node = node}};
    history::merge(record, news);
  }
  return record.value_or(news);
}

Phase phaseAfterRestore(Phase told, api::Certainty certainty, const std::vector<std::string>& tellers) {
  api::Job job = scavenger("restored").nodes(2).object;
  controller::catchUp(job, {recordOf(told, certainty, tellers)}, true);
  return job.status.phase;
}

TEST(Recovery, ADeletedCommandIsOnRecordAsASuccessOnlyOnceAllItsNodesHaveTold) {
  EXPECT_EQ(recordOf(Phase::Succeeded, api::Certainty::Reported, {"n1"}).phase, Phase::Cancelled);
  EXPECT_EQ(recordOf(Phase::Succeeded, api::Certainty::Reported, {"n1", "n2"}).phase, Phase::Succeeded);
}

TEST(Recovery, ADeletedJobThatARestoreBringsBackIsOverAlthoughOnlySomeNodesHaveTold) {
  using enum api::Certainty;
  EXPECT_EQ(phaseAfterRestore(Phase::Succeeded, Reported, {"n1"}), Phase::Cancelled);
  EXPECT_EQ(phaseAfterRestore(Phase::Succeeded, Reported, {"n1", "n2"}), Phase::Succeeded);
  EXPECT_EQ(phaseAfterRestore(Phase::Cancelled, Guessed, {"n2"}), Phase::Cancelled);
  EXPECT_EQ(phaseAfterRestore(Phase::Cancelled, Guessed, {}), Phase::Cancelled);
}

TEST(Recovery, TheSuccessOfOnePartDoesNotEndAJobThatWasNotDeleted) {
  EXPECT_EQ(phaseAfterRestore(Phase::Succeeded, api::Certainty::Guessed, {"n1"}), Phase::Pending);
}

TEST(Recovery, ALaterReturnFromADumpOutranksAStateOfALaterDate) {
  api::Attempt ahead{.attempt = 1};
  ahead.start = moment(0);
  ahead.task = {.attempt = 1, .phase = Phase::Running, .since = moment(40), .restores = 2};
  api::Attempt behind = ahead;
  behind.task = {.attempt = 1, .since = moment(55), .restores = 1, .dump = api::Dump{}};

  std::optional<api::Attempt> record;
  history::merge(record, ahead);
  history::merge(record, behind);
  EXPECT_EQ(record.value().task, ahead.task);

  api::Job job = scavenger("restored").object;
  job.status.tasks = {*behind.task};
  controller::catchUp(job, {behind, ahead}, true);
  EXPECT_EQ(job.status.tasks, std::vector{*ahead.task});
}

TEST(Recovery, ANodesWordOfAStopOutranksAFreezeOfALaterDate) {
  api::Attempt stopped{.attempt = 1};
  stopped.start = moment(0);
  stopped.task = {.attempt = 1, .phase = Phase::Stopping, .since = moment(0)};
  api::Job job = stateful("restored").object;
  job.status.tasks = {{.attempt = 1, .phase = Phase::Suspended, .since = moment(30)}};
  controller::catchUp(job, {stopped}, true);
  EXPECT_EQ(job.status.tasks, std::vector{*stopped.task});
}

TEST(Recovery, TheRequeuedAndDumpedTasksOfACancelledArrayAreNoSignOfARestore) {
  api::Attempt requeued{.attempt = 1};
  std::tie(requeued.start, requeued.end, requeued.phase, requeued.certainty) =
      std::tuple(moment(0), moment(10), Phase::Pending, api::Certainty::Judged);
  api::Attempt dumped{.attempt = 1};
  dumped.start = moment(0);
  dumped.task = {.attempt = 1, .phase = Phase::Stopping, .dump = api::Dump{}};
  for (const api::Attempt& waiting : {requeued, dumped}) {
    api::Job cancelled = scavenger("array").array("0-3").cancel().object;
    EXPECT_EQ(controller::catchUp(cancelled, {waiting}, false), controller::Lag::None);
    api::Job restored = scavenger("array").array("0-3").object;
    EXPECT_EQ(controller::catchUp(restored, {waiting}, false), controller::Lag::OfRestore);
  }
  api::Job cancelledSinceARestore = scavenger("array").array("0-3").cancel().object;
  EXPECT_EQ(controller::catchUp(cancelledSinceARestore, {dumped}, true), controller::Lag::OfRestore);
}

TEST(Recovery, AnOpenRecordEndsWhenALaterAttemptStartsAlthoughOneBetweenIsMissing) {
  for (const std::vector<int>& order : {std::vector{1, 3}, {3, 1}}) {
    history::Book book("sqlite::memory:");
    for (const int number : order) {
      api::Attempt attempt{.jobUid = "job", .attempt = number, .jobId = JobId{1}};
      attempt.start = moment(number);
      book.write({attempt}, {});
    }
    const std::vector<api::Attempt> open = book.recall(0, {}).attempts;
    ASSERT_EQ(open.size(), 1);
    EXPECT_EQ(open.front().attempt, 3);
  }
}

TEST(Recovery, AnEndThatIsToldAgainClosesTheRecordsOfItsOwnAttemptsAlone) {
  for (const int number : {1, 2}) {
    history::Book book("sqlite::memory:");
    history::JobEnd end{scavenger("array").array("0-1").object};
    end.job.status = {.jobId = JobId{1}, .phase = Phase::Failed, .attempt = 1, .completionTime = moment(10)};
    api::Attempt late{.jobUid = end.job.metadata.uid, .attempt = number, .jobId = JobId{1}, .index = 0};
    late.start = moment(number == 1 ? 0 : 20);
    book.write({end}, {});
    book.write({late}, {});
    book.write({end}, {});
    EXPECT_EQ(book.recall(0, {}).attempts.size(), number - 1);
  }
}

TEST(Recovery, ARunThatIsToldOfAfterItsArrayHasEndedIsClosed) {
  history::Book book("sqlite::memory:");
  history::JobEnd end{scavenger("array").array("0-1").object};
  end.job.status = {.jobId = JobId{1}, .phase = Phase::Cancelled, .attempt = 2, .completionTime = moment(10)};
  api::Attempt late{.jobUid = end.job.metadata.uid, .attempt = 2, .jobId = JobId{1}, .index = 0};
  std::tie(late.start, late.uses) = std::pair(moment(5), std::vector<api::PartUse>{{.node = "n1"}});
  api::Attempt requeued = late;
  std::tie(requeued.attempt, requeued.end, requeued.phase, requeued.certainty) =
      std::tuple(1, moment(5), Phase::Pending, api::Certainty::Judged);
  book.write({requeued, end}, {});
  book.write({late}, {});
  EXPECT_TRUE(book.recall(0, {}).attempts.empty());
}

TEST(Recovery, FairShareCountsARunForTheTimeThatANewOperatorTookToTakeItUp) {
  const api::Job running = Core(moment(0)).submit(normal("running"), kFirst.job);
  api::Account stored{{.name = "default"}, {.members = {{"default", 1000, 1000}}}};
  stored.status.usageTime = moment(0);
  Core successor(moment(10));
  successor.removeAccount("default");
  successor.set(stored);
  successor.advanceTo(moment(30));
  successor.add(running);
  EXPECT_NEAR(successor.accountFigures("default").usage, 30, 0.1);
}

// A job of 6Gi has gone to swap for one that runs, and a new operator has yet to hear from their node.
TEST(Recovery, ASwapStandsWhileANewOperatorHasNotHeardOfIt) {
  Core core(moment(0));
  api::Job frozen = core.submit(stateful("frozen").memory(6), kFirst.job);
  api::TaskRecord& task = frozen.status.tasks.at(0);
  std::tie(task.phase, task.reason, task.parts.at(0).keep) =
      std::tuple(Phase::Suspended, "Preempted", gibi(2));
  api::Job running = Core(moment(0)).submit(high("running").memory(6), JobId{2});
  ASSERT_EQ(running.status.nodes, frozen.status.nodes);

  Core successor(moment(10));
  successor.add(frozen);
  successor.add(running);
  successor.schedule();
  EXPECT_EQ(successor.record(kFirst)->parts.at(0).keep, gibi(2));
}

}  // namespace
}  // namespace giveway::test
