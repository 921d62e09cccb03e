#include "operator/nodes/quarantine.hpp"

#include <utility>

#include <fmt/format.h>

namespace giveway::controller {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kSuspiciousFailures = 3;
constexpr std::ptrdiff_t kMostDrainedByOneUser = 4;  // a prolog may fail for one user on every node
constexpr Duration kMemory = 1min;                   // failures further apart are taken for separate mistakes
constexpr Duration kFirstRest = 30s;
constexpr Duration kLongestRest = 1h;

}  // namespace

bool Quarantine::blames(const std::string& node, const FailedLaunch& failure) {
  const auto elsewhere = std::ranges::find_if(suspects_, [&](const auto& other) {
    return other.first != node && !other.second.provenCause && other.second.spared.contains(failure.task);
  });
  if (!failure.provenCause && elsewhere != suspects_.end()) {
    acquit(std::string(elsewhere->first));
    return false;
  }
  const Time now = clock_.steady();
  Suspect& suspect = suspects_[node];
  if (now > std::max(suspect.lastFailure, suspect.restsUntil) + kMemory) suspect.failed.clear();
  suspect.failed.insert(failure.task);
  suspect.lastFailure = now;
  const auto isDrainedByUser = [&](const auto& other) {
    return drains(other.first) && other.second.spaces == std::set{failure.space};
  };
  const bool mayDrain =
      failure.space.empty() || std::ranges::count_if(suspects_, isDrainedByUser) < kMostDrainedByOneUser;
  if (!suspect.resting || !suspect.provenCause)
    suspect.provenCause = mayDrain ? failure.provenCause : std::nullopt;
  const bool isSuspicious = suspect.failed.size() >= kSuspiciousFailures && failure.canGoElsewhere;
  if (!failure.provenCause && !isSuspicious) return false;

  suspect.spared.insert(failure.task);
  suspect.spaces.insert(failure.space);
  changed_.insert(node);
  if (std::exchange(suspect.resting, true)) return true;
  suspect.rest = std::clamp(suspect.rest * 2, kFirstRest, kLongestRest);
  suspect.restsUntil = now + suspect.rest;
  return true;
}

void Quarantine::launched(const std::string& node) {
  if (reasonFor(node).empty()) acquit(node);
}

void Quarantine::acquit(const std::string& node) {
  const auto suspect = suspects_.extract(node);
  if (suspect && suspect.mapped().resting) changed_.insert(node);
}

std::string Quarantine::reasonFor(const std::string& node) const {
  const auto found = suspects_.find(node);
  if (found == suspects_.end() || !found->second.resting) return "";
  const std::string rest = formatDuration(found->second.rest);
  if (const auto& cause = found->second.provenCause)
    return fmt::format("It gets no new work for {}, because {}.", rest, *cause);
  // The launch error is left out: it may name a job's paths, and anyone who can read nodes would see them.
  return fmt::format("Several launches in a row have failed on it, so their users' jobs avoid it for {}.",
                     rest);
}

bool Quarantine::drains(const std::string& node) const {
  const auto found = suspects_.find(node);
  return found != suspects_.end() && found->second.resting && found->second.provenCause;
}

std::map<std::string, std::set<std::string>> Quarantine::avoidedNodes() const {
  std::map<std::string, std::set<std::string>> nodes;
  for (const auto& [node, suspect] : suspects_) {
    for (const std::string& space : suspect.spaces) nodes[space].insert(node);
  }
  return nodes;
}

std::set<std::string> Quarantine::takeChanges() {
  for (auto& [node, suspect] : suspects_) {
    if (!suspect.resting || suspect.restsUntil > clock_.steady()) continue;
    suspect.resting = false;
    suspect.spaces.clear();
    changed_.insert(node);
  }
  return std::exchange(changed_, {});
}

Time Quarantine::nextRelease() const {
  Time next = kNever;
  for (const auto& [node, suspect] : suspects_) {
    if (suspect.resting) next = std::min(next, suspect.restsUntil);
  }
  return next;
}

}  // namespace giveway::controller
