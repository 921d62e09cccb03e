// Which members ask for more, all at once, than their own limit allows. Only those need lines of their own,
// so a userLimit for thousands of users costs as much as the few who can reach it.
#pragma once

#include <map>
#include <set>

#include "operator/scheduler/model/holder.hpp"

namespace giveway::scheduler {

class Demands {
 public:
  // Once true, it stays so for as long as the member has jobs.
  bool mayReachLimit(const Holder& member) const;

  // Returns the member's jobs if this one has made that true.
  std::set<JobId> note(const Job& job);
  void forget(JobId id);

 private:
  struct OfMember {
    std::set<JobId> jobs;
    Amounts total;
    bool mayReachLimit = false;
  };

  std::map<const Holder*, OfMember> members_;
  std::map<JobId, std::pair<const Holder*, Amounts>> jobs_;
};

}  // namespace giveway::scheduler
