#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

std::string Task::name() const {
  if (!job->spec.array) return job->name();
  return job->name() + "[" + std::to_string(job->indices[static_cast<std::size_t>(record.ordinal)]) + "]";
}

Task* State::find(TaskKey key) {
  const auto job = jobs.find(key.job);
  if (job == jobs.end()) return nullptr;
  const auto task = job->second.tasks.find(key.ordinal);
  return task == job->second.tasks.end() ? nullptr : &task->second;
}

Tier& State::tierNamed(const std::string& name) {
  // Where the rules are unknown, a node that has frozen a job at its limit is not overruled.
  const api::TierSpec unknown{.onTimeLimit = api::OnTimeLimit::Suspend};
  return tiers.try_emplace(name, Tier{name, unknown}).first->second;
}

Account& State::accountNamed(const std::string& name) {
  Account& account = accounts[name];
  account.name = name;
  return account;
}

NodeIndex State::nodeNamed(const std::string& name) {
  const auto [entry, added] = nodeNames.try_emplace(name, nodes.size());
  if (added) {
    nodes.push_back({.name = name});
    timeline.addLane();
  }
  return entry->second;
}

std::vector<int> State::priorities() const {
  std::set<int, std::greater<>> distinct;
  for (const auto& [name, tier] : tiers) distinct.insert(tier.spec.priority);
  return {distinct.begin(), distinct.end()};
}

std::vector<api::Part> State::partsOf(const std::vector<Share>& shares) const {
  std::vector<api::Part> parts;
  parts.reserve(shares.size());
  for (const Share& share : shares) parts.push_back({nodes[share.node].name, share.amount, share.tasks});
  return parts;
}

std::vector<Share> State::sharesOf(const std::vector<api::Part>& parts) {
  std::vector<Share> shares;
  shares.reserve(parts.size());
  for (const api::Part& part : parts) shares.push_back({nodeNamed(part.node), part.resources, part.tasks});
  return shares;
}

std::int64_t cpusOf(const std::vector<Share>& shares) {
  std::int64_t cpus = 0;
  for (const Share& share : shares) cpus += share.amount.cpus;
  return cpus;
}

}  // namespace giveway::scheduler
