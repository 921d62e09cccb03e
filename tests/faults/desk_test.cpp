// The parts of the desk that need no cluster.
#include <gmock/gmock.h>

#include <regex>

#include "operator/people/directory.hpp"
#include "operator/people/turns.hpp"

namespace giveway::controller {
namespace {

TEST(NamespaceFor, IsALabelThatNoOtherLoginGets) {
  const std::vector<std::string> logins{"ada",
                                        "Ada",
                                        "ADA",
                                        "j.smith",
                                        "j-smith",
                                        "j_smith",
                                        "j--smith",
                                        "j-smith-",
                                        "-",
                                        "_",
                                        "007",
                                        "jörg",
                                        "jürg",
                                        "AD\\ada",
                                        "ada@example.org",
                                        "host$",
                                        std::string(30, 'a'),
                                        std::string(31, 'a'),
                                        std::string(256, 'a'),
                                        namespaceFor("j.smith").substr(api::kUserNamespacePrefix.size())};
  std::set<std::string> names;
  for (const std::string& login : logins) {
    const std::string name = namespaceFor(login);
    EXPECT_TRUE(std::regex_match(name, std::regex("giveway-user-[-a-z0-9]{0,49}[a-z0-9]"))) << name;
    EXPECT_TRUE(names.insert(name).second) << login;
  }
  EXPECT_EQ(namespaceFor("ada"), "giveway-user-ada");
  EXPECT_EQ(namespaceFor("j.smith").substr(0, 22), "giveway-user-j-smith--");
}

class UsersTurns : public testing::Test, public Clock {
 protected:
  Time wall() const override { return now; }
  Time steady() const override { return now; }

  bool ask(const std::string& user, int cost, bool writes = false) {
    return turns.add(user, {[=, this] {
                              served.push_back(user);
                              turns.charge(user, Duration{cost});
                            },
                            writes});
  }
  Time serveAllThatIsDue() {
    for (;;) {
      if (const Time next = turns.work(); next > now) return next;
    }
  }

  Time now{std::chrono::hours{1}};
  Turns turns{*this};
  std::vector<std::string> served;
};

TEST_F(UsersTurns, AUserWhoIsAlonePaysAQuarter) {
  for (int call = 0; call < 100; ++call) ask("flood", 1000);
  EXPECT_EQ(serveAllThatIsDue(), now + Duration{250});
  EXPECT_EQ(served.size(), 17);
}

TEST_F(UsersTurns, AFloodWaitsOnceItsCreditIsSpentAndOthersDoNot) {
  ask("ben", 1);
  serveAllThatIsDue();
  served.clear();
  for (int call = 0; call < 100; ++call) ask("flood", 1000);
  EXPECT_EQ(serveAllThatIsDue(), now + Duration{1000});
  EXPECT_EQ(served.size(), 5);
  ask("ada", 1000);
  serveAllThatIsDue();
  EXPECT_EQ(served.back(), "ada");
  now += std::chrono::seconds{3};
  serveAllThatIsDue();
  EXPECT_EQ(served.size(), 9);
}

TEST_F(UsersTurns, ALateComerOvertakesALongLine) {
  for (int call = 0; call < 100; ++call) ask("flood", 1);
  turns.work();
  ask("ada", 1);
  turns.work();
  EXPECT_THAT(served, testing::ElementsAre("flood", "ada"));
}

TEST_F(UsersTurns, OneUsersWritesLeavePlacesForOthers) {
  for (int call = 0; call < 10; ++call) ask("flood", 1, true);
  EXPECT_EQ(serveAllThatIsDue(), kNever);
  ask("ada", 1, true);
  serveAllThatIsDue();
  turns.written("flood");
  serveAllThatIsDue();
  EXPECT_THAT(served, testing::ElementsAre("flood", "flood", "ada", "flood"));
}

TEST_F(UsersTurns, AFullLineRefusesOnlyItsOwnUser) {
  int taken = 0;
  while (ask("flood", 1)) ++taken;
  EXPECT_EQ(taken, 4096);
  EXPECT_TRUE(ask("ada", 1));
}

}  // namespace
}  // namespace giveway::controller
