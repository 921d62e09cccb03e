// Keeps a broken node from failing one queued job after another. A missing folder may be the job's mistake or
// the node's lost mount, so after a few failed launches a task is retried on another node to find out which.
// Meanwhile the node "rests": only the users whose jobs failed there avoid it, since one person's typo must
// not drain it for all. If the agent says that the fault is the node's, everyone avoids it.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "operator/ports.hpp"

namespace giveway::controller {

class Quarantine {
 public:
  using Task = std::pair<std::string, int>;  // the job's UID, and the ordinal
  struct FailedLaunch {
    Task task;
    std::string space;
    bool canGoElsewhere = false;
    std::optional<std::string> provenCause;  // if the agent took the blame
  };

  explicit Quarantine(const Clock& clock) : clock_(clock) {}

  bool blames(const std::string& node, const FailedLaunch& failure);  // true if the node is at fault
  void launched(const std::string& node);
  void acquit(const std::string& node);

  std::string reasonFor(const std::string& node) const;               // empty unless it rests
  bool drains(const std::string& node) const;                         // all jobs avoid it
  std::map<std::string, std::set<std::string>> avoidedNodes() const;  // by namespace
  std::set<std::string> takeChanges();
  Time nextRelease() const;  // on the steady clock

 private:
  struct Suspect {
    std::set<Task> failed;         // since a launch last succeeded there
    std::set<Task> spared;         // those of them that were blamed on the node
    std::set<std::string> spaces;  // the namespaces that avoid it during this rest
    Time lastFailure{};
    Duration rest{};
    Time restsUntil{};
    bool resting = false;
    std::optional<std::string> provenCause;
  };

  const Clock& clock_;
  std::map<std::string, Suspect> suspects_;
  std::set<std::string> changed_;
};

}  // namespace giveway::controller
