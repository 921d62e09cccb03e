#include "operator/scheduler/admission.hpp"

#include <fmt/format.h>

#include "operator/scheduler/accounts.hpp"
#include "operator/scheduler/dependencies.hpp"
#include "operator/scheduler/lifecycle.hpp"
#include "operator/scheduler/queue.hpp"
#include "operator/scheduler/rooms.hpp"

namespace giveway::scheduler {
namespace {

using Finding = std::optional<Obstacle>;

template <class... Arguments>
Finding because(const char* why, fmt::format_string<Arguments...> sentence, Arguments&&... arguments) {
  return Obstacle{why, fmt::format(sentence, std::forward<Arguments>(arguments)...)};
}

void fill(const State& state, const NodeGroupKey& key, NodeGroup& group) {
  const auto& [selector, pools] = key;
  group.nodes.clear();
  for (const auto& [name, index] : state.nodeNames) {
    const Node& node = state.nodes[index];
    const bool inPool = pools.empty() || std::ranges::find(pools, node.spec.pool) != pools.end();
    if (node.exists && inPool && std::ranges::includes(node.labels, selector)) group.nodes.push_back(index);
  }
}

const NodeGroup& groupFor(State& state, const api::JobSpec& spec) {
  const auto [entry, added] = state.nodeGroups.try_emplace({spec.nodeSelector, spec.pools});
  if (added) fill(state, entry->first, entry->second);
  return entry->second;
}

Tier* tierFor(State& state, const Job& job) {
  if (!job.spec.tier.empty())
    return state.tiers.contains(job.spec.tier) ? &state.tiers[job.spec.tier] : nullptr;
  if (job.status.startTime) return &state.tierNamed(job.status.tier);
  Tier* lowest = nullptr;
  for (auto& [name, tier] : state.tiers) {
    if (tier.exists && tier.spec.isDefault &&
        (lowest == nullptr || tier.spec.priority < lowest->spec.priority))
      lowest = &tier;
  }
  return lowest;
}

// A job whose tasks have processes stays with the tier and the account that they are counted in.
void bind(State& state, Job& job) {
  job.group = &groupFor(state, job.spec);
  if (std::ranges::any_of(job.tasks, [](const auto& entry) { return !entry.second.waiting(); })) return;
  Tier* tier = tierFor(state, job);
  const auto member = state.accountOfNamespace.find(job.metadata.space);
  Account* account = member == state.accountOfNamespace.end() ? nullptr : member->second;
  if (tier != job.tier || account != job.account) {
    for (auto& [ordinal, task] : job.tasks) dequeue(state, task);
  }
  job.tier = tier;
  job.account = account;
  job.status.tier = tier != nullptr ? tier->name : job.spec.tier;
}

Finding checkStanding(const State& state, const Job& job) {
  if (job.tier == nullptr || !job.tier->exists) {
    if (job.status.tier.empty())
      return because(reason::kUnknownTier, "It names no tier, and no JobTier is the default.");
    return because(reason::kUnknownTier, "There is no JobTier named {}.", job.status.tier);
  }
  const auto member = state.accountOfNamespace.find(job.metadata.space);
  if (member == state.accountOfNamespace.end() || member->second != job.account) {
    return because(reason::kNoAccount, "No Account has the namespace {} among its members.",
                   job.metadata.space);
  }
  const auto& tiers = job.account->spec.tiers;
  if (tiers && std::ranges::find(*tiers, job.tier->name) == tiers->end()) {
    return because(reason::kTierNotAllowed, "Account {} may not use the tier {}; it may use: {}.",
                   job.account->name, job.tier->name, fmt::join(*tiers, ", "));
  }
  return std::nullopt;
}

Finding checkLimits(Job& job) {
  const auto limit = limitOf(job);
  if (!limit) {
    return because(reason::kTimeLimitTooLong, "It asks for {}, but the tier {} allows at most {}.",
                   formatDuration(job.spec.timeMin.value_or(job.spec.timeLimit.value_or(Duration{}))),
                   job.tier->name, formatDuration(*job.tier->spec.maxTimeLimit));
  }
  job.limit = *limit;
  if (job.spec.timeMin > job.limit) {
    return because(reason::kInvalidSpec, "spec.timeMin is {}, more than its time limit of {}.",
                   formatDuration(*job.spec.timeMin), formatDuration(job.limit));
  }
  const auto& most = job.account->spec.limit;
  if (most && job.shape.cpus() > most->cpus) {
    return because(reason::kAccountLimit, "It needs {}, but account {} may run at most {} at once.",
                   countOf(job.shape.cpus(), "CPU"), job.account->name, most->cpus);
  }
  return std::nullopt;
}

template <class RoomOn>
bool fits(const State& state, const Job& job, RoomOn roomOn) {
  Tally tally(job.shape.need, job.group->nodes.size());
  for (std::size_t site = 0; site < job.group->nodes.size(); ++site) {
    const Node& node = state.nodes[job.group->nodes[site]];
    tally.set(site, job.shape.slotsIn(roomOn(node), node.capacity));
    if (std::cmp_equal(site + 1, job.shape.need.maxNodes) && tally.enough()) return true;
  }
  return tally.enough();
}

std::string request(const Shape& shape) {
  const std::string each = describe(shape.amount(1, {}));
  if (shape.mostPerNode == 1) return fmt::format("{} with {}", countOf(shape.need.slots, "node"), each);
  const bool anyCount = shape.need.minNodes < shape.need.maxNodes;
  return fmt::format("{} of {}{}", countOf(shape.need.slots, "task"), each,
                     anyCount ? "" : " on " + countOf(shape.need.minNodes, "node"));
}

Finding checkSize(const State& state, const Job& job) {
  const auto asGuest = [&](const Node& node) { return lastingGuestLimit(job, node); };
  if (fits(state, job, [&](const Node& node) { return node.takesWork() ? asGuest(node) : Resources{}; }))
    return std::nullopt;
  if (fits(state, job, asGuest)) {
    const auto out = std::ranges::find_if(job.group->nodes,
                                          [&](NodeIndex node) { return !state.nodes[node].takesWork(); });
    const Node& node = state.nodes[*out];
    return because(reason::kNodesUnavailable, "It needs {}, but too few are in service: {} is {}.",
                   request(job.shape), node.name, node.spec.drain ? "drained" : "not ready");
  }
  if (fits(state, job, [](const Node& node) { return node.capacity; })) {
    return because(reason::kTooLarge,
                   "It needs {}, which only other accounts' nodes have, and a guest of the tier {} may not "
                   "hold that there.",
                   request(job.shape), job.tier->name);
  }
  const bool narrowed = !job.spec.pools.empty() || !job.spec.nodeSelector.empty();
  if (job.group->nodes.empty()) {
    return because(reason::kNodesUnavailable, "{}",
                   narrowed ? "No node matches its pools and nodeSelector." : "The cluster has no nodes.");
  }
  Resources largest;
  for (const NodeIndex index : job.group->nodes) {
    const Resources& capacity = state.nodes[index].capacity;
    largest = largest + capacity - largest.cappedAt(capacity);
  }
  return because(reason::kTooLarge, "It needs {}, but {} {} of at most {}.", request(job.shape),
                 narrowed ? "its pools and nodeSelector leave" : "the cluster has",
                 countOf(std::ssize(job.group->nodes), "node"), describe(largest));
}

// A held job comes last, so that it has a forecast exactly when nothing else is in its way.
Finding findObstacle(State& state, Job& job) {
  Finding dependency = checkDependencies(state, job);
  if (dependency && dependency->reason == reason::kDependencyNeverSatisfied) return dependency;
  if (auto found = checkStanding(state, job)) return found;
  if (auto found = checkLimits(job)) return found;
  if (auto found = checkSize(state, job)) return found;
  if (dependency) return dependency;
  if (job.spec.hold) return because(reason::kHeld, "Held; set spec.hold to false to release it.");
  if (outOfBudget(job)) return Obstacle{reason::kBudgetExhausted, budgetMessage(*job.account)};
  if (job.spec.suspend)
    return because(reason::kSuspendedByUser, "It does not start while spec.suspend is true.");
  return std::nullopt;
}

void requeueTasks(State& state, Job& job) {
  for (auto entry = job.tasks.begin(); entry != job.tasks.end();) {
    Task& task = entry->second;
    const bool keepsPlan = task.plan && !job.obstacle;
    if (!task.waiting() || keepsPlan) {
      ++entry;
      continue;
    }
    dequeue(state, task);
    if (task.record.attempt == 0) {
      job.nextOrdinal = std::min(job.nextOrdinal, entry->first);
      entry = job.tasks.erase(entry);
      continue;
    }
    if (!job.obstacle) enqueue(state, task);
    ++entry;
  }
  feed(state, job);
}

}  // namespace

void admit(State& state, Job& job) {
  if (job.finished()) return;
  if (job.spec.cancel) return cancelJob(state, job);
  bind(state, job);
  Finding obstacle = findObstacle(state, job);
  if (obstacle && obstacle->reason == reason::kDependencyNeverSatisfied) {
    return finishJob(state, job, {api::Phase::Failed, obstacle->reason, obstacle->message});
  }
  if (obstacle != job.obstacle) state.changed.insert(job.id);
  job.obstacle = std::move(obstacle);
  if (job.obstacle && job.obstacle->reason == reason::kHeld) {
    state.held.insert(job.id);
  } else {
    state.held.erase(job.id);
  }
  requeueTasks(state, job);
}

void regroupNodes(State& state) {
  for (auto& [key, group] : state.nodeGroups) fill(state, key, group);
  state.totalCpus = 0;
  for (const Node& node : state.nodes) state.totalCpus += node.capacity.cpus;
}

std::optional<Duration> limitOf(const Job& job) {
  const api::TierSpec& tier = job.tier->spec;
  const Duration wanted =
      job.spec.timeLimit.value_or(std::max(tier.defaultTimeLimit, job.spec.timeMin.value_or(Duration{})));
  if (!tier.maxTimeLimit || wanted <= *tier.maxTimeLimit) return wanted;
  const Duration least = job.spec.timeMin.value_or(job.spec.timeLimit.value_or(Duration{}));
  return least <= *tier.maxTimeLimit ? tier.maxTimeLimit : std::nullopt;
}

api::Owner ownerOf(const Job& job) {
  const Account& account = *job.account;
  const api::Member& member =
      *std::ranges::find(account.spec.members, job.metadata.space, &api::Member::space);
  return {account.name, account.uid, member.uid, member.gid, member.groups, member.home};
}

}  // namespace giveway::scheduler
