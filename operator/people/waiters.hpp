// Calls whose answers wait for news of a job.
#pragma once

#include <map>
#include <set>

#include "operator/ports.hpp"

namespace giveway::controller {

class Waiters {
 public:
  // Returns whether it has answered, as it must once it is late.
  using Attempt = std::function<bool(bool isLate)>;

  explicit Waiters(const Clock& clock) : clock_(clock) {}

  void add(const std::string& job, Duration patience, Attempt attempt);  // which is first made at once
  Time work(const std::set<std::string>& changedJobs);  // returns when to call it again, on the steady clock

 private:
  using Key = std::pair<std::string, std::int64_t>;  // the job's name, and a serial number

  struct Waiter {
    Attempt attempt;
    Time deadline;
  };

  void retry(const Key& key, bool isLate);

  const Clock& clock_;
  std::map<Key, Waiter> waiters_;
  std::set<std::pair<Time, Key>> deadlines_;
  std::int64_t serial_ = 0;
};

}  // namespace giveway::controller
