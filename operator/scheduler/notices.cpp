#include "operator/scheduler/notices.hpp"

#include <fmt/format.h>

namespace giveway::scheduler {
namespace {

// Why naming `name` in spec.preempts has no effect, if it has none.
const char* flawIn(const State& state, const Tier& tier, const std::string& name) {
  const auto other = state.tiers.find(name);
  if (other == state.tiers.end() || (!other->second.exists && other->second.runningCpus == 0))
    return "there is no such tier";
  if (other->second.spec.priority >= tier.spec.priority) return "its priority is not lower";
  return other->second.preemptible() ? nullptr : "its onPreemption is Never";
}

}  // namespace

void linkTiers(State& state) {
  for (auto& [name, tier] : state.tiers) {
    tier.preempts.clear();
    for (const std::string& other : std::set(tier.spec.preempts.begin(), tier.spec.preempts.end())) {
      if (flawIn(state, tier, other) == nullptr) tier.preempts.push_back(&state.tiers.at(other));
    }
  }
}

void linkAccounts(State& state) {
  std::vector<Account*> oldestFirst;
  for (auto& [name, account] : state.accounts) {
    if (account.exists) oldestFirst.push_back(&account);
  }
  std::ranges::sort(oldestFirst, {}, &Account::seniority);
  state.accountOfNamespace.clear();
  for (Account* account : oldestFirst) {
    for (const api::Member& member : account->spec.members)
      state.accountOfNamespace.try_emplace(member.space, account);
  }
}

std::string tierNotice(const State& state, const Tier& tier) {
  std::vector<std::string> sentences;
  for (const std::string& other : tier.spec.preempts) {
    if (const char* flaw = flawIn(state, tier, other))
      sentences.push_back(fmt::format("It does not preempt {}: {}.", other, flaw));
  }
  for (const auto& [name, other] : state.tiers) {
    if (tier.spec.isDefault && other.exists && other.spec.isDefault && &other != &tier) {
      sentences.push_back(fmt::format("{} is also the default; jobs get the one of lower priority.", name));
    }
  }
  return fmt::format("{}", fmt::join(sentences, " "));
}

std::string membershipNotice(const State& state, const Account& account) {
  for (const api::Member& member : account.spec.members) {
    const auto holder = state.accountOfNamespace.find(member.space);
    if (holder != state.accountOfNamespace.end() && holder->second != &account) {
      return fmt::format("The namespace {} stays with the account {}, which also lists it.", member.space,
                         holder->second->name);
    }
  }
  return "";
}

std::string floorsNotice(const State& state) {
  std::int64_t floors = 0;
  std::int64_t cpus = 0;
  for (const auto& [name, account] : state.accounts)
    floors += account.exists && account.spec.floor ? account.spec.floor->cpus : 0;
  for (const Node& node : state.nodes) cpus += node.exists ? node.capacity.cpus : 0;
  if (floors <= cpus) return "";
  return fmt::format(
      "The accounts' floors add up to {}, but the cluster has {}, so they cannot all be met at once.",
      countOf(floors, "CPU"), cpus);
}

api::ReservationStatus reservationStatus(const State& state, const std::string& name) {
  const api::ReservationSpec& spec = state.reservations.at(name);
  api::ReservationStatus status;
  std::int64_t cpus = 0;
  for (const auto& [nodeName, index] : state.nodeNames) {
    for (const Room& room : state.nodes[index].rooms) {
      if (room.reservation != name) continue;
      status.nodes.push_back(nodeName);
      cpus += room.amount.cpus;
    }
  }
  const auto missing = std::ranges::find_if(
      spec.nodes, [&](const std::string& node) { return !std::ranges::binary_search(status.nodes, node); });
  const auto unknown = std::ranges::find_if(spec.accounts, [&](const std::string& account) {
    return !state.accounts.contains(account) || !state.accounts.at(account).exists;
  });
  if (spec.end.value_or(kNever) <= state.now()) {
    status.message = "It has ended.";
  } else if (missing != spec.nodes.end()) {
    status.message = fmt::format("There is no ComputeNode named {}.", *missing);
  } else if (unknown != spec.accounts.end()) {
    status.message = fmt::format("There is no Account named {}.", *unknown);
  } else if (spec.headroom && cpus < spec.headroom->cpus) {
    status.message = fmt::format("Only {} of its {} can be kept.", cpus, countOf(spec.headroom->cpus, "CPU"));
  }
  return status;
}

}  // namespace giveway::scheduler
