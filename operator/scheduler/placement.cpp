#include "operator/scheduler/placement.hpp"

#include "operator/scheduler/accounts.hpp"
#include "operator/scheduler/rooms.hpp"
#include "operator/scheduler/victims.hpp"

namespace giveway::scheduler {

Demand::Demand(const State& state, const Task& task) : state_(state), task_(task) {
  if (!task.frozen()) return;
  fixed_ = task.shares;
  for (Share& share : fixed_) share.amount = share.amount.onlyCpus();
}

Demand::Demand(const State& state, const Task& task, std::vector<Share> shares)
    : state_(state), task_(task), fixed_(std::move(shares)) {}

Demand Demand::narrowedTo(const std::vector<std::size_t>& sites) const {
  Demand demand = *this;
  demand.narrowed_.emplace(sites.size());
  std::ranges::transform(sites, demand.narrowed_->begin(), [this](std::size_t site) { return node(site); });
  return demand;
}

SlotCount Demand::need() const {
  const int nodes = static_cast<int>(fixed_.size());
  return isFixed() ? SlotCount{nodes, nodes, nodes} : task_.job->shape.need;
}

bool Demand::isOpen(std::size_t site) const {
  const Node& target = state_.nodes[node(site)];
  if (onlyOwnRoom_ && !hasFirstCall(state_, task_, node(site), state_.now())) return false;
  const auto& limit = task_.account().spec.limit;
  if (limit && !isFixed() && task_.job->shape.exclusive && target.capacity.cpus > limit->cpus) return false;
  return task_.frozen() ? target.ready : target.takesWork();  // a drained node empties only if its jobs go on
}

int Demand::slotsIn(std::size_t site, const Resources& room) const {
  if (isFixed()) return fixed_[site].amount.fitsIn(room) ? 1 : 0;
  return task_.job->shape.slotsIn(room, state_.nodes[node(site)].capacity);
}

Share Demand::share(std::size_t site, int slots) const {
  if (isFixed()) return fixed_[site];
  const Shape& shape = task_.job->shape;
  return {node(site), shape.amount(slots, state_.nodes[node(site)].capacity), slots * shape.tasksPerSlot};
}

namespace {

class Placement {
 public:
  Placement(const State& state, const Query& query, const Demand& demand, Time from)
      : state_(state), query_(query), demand_(demand), from_(from) {}

  // Whether there are enough nodes that could take a share.
  bool survey(Time until) {
    Tally tally(demand_.need(), demand_.size());
    for (std::size_t site = 0; site < demand_.size(); ++site) {
      const NodeIndex node = demand_.node(site);
      const std::int64_t idleCpus = state_.nodes[node].capacity.cpus - state_.timeline.underWay(node).cpus;
      if ((query_.evict == Evict::Nobody && idleCpus <= 0) || !demand_.isOpen(site)) continue;
      const Opening opening = openingOn(state_, query_, node, from_, until);
      tally.set(site, demand_.slotsIn(site, opening.roomWith(opening.free + opening.displaceable)));
      if (tally.at(site) > 0) sites_.push_back({site, node, opening});
    }
    return tally.enough();
  }

  bool makeRoom() {
    if (query_.evict == Evict::Nobody) return true;
    VictimProblem problem{.need = demand_.need()};
    problem.slotsIn = [&](std::size_t site, const Resources& free) { return slotsOn(sites_[site], free); };
    const std::vector<const Task*> tasks = listCandidates(problem);
    const auto chosen = chooseVictims(problem);
    if (!chosen) return false;
    for (const std::size_t index : *chosen) {
      victims_.push_back(tasks[index]);
      for (const auto& [site, amount] : problem.candidates[index].frees) sites_[site].opening.free += amount;
    }
    std::ranges::sort(victims_, OlderFirst{});
    return true;
  }

  Plan chooseNodes() {
    std::vector<std::pair<Preference, const Site*>> ranked;
    for (const Site& site : sites_) {
      if (slotsOn(site, site.opening.free) > 0) ranked.emplace_back(preference(site), &site);
    }
    std::ranges::sort(ranked);
    std::vector<int> offers;
    offers.reserve(ranked.size());
    for (const auto& [rank, site] : ranked) offers.push_back(slotsOn(*site, site->opening.free));

    std::vector<std::pair<std::size_t, int>> taken;
    std::vector<int> slots = spread(demand_.need(), offers);
    takeSpareNodes(ranked, slots);
    for (std::size_t offer = 0; offer < slots.size(); ++offer) {
      if (slots[offer] > 0) taken.emplace_back(ranked[offer].second->index, slots[offer]);
    }
    std::ranges::sort(taken);
    if (demand_.need().required > 0) {
      std::ranges::sort(taken, {},
                        [&](const auto& entry) { return state_.nodes[demand_.node(entry.first)].name; });
    }
    Plan plan{.start = from_, .claim = query_.evict == Evict::FromNow};
    for (const auto& [site, count] : taken) plan.shares.push_back(demand_.share(site, count));
    for (const Task* victim : victims_) plan.victims.push_back(victim->key());
    if (plan.claim) plan.start = whenAllHaveLeft(plan.shares);
    return plan;
  }

 private:
  struct Site {
    std::size_t index;
    NodeIndex node;
    Opening opening;
  };
  using Preference =
      std::tuple<bool, std::int64_t, bool, int, bool, Time, std::int64_t, std::int64_t, std::size_t>;

  int slotsOn(const Site& site, const Resources& free) const {
    return demand_.slotsIn(site.index, site.opening.roomWith(free));
  }

  // Lower is better. After the nodes that it names, it keeps out of the way: of plans that it could override
  // and of others' private nodes, then in the tightest gap, then away from GPUs, and then on the fullest
  // node, which leaves whole nodes for large jobs.
  Preference preference(const Site& site) const {
    const Node& node = state_.nodes[site.node];
    const Resources idle = node.capacity - state_.timeline.underWay(site.node);
    int guest = 0;
    if (!node.rooms.empty()) guest = hasFirstCall(state_, query_.task, site.node, from_) ? -1 : 1;
    const bool mustWait = query_.evict == Evict::FromNow && demand_.slotsIn(site.index, idle) == 0;
    // An account's limit may allow a whole node only if it is a small one.
    const std::int64_t charged =
        query_.task.job->shape.exclusive && query_.task.account().spec.limit ? node.capacity.cpus : 0;
    const Time gapEnd = query_.yields ? Time{kNever - site.opening.nextPlan} : site.opening.nextPlan;
    return {std::cmp_greater_equal(site.index, demand_.need().required),
            charged,
            mustWait,
            guest,
            site.opening.disturbs,
            gapEnd,
            idle.gpus,
            idle.cpus,
            site.index};
  }

  // Only room that costs no further victim and is promised to nobody. A reservation is for the least, and a
  // floor gives no right to more.
  void takeSpareNodes(const std::vector<std::pair<Preference, const Site*>>& ranked,
                      std::vector<int>& slots) const {
    int left = demand_.spareNodes();
    if (left == 0 || query_.evict == Evict::ByThen || (query_.task.withinFloor && !victims_.empty())) return;
    const auto cpusOn = [&](std::size_t offer) {
      return demand_.share(ranked[offer].second->index, 1).amount.cpus;
    };
    std::int64_t cpus = 0;
    for (std::size_t offer = 0; offer < slots.size(); ++offer) cpus += slots[offer] * cpusOn(offer);
    for (std::size_t offer = 0; offer < slots.size() && left > 0; ++offer) {
      if (slots[offer] > 0 || ranked[offer].second->opening.disturbs) continue;
      cpus += cpusOn(offer);
      if (limitAllowsAt(state_, query_.task, cpus) > state_.now()) return;
      slots[offer] = 1;
      --left;
    }
  }

  std::vector<const Task*> listCandidates(VictimProblem& problem) const {
    std::vector<const Task*> tasks;
    std::map<const Task*, std::size_t> positions;
    std::map<const Account*, std::size_t> allowances;
    for (std::size_t site = 0; site < sites_.size(); ++site) {
      problem.free.push_back(sites_[site].opening.free);
      if (sites_[site].opening.displaceable == Resources{}) continue;
      for (const Span& span : state_.timeline.spans(sites_[site].node)) {
        const auto [relief, right] = reliefFrom(state_, query_, span, sites_[site].node, from_);
        if (right == Right::None) continue;
        const Task& task = *span.tag.task;
        const auto [position, added] = positions.try_emplace(&task, tasks.size());
        if (added) {
          tasks.push_back(&task);
          problem.candidates.push_back({task.id, task.priority(), lostByDisplacing(task), task.cpus});
        }
        Candidate& candidate = problem.candidates[position->second];
        candidate.frees.push_back({site, relief});
        if (right != Right::Floor) continue;
        const auto [allowance, isNew] = allowances.try_emplace(&task.account(), problem.allowances.size());
        if (isNew) problem.allowances.push_back(cpusAboveFloor(task.account(), task.priority()));
        candidate.allowance = allowance->second;
      }
    }
    return tasks;
  }

  double lostByDisplacing(const Task& task) const {
    if (task.tier().spec.onPreemption == api::OnPreemption::Suspend) return 0;
    return static_cast<double>(task.cpus) * seconds(task.ranAt(from_));
  }

  Time whenAllHaveLeft(const std::vector<Share>& shares) const {
    Time start = from_;
    for (const Task* victim : victims_) start = std::max(start, from_ + noticeFor(*victim));
    for (const Share& share : shares) {
      if (share.amount.fitsIn(state_.nodes[share.node].capacity - state_.timeline.underWay(share.node)))
        continue;
      for (const Span& span : state_.timeline.spans(share.node)) {
        if (span.tag.use == Use::Leaving) start = std::max(start, span.end);
      }
    }
    return start;
  }

  const State& state_;
  const Query& query_;
  const Demand& demand_;
  Time from_;
  std::vector<Site> sites_;
  std::vector<const Task*> victims_;
};

}  // namespace

std::optional<Plan> place(const State& state, const Query& query, const Demand& demand, Time from,
                          Time until) {
  Placement placement(state, query, demand, from);
  if (!placement.survey(until) || !placement.makeRoom()) return std::nullopt;
  return placement.chooseNodes();
}

}  // namespace giveway::scheduler
