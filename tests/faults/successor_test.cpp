// What a new operator makes of a history that differs from etcd.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "api/json.hpp"
#include "tests/faults/staged_operator.hpp"

namespace giveway::test {
namespace {

struct QuietAgent : controller::Link {
  void send(const api::Message& message) override {
    const auto* assignment = std::get_if<api::Assignment>(&message);
    if (assignment != nullptr)
      launches +=
          std::ranges::count_if(assignment->runs, [](const auto& run) { return run.spec.has_value(); });
  }
  void close() override {}

  std::int64_t launches = 0;
};

struct Successor : testing::Test, StagedOperator {
  Successor() {
    run();
    for (const auto& [name, spec] : standardTiers())
      controller.observe(api::Tier{{.name = name, .uid = name}, spec});
    for (const char* name : {"n1", "n2"})
      controller.observe(api::Node{
          {.name = name, .uid = name}, {}, {.ready = true, .capacity = kSize, .keyFingerprint = "key"}});
  }

  void list() {
    controller.observe(account);
    controller.allListed();
    run();
  }

  void connect(const std::string& node, const api::Report& report = {}) {
    const net::CertificateFacts peer{{node, node}};
    controller.heard(agents[node], peer, api::Hello{.capacity = kSize, .protocol = api::kProtocol});
    controller.heard(agents[node], peer, report);
    run();
  }

  void takeOver(const api::Report& ofFirst = {}) {
    list();
    connect("n1", ofFirst);
    connect("n2");
  }

  std::string installation() const {
    const auto made = std::ranges::find(requests, "giveway-state", [](const controller::Request& request) {
      return request.body.empty() ? "" : request.object.name;
    });
    return api::parseJson(made->body).at("data").at("installation");
  }

  // A command of two nodes whose first has handed in its success, and dropped it.
  api::Job halfTold() {
    api::Job job = normal("wide").nodes(2).object;
    job.spec.script.clear();
    job.spec.command = {"true"};
    job.metadata.uid = "wide";
    job.status.jobId = JobId{1};
    api::Attempt attempt{.jobUid = "wide", .attempt = 1, .jobId = JobId{1}};
    std::tie(attempt.nodes, attempt.nodeCount, attempt.start, attempt.end, attempt.phase, attempt.certainty) =
        std::tuple("n[1-2]", 2, moment(900), moment(910), api::Phase::Succeeded, api::Certainty::Guessed);
    attempt.uses = {{.node = "n1"}};
    book.write({attempt}, {});
    return job;
  }

  inline static const Resources kSize{1, 8 * kGibibyte};
  api::Account account{{.name = "default", .uid = "account"}, {.members = {{"default", 1000, 1000}}}};
  std::map<std::string, QuietAgent> agents;
};

TEST_F(Successor, DoesNotChargeAgainForANodeThatWasDeletedSinceTheCopy) {
  std::tie(account.status.usedCpuSeconds, account.status.usageTime) = std::pair(100, moment(10));
  api::Account later = account;
  later.status.usageTime = moment(20);
  book.write({later}, {});
  account.status.watermarks = {{"gone", 100}};
  takeOver({.usage = {{"account", {7}}}});
  run(std::chrono::seconds{5});
  EXPECT_EQ(book.recall(0, {}).accounts.at(0).status.usedCpuSeconds, 107);
}

// Or the history would keep the older figure, and the next operator take it for the sign of a restore.
TEST_F(Successor, DatesUsageAfterWhatAnOperatorWithAFastClockStored) {
  account.status.usageTime = now + std::chrono::hours{1};
  takeOver({.usage = {{"account", {7}}}});
  run(std::chrono::seconds{5});
  EXPECT_EQ(book.recall(0, {}).accounts.at(0).status.usedCpuSeconds, 7);
}

TEST_F(Successor, ClosesTheRecordOfADumpedJobThatIsDeletedBeforeItIsTakenUp) {
  api::Job job = scavenger("dumped").object;
  job.metadata.uid = "dumped";
  api::Attempt attempt{.jobUid = "dumped", .attempt = 1, .jobId = JobId{1}};
  attempt.start = moment(900);
  attempt.task = {.attempt = 1, .phase = api::Phase::Running, .parts = {{"n1", kSize}}, .since = moment(900)};
  book.write({attempt}, {});
  controller.observe(job);
  historyIsAway = true;
  list();
  api::ReportedRun stopped{.key = {"dumped", 0, 1}};
  stopped.state = {.phase = api::RunPhase::Ended, .outcome = api::Outcome{api::Ending::Stopped}};
  stopped.installation = installation();
  stopped.record = api::write(attempt);
  connect("n1", {.runs = {stopped}});
  controller.observe(controller::Removed{"dumped"});
  historyIsAway = false;
  connect("n2");
  EXPECT_THAT(book.recall(0, {}).attempts, testing::IsEmpty());
}

TEST_F(Successor, ClosesTheRecordOfAJobThatIsGoneButNotOfOneThatItCannotRead) {
  for (const char* uid : {"gone", "unreadable"}) {
    api::Attempt attempt{.jobUid = uid, .attempt = 1, .jobId = JobId{1}};
    attempt.start = moment(900);
    book.write({attempt}, {});
  }
  controller.observe(controller::Unreadable{"preemptiblejobs", {.name = "odd", .uid = "unreadable"}, "odd"});
  takeOver();
  EXPECT_THAT(book.recall(0, {}).attempts,
              testing::ElementsAre(testing::Field(&api::Attempt::jobUid, "unreadable")));
}

TEST_F(Successor, DoesNotStartAPartAgainWhoseResultTheHistoryHas) {
  api::Job job = halfTold();
  std::tie(job.status.phase, job.status.attempt, job.status.tier, job.status.owner, job.status.startTime) =
      std::tuple(api::Phase::Running, 1, "normal", api::Owner{"default", "account", 1000, 1000}, moment(900));
  job.status.tasks = {{.attempt = 1,
                       .phase = api::Phase::Running,
                       .parts = {{"n1", {1, kGibibyte}}, {"n2", {1, kGibibyte}}},
                       .granted = std::chrono::hours{1},
                       .since = moment(900)}};
  controller.observe(job);
  takeOver();
  EXPECT_EQ(agents.at("n1").launches, 0);
  EXPECT_EQ(agents.at("n2").launches, 1);
}

TEST_F(Successor, ComesOutOfRecoveryWhenTheHistoryOnlyRepeatsAStoredEnd) {
  api::Job job = normal("cancelled").cancel().object;
  job.metadata.uid = "cancelled";
  controller.observe(job);
  historyIsSlowToRead = true;
  list();
  run(std::chrono::seconds{20});
  controller.heard(agents["n1"], net::CertificateFacts{{"n1", "n1"}},
                   api::Hello{.capacity = kSize, .witness = {installation(), 0, 5000}});
  ASSERT_TRUE(controller.leadership().isRecovering());
  finishRead();
  connect("n1");
  connect("n2");
  EXPECT_FALSE(controller.leadership().isRecovering());
}

TEST_F(Successor, StartsEveryPartOfAJobThatItPlacesAnew) {
  controller.observe(halfTold());
  takeOver();
  EXPECT_EQ(agents.at("n1").launches, 1);
  EXPECT_EQ(agents.at("n2").launches, 1);
}

}  // namespace
}  // namespace giveway::test
