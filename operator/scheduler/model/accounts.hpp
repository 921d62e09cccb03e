// The Accounts: their members, what they hold, and what they have used.
#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "operator/scheduler/model/holder.hpp"
#include "operator/scheduler/model/job.hpp"

namespace giveway::scheduler {

struct Account : Holder {
  std::string uid;
  api::AccountSpec spec;
  std::pair<Time, std::string> seniority;
  std::vector<const Account*> children;
  std::map<std::string, Holder> members;  // by namespace; the one with no name has the usage of nobody known
  std::optional<Quota> memberLimit;
  std::vector<NodeIndex> ownNodes;  // where something is set aside for it
  std::pair<Time, Time> uncharged;  // from its stored usage until that was read

  // With its children's, as its budget counts.
  api::Spent spent;  // by `settledAt`
  api::Spent spending;
  Time settledAt{};
  api::Spent beforePeriod;
  std::optional<Time> periodStart;
  bool lacksCpuTime = false;
  bool lacksGpuTime = false;

  const Account* above() const {
    return parent->kind == Kind::Account ? static_cast<const Account*>(parent) : nullptr;
  }
  bool isAmong(const std::vector<std::string>& names) const;  // or one of its parents is
  api::Spent spentAt(Time now) const { return spent + spending * seconds(now - settledAt); }
  api::Spent leftAt(Time now) const;  // of its budget
  bool lacksBudgetFor(const Job& job) const {
    return lacksCpuTime || (lacksGpuTime && job.spec.resources.gpus > 0);
  }
};

// A second of holding these.
inline api::Spent costOf(const Tier& tier, std::int64_t cpus, std::int64_t gpus) {
  return api::Spent{static_cast<double>(cpus), static_cast<double>(gpus)} * tier.spec.usageFactor;
}

// A holder's place among its siblings: its usage for each share. In tiers that cost nothing that is what it
// holds there now, and of two equals the one that was served longer ago is first.
using Turn = std::pair<double, Time>;
using TreePath = std::vector<Turn>;  // from the root down to the last holder that has used anything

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
  explicit Accounts(Duration halfLife);
  Accounts(const Accounts&) = delete;
  Accounts& operator=(const Accounts&) = delete;

  const std::map<std::string, Account>& all() const { return accounts_; }
  const std::map<std::string, User>& users() const;    // by namespace
  const User& userOf(const std::string& space) const;  // an empty one for a stranger
  // As if `person` were on record for the namespace. It points into its argument.
  User userOf(const std::string& space, const api::Person* person) const;
  const Account* accountFor(const Job& job) const;  // if its user is a member there
  const Holder& root() const { return root_; }
  const Account* parentOf(
      const Account& account) const;  // by the specs; none if it is missing, or in a circle
  std::vector<std::string> withDescendants(const std::vector<std::string>& names) const;

  // Fair share (usage.cpp).
  double usageOf(const Holder& holder) const;  // weighted CPU seconds, fading by the half-life

  double countedUsage(const Holder& holder) const;
  Turn turnOf(const Holder& holder, bool isFree) const;
  TreePath pathOf(const Holder& holder, bool isFree) const;
  // Among its siblings: 1 with no usage, 0.5 when usage matches shares, and towards 0 beyond.
  double fairShare(const Account& account, double moreCpuSeconds = 0) const;
  void advanceTo(Time now);
  void enter(const Task& task) { count(task, 1); }  // one that has processes
  void leave(const Task& task) { count(task, -1); }
  void chargeGap(const Task& restored);  // for the time in which no operator counted
  void noteRound() { hasHadRound_ = true; }

  // Budgets (budgets.cpp).
  Time nextExhaustion() const;  // or renewal
  void correctUsage(const std::string& name, const api::Spent& spent);
  bool exhaustBudgets();  // whether any has newly run out
  bool renewBudgets();    // whether any period has newly begun

  const Account& named(const std::string& name);  // one that does not exist is made, as gone
  const Holder& memberOf(const Account& account, const std::string& space);
  bool set(const api::Account& object);  // whether anything changed
  void remove(const std::string& name);
  void setPerson(const std::string& space, const std::optional<api::Person>& person);
  void setOwnNodes(const std::map<std::string, std::vector<NodeIndex>>& nodesByAccount);

  // Changes to the tree take effect here, so that listing many accounts is not quadratic. If parents have
  // changed, no task may be counted meanwhile.
  bool hasNewParents() const;
  void link();

 private:
  using Entries = std::multimap<std::string, std::pair<const Account*, const api::Member*>>;
  struct Roster {
    Entries namespaces;
    Entries logins;
    Entries groups;
  };

  const Roster& roster() const;
  void count(const Task& task, int sign);
  void addUsage(const Holder& member, double cpuSeconds);
  void loadUsage(Account& account, const api::AccountStatus& status);
  void sumUpUsage();
  void setBudget(Account& account, const api::Account& object, bool isNew);
  void settle(Account& account) const;
  // It owns every holder, so it alone may change what it handed out as const.
  static Holder& edit(const Holder& holder) { return const_cast<Holder&>(holder); }

  double meanLife_;  // of usage, in seconds, like the next
  double lookAhead_;
  Time now_{};
  Time epoch_{};
  double faded_ = 1;  // what is left now of a second that was used at the epoch
  Holder root_;
  std::vector<Account*> budgeted_;
  bool isLinked_ = true;
  bool hasHadRound_ = false;
  std::map<std::string, Account> accounts_;
  std::map<std::string, api::Person> people_;  // by namespace
  // Worked out when they are asked for, so that listing many accounts is not quadratic.
  mutable std::optional<Roster> roster_;
  mutable std::optional<std::map<std::string, User>> users_;
};

}  // namespace giveway::scheduler
