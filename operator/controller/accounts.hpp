// Accounts and their usage. Agents report totals that only grow. An Account's status stores its sum together
// with how much of each node's total is in it, so that no crash loses usage or counts it twice.
#pragma once

#include <map>
#include <set>
#include <string>

#include "operator/controller/context.hpp"

namespace giveway::controller {

class Accounts {
 public:
  explicit Accounts(Context& context) : context_(context) {}

  void changed(const api::Account& account);
  void removed(const std::string& uid);
  bool catchUp(const api::Account& inHistory);  // whether that had counted more

  void reported(const std::string& nodeUid, const std::map<std::string, api::Usage>& usage);
  void nodeFellSilent(const std::string& nodeUid);
  void keepWatermarksOf(const std::set<std::string>& nodeUids);

  bool isCharging() const;
  void correctCore();
  void review();  // emits events for new warnings, and schedules writes of the statuses
  std::vector<AccountGauges> gauges() const;
  std::vector<api::Account> objects() const;  // by name
  const api::Account* named(const std::string& name) const;
  bool hasCoordinator(const std::string& account,
                      const std::string& user) const;  // or one of its parents has

 private:
  struct Running {
    api::Spent perSecond;
    Time since;  // when it was reported, on the steady clock
  };
  struct Entry {
    api::Account object;  // its status is the ledger, and runs ahead of the stored one
    std::map<std::string, Running> running;
    std::map<std::string, api::Spent> told;  // the nodes' totals, as this operator has heard them
    bool charged = false;                    // since the status was last composed
    Time nextWrite{};
  };

  static void count(Entry& entry, const std::string& nodeUid, const api::Spent& total);
  Draft compose(Entry& entry);
  bool isWithin(const std::string& account, const std::string& other) const;  // it is that one, or below it
  void correct(Entry& entry);
  std::vector<std::pair<Entry*, Entry*>> childrenFirst();  // each with its parent, if it has one
  void announce(Entry& entry, const scheduler::AccountFigures& figures);

  Context& context_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> uids_;  // by name
  bool mayHaveNewChildren_ = false;
};

}  // namespace giveway::controller
