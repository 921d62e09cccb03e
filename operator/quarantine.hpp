// Keeps a node that fails its launches from eating the queue. A missing folder may be the job's mistake or
// the node's lost mount, so after a few such failures the node rests, and the task shows elsewhere which it
// was.
#pragma once

#include <map>
#include <set>
#include <string>

#include "operator/ports.hpp"

namespace giveway::controller {

class Quarantine {
 public:
  explicit Quarantine(const Clock& clock) : clock_(clock) {}

  // Takes note of how a part has ended, and returns whether the node is blamed for a failed launch.
  bool judge(const std::string& node, const api::RunKey& run, const api::Outcome& outcome);
  void setUsable(const std::string& node, bool usable);
  void forget(const std::string& node);

  std::string reasonFor(const std::string& node) const;  // empty unless it rests
  std::set<std::string> takeChanges();
  Time nextRelease() const;  // on the steady clock

 private:
  using Task = std::pair<std::string, int>;
  struct Suspect {
    std::set<Task> failed;  // since a launch last succeeded there
    std::set<Task> spared;  // those of them that try again
    Time lastFailure{};
    Duration rest{};
    Time restsUntil{};
    std::string reason;
    bool proven = false;  // its agent took the blame
  };

  void acquit(const std::string& node);

  const Clock& clock_;
  std::map<std::string, Suspect> suspects_;
  std::set<std::string> usable_;
  std::set<std::string> changed_;
};

}  // namespace giveway::controller
