#include "operator/people/waiters.hpp"

namespace giveway::controller {

void Waiters::add(const std::string& job, Duration patience, Attempt attempt) {
  if (attempt(false)) return;
  const Key key{job, ++serial_};
  const Time deadline = clock_.steady() + patience;
  waiters_[key] = {std::move(attempt), deadline};
  deadlines_.emplace(deadline, key);
}

void Waiters::retry(const Key& key, bool isLate) {
  const Waiter& waiter = waiters_.at(key);
  if (!waiter.attempt(isLate) && !isLate) return;
  deadlines_.erase({waiter.deadline, key});
  waiters_.erase(key);
}

Time Waiters::work(const std::set<std::string>& changedJobs) {
  for (const std::string& job : changedJobs) {
    std::vector<Key> keys;
    for (auto each = waiters_.lower_bound({job, 0}); each != waiters_.end() && each->first.first == job;
         ++each)
      keys.push_back(each->first);
    for (const Key& key : keys) retry(key, false);
  }
  while (!deadlines_.empty() && deadlines_.begin()->first <= clock_.steady())
    retry(Key(deadlines_.begin()->second), true);
  return deadlines_.empty() ? kNever : deadlines_.begin()->first;
}

}  // namespace giveway::controller
