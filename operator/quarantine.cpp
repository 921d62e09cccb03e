#include "operator/quarantine.hpp"

#include <utility>

#include <fmt/format.h>

namespace giveway::controller {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kSuspiciousFailures = 3;
constexpr Duration kMemory = 1min;  // failures further apart are taken for separate mistakes
constexpr Duration kFirstRest = 30s;
constexpr Duration kLongestRest = 1h;

}  // namespace

bool Quarantine::judge(const std::string& node, const api::RunKey& run, const api::Outcome& outcome) {
  if (outcome.ending != api::Ending::LaunchFailed) {
    if (outcome.exitCode && reasonFor(node).empty()) acquit(node);
    return false;
  }
  const Task task{run.jobUid, run.ordinal};
  const auto elsewhere = std::ranges::find_if(suspects_, [&](const auto& other) {
    return other.first != node && !other.second.proven && other.second.spared.contains(task);
  });
  if (!outcome.nodeAtFault && elsewhere != suspects_.end()) {
    acquit(std::string(elsewhere->first));
    return false;
  }
  const Time now = clock_.steady();
  Suspect& suspect = suspects_[node];
  if (now > std::max(suspect.lastFailure, suspect.restsUntil) + kMemory) suspect.failed.clear();
  suspect.failed.insert(task);
  suspect.lastFailure = now;
  suspect.proven = outcome.nodeAtFault;
  const bool hasStandIn = usable_.size() > usable_.count(node);
  if (!outcome.nodeAtFault && (suspect.failed.size() < kSuspiciousFailures || !hasStandIn)) return false;

  suspect.spared.insert(task);
  if (!suspect.reason.empty()) return true;
  suspect.rest = std::clamp(suspect.rest * 2, kFirstRest, kLongestRest);
  suspect.restsUntil = now + suspect.rest;
  // A job's paths are not for all who can read nodes.
  suspect.reason = fmt::format("It gets no new work for {}, because {}.", formatDuration(suspect.rest),
                               outcome.nodeAtFault ? "a launch failed: " + outcome.message
                                                   : "several launches in a row have failed on it");
  usable_.erase(node);
  changed_.insert(node);
  return true;
}

void Quarantine::acquit(const std::string& node) {
  const auto suspect = suspects_.extract(node);
  if (suspect && !suspect.mapped().reason.empty()) changed_.insert(node);
}

void Quarantine::setUsable(const std::string& node, bool usable) {
  if (usable) {
    usable_.insert(node);
  } else {
    usable_.erase(node);
  }
}

void Quarantine::forget(const std::string& node) {
  suspects_.erase(node);
  usable_.erase(node);
}

std::string Quarantine::reasonFor(const std::string& node) const {
  const auto suspect = suspects_.find(node);
  return suspect != suspects_.end() ? suspect->second.reason : "";
}

std::set<std::string> Quarantine::takeChanges() {
  for (auto& [node, suspect] : suspects_) {
    if (suspect.reason.empty() || suspect.restsUntil > clock_.steady()) continue;
    suspect.reason.clear();
    changed_.insert(node);
  }
  return std::exchange(changed_, {});
}

Time Quarantine::nextRelease() const {
  Time next = kNever;
  for (const auto& [node, suspect] : suspects_) {
    if (!suspect.reason.empty()) next = std::min(next, suspect.restsUntil);
  }
  return next;
}

}  // namespace giveway::controller
