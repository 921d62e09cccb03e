// The Accounts: their members, what they hold, and what they have used.
#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "operator/scheduler/model/job.hpp"

namespace giveway::scheduler {

// An account's limit or floor. It counts only the kinds of resource that it names.
struct Quota {
  Resources amount;
  Resources kinds{.cpus = 1};

  Resources countedOf(Resources resources) const { return std::move(resources.keepOnly(kinds)); }
  Resources excessOf(const Resources& resources) const { return countedOf(resources) - amount; }
  bool covers(const Resources& resources) const { return countedOf(resources).fitsIn(amount); }
};

// In CPU seconds a second.
inline double chargeFor(const Tier& tier, const Resources& held) {
  return static_cast<double>(held.cpus) * tier.spec.usageFactor;
}

// The tasks of one account and tier that hold their CPUs.
struct Holding {
  const Tier* tier = nullptr;
  Resources held;
  Resources leaving;  // of that, what has been told to stop or to freeze
};

// It is never erased, only marked as gone, because running jobs go on pointing at it.
struct Account {
  std::string name;
  std::string uid;
  api::AccountSpec spec;
  std::pair<Time, std::string> seniority;
  bool exists = false;
  std::optional<Quota> limit;
  std::optional<Quota> floor;

  double used = 0;     // CPU seconds, as charged
  double decayed = 0;  // the same, fading by the half-life
  double rate = 0;     // how fast both grow
  bool exhausted = false;
  std::optional<Time> periodStart;
  double usedBeforePeriod = 0;

  std::vector<Holding> holdings;
  TaskSet active;                   // running, frozen or stopping
  std::vector<NodeIndex> ownNodes;  // where something is set aside for it

  Resources held() const;
  double budget() const {  // what `used` may reach
    return spec.budget ? usedBeforePeriod + seconds(spec.budget->cpuTime)
                       : std::numeric_limits<double>::infinity();
  }
};

struct Membership {
  const Account* account = nullptr;
  std::string group;  // if it is only through this group
  bool operator==(const Membership&) const = default;
};

// Whose jobs a namespace holds.
struct User {
  const api::Member* listed = nullptr;  // by the oldest Account that lists the namespace; its ids win
  const api::Person* person = nullptr;
  std::vector<Membership> memberships;  // the oldest Account first

  const Membership* membershipIn(const std::string& account) const;  // the first, for no name
};

class Accounts {
 public:
  explicit Accounts(Duration halfLife) : halfLife_(halfLife) {}

  const std::map<std::string, Account>& all() const { return accounts_; }
  const std::map<std::string, User>& users() const;    // by namespace
  const User& userOf(const std::string& space) const;  // an empty one for a stranger
  // As if `person` were on record for the namespace. It points into its argument.
  User userOf(const std::string& space, const api::Person* person) const;
  const Account* accountFor(const Job& job) const;  // if its user is a member there
  // 1 with no usage, 0.5 when usage matches shares, and towards 0 beyond.
  double fairShare(const Account& account, double moreCpuSeconds = 0) const;
  Time nextExhaustion(Time now) const;  // or renewal

  const Account& named(const std::string& name);   // one that does not exist is made, as gone
  bool set(const api::Account& object, Time now);  // whether anything changed
  void remove(const std::string& name);
  void setPerson(const std::string& space, const std::optional<api::Person>& person);
  void setOwnNodes(const std::map<std::string, std::vector<NodeIndex>>& nodesByAccount);
  void enter(const Task& task) { count(task, 1); }  // one that has processes
  void leave(const Task& task) { count(task, -1); }

  void accrue(Duration elapsed);
  void correctUsage(const std::string& name, double usedCpuSeconds);
  bool exhaustBudgets();        // whether any has newly run out
  bool renewBudgets(Time now);  // whether any period has newly begun

 private:
  using Entries = std::multimap<std::string, std::pair<const Account*, const api::Member*>>;
  struct Roster {
    Entries namespaces;
    Entries logins;
    Entries groups;
  };

  const Roster& roster() const;
  void count(const Task& task, int sign);
  double countedUsage(const Account& account) const;
  void addUp();

  Duration halfLife_;
  std::map<std::string, Account> accounts_;
  std::map<std::string, api::Person> people_;  // by namespace
  // Worked out when they are asked for, so that listing many accounts is not quadratic.
  mutable std::optional<Roster> roster_;
  mutable std::optional<std::map<std::string, User>> users_;
  double totalShares_ = 0;
  double totalUsage_ = 0;
};

}  // namespace giveway::scheduler
