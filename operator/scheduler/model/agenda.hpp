// What the scheduler has yet to look at, and what it has yet to tell its caller.
#pragma once

#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "operator/scheduler/decisions.hpp"

namespace giveway::scheduler {

// A look at every unfinished job, after a change to the cluster. It may take several rounds.
struct Review {
  JobId next{};
  bool comesFirst = false;  // nothing is decided until it is over
  bool again = false;       // a node has changed since it began
};

class Agenda {
 public:
  // Jobs are admitted again whenever something changes that they depend on.
  void admit(JobId id) { toAdmit_.insert(id); }
  void admit(std::set<JobId> ids) { toAdmit_.merge(ids); }
  void admitAt(Time time, JobId id) { deferred_.emplace(time, id); }
  void admitThoseDue(Time now) {
    while (!deferred_.empty() && deferred_.begin()->first <= now)
      admit(deferred_.extract(deferred_.begin()).value().second);
  }
  void noteAdmitted(JobId id) { toAdmit_.erase(id); }
  const std::set<JobId>& toAdmit() const { return toAdmit_; }
  const std::set<std::pair<Time, JobId>>& deferred() const { return deferred_; }  // some may be gone

  // A job must not start by the rules of a tier, an account or a Reservation that have changed.
  void reviewRules() { review_ = Review{.comesFirst = true}; }
  // Placement sees a node's change at once, so decisions go on. Otherwise a node that flaps would stop them
  // for good.
  void reviewNodes() {
    if (review_) review_->again = review_->next != JobId{};
    if (!review_) review_.emplace();
  }
  const std::optional<Review>& review() const { return review_; }
  void noteReviewed(JobId id) { review_->next = id + 1; }
  void endReview() { review_ = review_->again ? std::optional(Review{}) : std::nullopt; }

  // Jobs that may have entered or left a circle of dependencies.
  void suspect(JobId id) { suspects_.insert(id); }
  bool hasSuspects() const { return !suspects_.empty(); }
  std::set<JobId> takeSuspects() { return std::exchange(suspects_, {}); }

  // Moments at which a right begins with no event to say so.
  void setAlarm(Time time) { alarms_.insert(time); }
  Time nextAlarmAfter(Time now) {
    alarms_.erase(alarms_.begin(), alarms_.upper_bound(now));
    return alarms_.empty() ? kNever : *alarms_.begin();
  }

 private:
  std::set<JobId> toAdmit_;
  std::set<std::pair<Time, JobId>> deferred_;
  std::optional<Review> review_;
  std::set<JobId> suspects_;
  std::set<Time> alarms_;
};

class Journal {
 public:
  void note(Decision decision) {
    noteChange(decision.task.job);
    round_.decisions.push_back(std::move(decision));
  }
  void noteChange(JobId id) { round_.changed.insert(id); }
  void forget(JobId id) {
    if (round_.changed.erase(id) == 0) return;
    std::erase_if(round_.decisions, [&](const Decision& decision) { return decision.task.job == id; });
  }
  Round take() { return std::exchange(round_, {}); }

 private:
  Round round_;
};

}  // namespace giveway::scheduler
