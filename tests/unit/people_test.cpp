// Who is a member of what, and what follows for their jobs.
#include "tests/unit/cluster.hpp"

namespace giveway::test {
namespace {

constexpr const char* kAda = "giveway-user-ada";

class People : public ClusterTest {
 protected:
  People() { nodes(1, 8); }

  void found(const std::string& name, int second, api::AccountSpec spec) {
    simulation.apply(api::Account{{.name = name, .creationTimestamp = moment(second)}, std::move(spec)});
  }
  void record(const std::string& space, api::Person person) {
    simulation.apply(api::UnixUser{{.name = space}, std::move(person)});
  }
};

TEST_F(People, TheOldestAccountIsTheDefaultAndAnotherCanBeNamed) {
  found("a-newer", 20, {.members = {{.user = "ada"}}});
  found("b-older", 10, {.members = {{.group = "physics"}}});
  found("c-other", 5, {.members = {{.group = "biology"}}});
  record(kAda, {"ada", 1001, 100, {"physics", "users"}});
  submit(normal("usual").of(kAda));
  submit(normal("chosen").of(kAda).chargedTo("a-newer"));
  submit(normal("foreign").of(kAda).chargedTo("c-other"));
  EXPECT_EQ(status("usual").owner, (api::Owner{"b-older", "b-older", 1001, 100, {}, "", "ada", "physics"}));
  EXPECT_EQ(status("chosen").owner, (api::Owner{"a-newer", "a-newer", 1001, 100, {}, "", "ada", ""}));
  EXPECT_EQ(
      why("foreign"),
      "NoAccount: The account c-other does not have ada among its members; these do: b-older, a-newer.");
}

TEST_F(People, ANamespaceKeepsTheIdsOfTheOldestAccountThatListsIt) {
  found("a-newer", 20, {.members = {{"both", 2002, 2002}}});
  found("b-older", 10, {.members = {{"both", 1001, 1001}}});
  submit(normal("job").of("both").chargedTo("a-newer"));
  EXPECT_EQ(status("job").owner, (api::Owner{"a-newer", "a-newer", 1001, 1001}));
  EXPECT_EQ(core().namespaceListedWith(1001), "both");
  EXPECT_EQ(core().namespaceListedWith(2002), "");
  EXPECT_THAT(core().accountFigures("a-newer").membershipNotice, HasSubstr("keeps the uid 1001"));
}

TEST_F(People, AChosenNamespaceIsAPersonsOnlyWhileItHasTheirUid) {
  found("lab", 1, {.members = {{"shared", 1001, 1001}}});
  found("physics", 2, {.members = {{.group = "physics"}}});
  record("shared", {"ada", 1001, 1001, {"physics"}});
  EXPECT_THAT(core().userOf("shared").accounts, ElementsAre("lab", "physics"));
  found("lab", 1, {.members = {{"shared", 2002, 2002}}});
  EXPECT_THAT(core().userOf("shared").accounts, ElementsAre("lab"));
  found("lab", 1, {});
  EXPECT_THAT(core().userOf("shared").accounts, ElementsAre());
}

TEST_F(People, WhoeverLeavesTheGroupFinishesWhatRunsAndStartsNoMore) {
  found("physics", 1, {.members = {{.group = "physics"}}});
  record(kAda, {"ada", 1001, 1001, {"physics"}});
  submit(normal("tasks").of(kAda).cpus(8).array("0-1"));
  at(10);
  record(kAda, {"ada", 1001, 1001, {}});
  at(50);
  restart();
  at(500);
  EXPECT_EQ(status("tasks").array.value_or(api::ArrayStatus{}).succeeded, 1);
  EXPECT_EQ(why("tasks"),
            "NoAccount: No Account has ada among its members; ask the cluster's administrator.");
  record(kAda, {"ada", 1001, 1001, {"physics"}});
  finish();
  EXPECT_EQ(status("tasks").phase, api::Phase::Succeeded);
}

TEST_F(People, SomeoneWhoHasGoneIsInNoAccount) {
  found("physics", 1, {.members = {{.user = "ada"}}});
  record(kAda, {.login = "ada", .uid = 1001, .gone = true});
  submit(normal("job").of(kAda));
  EXPECT_THAT(why("job"), StartsWith("NoAccount"));
}

TEST_F(People, ARestrictedTierIsForAccountsThatNameIt) {
  tier("high", [](api::TierSpec& spec) { spec.restricted = true; });
  account("trusted", {.tiers = {{"high"}}});
  submit(high("mine"));
  submit(high("theirs").of("trusted"));
  EXPECT_THAT(why("mine"), StartsWith("TierNotAllowed: The tier high is restricted"));
  EXPECT_EQ(start("theirs"), 0);
}

TEST_F(People, ExtensionsCountFromTheFirstLimitThroughARequeueAndARestart) {
  tier("normal", [](api::TierSpec& spec) { spec.maxExtension = secs(50); });
  submit(normal("job").hold());
  EXPECT_EQ(status("job").extendableTo, std::nullopt);
  submit(normal("job"));
  at(10);
  submit(normal("job").limit(150).restartRequest(1));
  at(20);
  restart();
  EXPECT_EQ(status("job").attempt, 2);
  EXPECT_EQ(status("job").extendableTo, secs(150));
  tier("normal", [](api::TierSpec& spec) { spec.maxExtension.reset(); });
  EXPECT_EQ(status("job").extendableTo, std::nullopt);
}

TEST_F(People, MessagesNameAUnixUsersJobByTheLogin) {
  found("physics", 1, {.members = {{.user = "ada"}}});
  record(kAda, {"ada", 1001, 1001});
  submit(stateful("slow").cpus(8));
  at(10);
  submit(high("urgent").of(kAda).cpus(8));
  EXPECT_THAT(why("slow"), HasSubstr("Frozen for ada/urgent;"));
}

TEST(HiddenUsers, AreNamedInNoMessage) {
  Cluster cluster({.hidesUsers = true});
  cluster.nodes(1, 8);
  cluster.account("secret");
  cluster.submit(stateful("slow").cpus(8));
  cluster.at(10);
  cluster.submit(high("urgent").of("secret").cpus(8));
  cluster.submit(normal("next").cpus(8));
  EXPECT_THAT(cluster.why("slow"), HasSubstr("Frozen for job 2;"));
  EXPECT_EQ(cluster.status("slow").preemptedBy, "job 2");
  EXPECT_EQ(cluster.why("next"), "Resources: Waits for job 2 to end on n1.");
}

}  // namespace
}  // namespace giveway::test
