// Finds room for one task. It changes nothing in its scene: decisions and forecasts both start from here.
#pragma once

#include "operator/scheduler/placement/shortlist.hpp"
#include "operator/scheduler/placement/vacancies.hpp"

namespace giveway::scheduler {

class Planner {
 public:
  explicit Planner(const Scene& scene) : scene_(scene) {}
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  const Scene& scene() const { return scene_; }
  std::int64_t effort() const { return effort_; }  // spent so far, in the unit of Settings::roundEffort
  Vacancies& vacancies() { return vacancies_; }

  // In room that is free this moment.
  std::optional<Plan> startNow(const Bid& bid);
  std::optional<Plan> startAtHome(const Bid& bid);

  // In room that is free once the plan's victims, and those already told, have left. Where jobs reach their
  // limits by then anyway, it is a plan to wait for those, and no claim.
  std::optional<Plan> claim(const Bid& bid);
  // The claim that the task has, if it still holds, with any further victims that it needs.
  std::optional<Plan> confirmClaim(const Bid& bid);

  // At the first time that it fits, if everyone runs to their limit.
  std::optional<Plan> earliest(const Bid& bid, Time notBefore);
  // Whether the promise that it has is still its best plan, since no node has changed in a way that could
  // matter.
  bool isSettled(const Bid& bid);
  // The same, on the nodes and with the amounts of `shares`.
  std::optional<Plan> earliestOn(const Bid& bid, const std::vector<Share>& shares, Time notBefore);

  // The tasks that it would freeze, if only that freed their memory and GPUs as well.
  std::vector<Victim> victimsIfFreezingFreedAll(const Bid& bid);

 private:
  std::optional<Plan> earliestIn(const Bid& bid, const Demand& demand, Time notBefore);
  bool hasGainedRoom(const Bid& bid, const Plan& plan, std::size_t changeCount);
  bool staysEarliest(const Bid& bid, const Plan& plan, std::vector<Share> changed);
  std::optional<Plan> startIn(const Bid& bid, const Demand& demand);
  Plan waitIfGentler(const Bid& bid, const Demand& whole, Plan claim);
  std::optional<Plan> planBy(const Bid& bid, const Demand& demand, Evict evict, Time start);
  std::optional<Plan> search(const Bid& bid, const Demand& demand, Evict evict, Time from,
                             const Shortlists::Attempt& attempt);
  std::optional<Plan> placeIn(const Query& query, const Demand& demand, Time from, Time until);

  const Scene scene_;
  std::int64_t effort_ = 0;
  Vacancies vacancies_{scene_, effort_};
  Shortlists shortlists_{scene_, vacancies_, effort_};
};

bool isFreeNow(const Scene& scene, const Task& task, const std::vector<Share>& shares);

}  // namespace giveway::scheduler
