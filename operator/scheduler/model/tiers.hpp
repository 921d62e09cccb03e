// The JobTiers, and whom each really preempts.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "api/cluster.hpp"

namespace giveway::scheduler {

// It is never erased, only marked as gone, because running jobs go on pointing at it.
struct Tier {
  std::string name;
  api::TierSpec spec;
  bool exists = false;
  std::vector<const Tier*> victims;  // those of spec.preempts that are lower and can be preempted
  std::int64_t runningCpus = 0;

  bool preemptible() const { return spec.onPreemption != api::OnPreemption::Never; }
  bool isFree() const { return spec.usageFactor == 0; }
  bool preempts(const Tier& other) const { return std::ranges::find(victims, &other) != victims.end(); }
};

class Tiers {
 public:
  // Why a name in spec.preempts has no effect.
  enum class Flaw { None, NoSuchTier, NotLower, NeverPreempted };

  const std::map<std::string, Tier>& all() const { return tiers_; }
  const Tier* find(const std::string& name) const;
  const Tier* byDefault() const;        // the lowest of those that say isDefault
  std::vector<int> priorities() const;  // highest first
  Flaw flawInPreempting(const Tier& tier, const std::string& name) const;

  const Tier& named(const std::string& name);  // one that does not exist is made, as gone
  void set(const Tier& tier, const api::TierSpec& spec);
  void remove(const Tier& tier);
  void count(const Tier& tier, std::int64_t runningCpus);
  void link();  // a tier that is gone can be preempted until its last job has ended

 private:
  std::map<std::string, Tier> tiers_;
};

}  // namespace giveway::scheduler
