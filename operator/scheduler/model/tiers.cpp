#include "operator/scheduler/model/tiers.hpp"

#include <set>

namespace giveway::scheduler {

const Tier* Tiers::find(const std::string& name) const {
  const auto found = tiers_.find(name);
  return found == tiers_.end() ? nullptr : &found->second;
}

const Tier* Tiers::byDefault() const {
  const Tier* lowest = nullptr;
  for (const auto& [name, tier] : tiers_) {
    if (!tier.exists || !tier.spec.isDefault) continue;
    if (lowest == nullptr || tier.spec.priority < lowest->spec.priority) lowest = &tier;
  }
  return lowest;
}

std::vector<int> Tiers::priorities() const {
  std::set<int, std::greater<>> distinct;
  for (const auto& [name, tier] : tiers_) distinct.insert(tier.spec.priority);
  return {distinct.begin(), distinct.end()};
}

Tiers::Flaw Tiers::flawInPreempting(const Tier& tier, const std::string& name) const {
  const Tier* other = find(name);
  if (other == nullptr || (!other->exists && other->runningCpus == 0)) return Flaw::NoSuchTier;
  if (other->spec.priority >= tier.spec.priority) return Flaw::NotLower;
  return other->preemptible() ? Flaw::None : Flaw::NeverPreempted;
}

const Tier& Tiers::named(const std::string& name) {
  // Where the rules are unknown, a node that has frozen a job at its limit is not overruled.
  const api::TierSpec unknown{.onTimeLimit = api::OnTimeLimit::Suspend};
  return tiers_.try_emplace(name, Tier{name, unknown}).first->second;
}

void Tiers::set(const Tier& tier, const api::TierSpec& spec) {
  Tier& own = tiers_.at(tier.name);
  own.spec = spec;
  own.exists = true;
}

void Tiers::remove(const Tier& tier) { tiers_.at(tier.name).exists = false; }

void Tiers::count(const Tier& tier, std::int64_t runningCpus) {
  Tier& own = tiers_.at(tier.name);
  own.runningCpus += runningCpus;
}

void Tiers::link() {
  for (auto& [name, tier] : tiers_) {
    tier.victims.clear();
    for (const std::string& other : std::set(tier.spec.preempts.begin(), tier.spec.preempts.end())) {
      if (flawInPreempting(tier, other) == Flaw::None) tier.victims.push_back(find(other));
    }
  }
}

}  // namespace giveway::scheduler
