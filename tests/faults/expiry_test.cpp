// A job is deleted at the end of its time to live, but not while an operator that died then would forget it.
#include <gtest/gtest.h>

#include "tests/faults/staged_operator.hpp"

namespace giveway::test {
namespace {

// The API server answers at once, except for the status of the job `second`.
struct Expiry : testing::Test, StagedOperator {
  Expiry() {
    slowObject = "second";
    run();
    api::Job first = normal("first").object;
    first.metadata.uid = "first";
    first.spec.ttlAfterFinished = Duration{};
    first.status = {.jobId = JobId{1}, .phase = api::Phase::Succeeded, .completionTime = moment(0)};
    controller.observe(first);
  }

  void observeSecond(const char* version,
                     api::DependencyCondition condition = api::DependencyCondition::Succeeded) {
    api::Job second = normal("second").after("first", condition).object;
    second.metadata.uid = "second";
    second.metadata.resourceVersion = version;
    controller.observe(second);
    controller.allListed();
    run();
  }

  void answerSecond(int refusal) {
    ASSERT_EQ(held.size(), 1U);
    std::exchange(held, {}).front()(refusal);
    run();
  }

  bool hasDeleted() const {
    return std::ranges::count(requests, controller::Verb::Delete, &controller::Request::verb) > 0;
  }
};

TEST_F(Expiry, WaitsForADependentsWriteThatIsUnderWay) {
  observeSecond("1");
  EXPECT_FALSE(hasDeleted());
  answerSecond(0);
  EXPECT_TRUE(hasDeleted());
}

TEST_F(Expiry, WaitsForTheFailureOfADependentToo) {
  observeSecond("1", api::DependencyCondition::Failed);
  EXPECT_FALSE(hasDeleted());
  answerSecond(0);
  EXPECT_TRUE(hasDeleted());
}

TEST_F(Expiry, WaitsForTheHistory) {
  historyIsAway = true;
  observeSecond("1");
  answerSecond(0);
  EXPECT_FALSE(hasDeleted());
  historyIsAway = false;
  run();
  EXPECT_TRUE(hasDeleted());
  EXPECT_EQ(book.answer(api::ListEnded{.id = JobId{1}}).jobs.size(), 1U);
}

TEST_F(Expiry, WaitsThroughAConflict) {
  observeSecond("1");
  answerSecond(controller::kConflict);
  EXPECT_FALSE(hasDeleted());
  observeSecond("3");
  answerSecond(0);
  EXPECT_TRUE(hasDeleted());
}

}  // namespace
}  // namespace giveway::test
