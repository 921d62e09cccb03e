// Single tasks of an array, jobs that are brought back, and budgets that are renewed or corrected.
#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

using SingleTasks = ClusterTest;
using Renewals = ClusterTest;

constexpr std::int64_t kDay = 86'400;

double endOf(Cluster& cluster, const std::string& name) {
  return seconds(cluster.status(name).completionTime.value().time_since_epoch());
}

TEST_F(SingleTasks, AHeldOneLetsTheOthersPassAlsoAfterARestart) {
  nodes(1, 1);
  JobBuilder array = normal("a").array("0-2");
  array.object.spec.array->held = "0";
  submit(array);
  at(150);
  restart();
  at(500);
  EXPECT_EQ(status("a").array->succeeded, 2);
  EXPECT_THAT(why("a"), StartsWith("Held: "));
  submit(normal("a").array("0-2"));
  finish();
  EXPECT_EQ(endOf(*this, "a"), 600);
}

TEST_F(SingleTasks, EachFollowsItsCounterpart) {
  nodes(1, 8);
  submit(normal("first").array("1-3", 1));
  submit(normal("second").array("1-3").after("first", api::DependencyCondition::Corresponding));
  at(150);
  restart();
  at(250);
  EXPECT_EQ(start("second"), 100);
  EXPECT_EQ(status("second").array->succeeded, 1);
  finish();
  EXPECT_EQ(endOf(*this, "second"), 400);
}

TEST_F(SingleTasks, CounterpartsThatWaitForEachOtherAreACycle) {
  nodes(1, 8);
  submit(normal("a").array("1-3").after("b", api::DependencyCondition::Corresponding));
  submit(normal("b").array("1-3").after("a", api::DependencyCondition::Corresponding));
  EXPECT_THAT(why("a"), StartsWith("DependencyCycle: "));
}

TEST_F(SingleTasks, OneThatHasEndedRunsOnceMoreForEachRequest) {
  nodes(1, 8);
  JobBuilder array = normal("a").array("0-2");
  submit(array);
  at(200);
  array.object.spec.array->restartRequests = {{"1", 7}};
  submit(array);
  at(250);
  EXPECT_EQ(status("a").array->running, 1);
  restart();
  finish();
  restart();
  finish();
  EXPECT_EQ(endOf(*this, "a"), 300);
  EXPECT_EQ(status("a").array->succeeded, 3);
}

TEST_F(Renewals, ANewMonthThawsWhatTheLastOneFroze) {
  nodes(1, 8);
  account("default", {.budget = api::Budget{.cpuTime = secs(60), .period = api::Period::Month}});
  submit(normal("long").limit(150));
  at(10 * kDay);
  restart();
  finish();
  EXPECT_EQ(endOf(*this, "long"), (31 + 28) * kDay + 30);
}

TEST_F(Renewals, ARefundCountsOnce) {
  nodes(1, 8);
  api::AccountSpec spec{.budget = api::Budget{.cpuTime = secs(60)}};
  account("default", spec);
  submit(normal("long"));
  at(1000);
  spec.corrections = {{.name = "mistake", .refund = secs(30)}};
  account("default", spec);
  at(2000);
  restart();
  at(3000);
  EXPECT_THAT(why("long"), StartsWith("BudgetExhausted: "));
  EXPECT_EQ(status("long").tasks.at(0).ranFor, secs(90));
}

}  // namespace
}  // namespace giveway::test
