// Keeps a node that fails its launches from eating the queue. A missing folder may be the job's mistake or
// the node's lost mount, so after a few such failures the task shows elsewhere which it was. Meanwhile only
// the users who failed there keep off the node: one person's typo must not drain it for all.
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

  bool blames(const std::string& node, const FailedLaunch& failure);  // the node, and not the task
  void launched(const std::string& node);
  void acquit(const std::string& node);

  std::string reasonFor(const std::string& node) const;               // empty unless it rests
  bool drains(const std::string& node) const;                         // it rests from everyone's work
  std::map<std::string, std::set<std::string>> avoidedNodes() const;  // by namespace
  std::set<std::string> takeChanges();
  Time nextRelease() const;  // on the steady clock

 private:
  struct Suspect {
    std::set<Task> failed;         // since a launch last succeeded there
    std::set<Task> spared;         // those of them that try again
    std::set<std::string> spaces;  // that keep off it during this rest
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
