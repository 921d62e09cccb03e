#include "operator/scheduler/placement/victims.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace giveway::scheduler {
namespace {

// kKindsOfHarm numbers for each tier, the highest tier first, so that comparing vectors compares harm.
using Harm = std::vector<double>;
constexpr std::size_t kKindsOfHarm = 5;
using Victims = std::vector<std::size_t>;

// A set of victims that is being tried, and the room that it makes.
class Trial {
 public:
  explicit Trial(const VictimProblem& problem)
      : problem_(problem),
        free_(problem.free),
        allowances_(problem.allowances),
        shortfalls_(problem.shortfalls),
        tally_(problem.need, problem.free.size()),
        taken_(problem.candidates.size()) {
    for (std::size_t site = 0; site < free_.size(); ++site)
      tally_.set(site, problem.slotsIn(site, free_[site]));
    std::set<int, std::greater<>> priorities;
    for (const Candidate& candidate : problem.candidates) priorities.insert(candidate.priority);
    priorities_.assign(priorities.begin(), priorities.end());
  }

  const VictimProblem& problem() const { return problem_; }
  const Candidate& operator[](std::size_t index) const { return problem_.candidates[index]; }
  const Tally& tally() const { return tally_; }
  const std::vector<int>& priorities() const { return priorities_; }  // highest first
  bool meetsLimit() const {
    return std::ranges::all_of(shortfalls_, [](const Amounts& lacking) { return lacking.positive().none(); });
  }
  bool easesLimit(std::size_t index) const {
    return std::ranges::any_of((*this)[index].underLimits, [&](const Draw& freed) {
      return (freed.amount.positive() & shortfalls_[freed.position].positive()).any();
    });
  }
  bool isEnough() const { return meetsLimit() && tally_.enough(); }
  bool taken(std::size_t index) const { return taken_[index]; }
  bool allowed(std::size_t index) const {
    const Candidate& candidate = (*this)[index];
    if (isLowerRung(index) && !taken(index - 1)) return false;
    return !candidate.draws || candidate.draws->amount.fitsIn(allowances_[candidate.draws->position]);
  }
  bool maySpare(std::size_t index) const { return !isLowerRung(index + 1) || !taken(index + 1); }
  void take(std::size_t index) { shift(index, 1); }
  void takeDownTo(std::size_t index) {
    std::size_t rung = index;
    while (isLowerRung(rung)) --rung;
    for (; rung <= index; ++rung) {
      if (!taken(rung)) take(rung);
    }
  }
  void spare(std::size_t index) { shift(index, -1); }

  Victims victims() const {
    Victims victims;
    for (std::size_t index = 0; index < taken_.size(); ++index) {
      if (taken_[index]) victims.push_back(index);
    }
    return victims;
  }

  Harm noHarm() const { return Harm(priorities_.size() * kKindsOfHarm); }
  void addHarm(Harm& harm, std::size_t index, double weight = 1) const {
    const Candidate& candidate = (*this)[index];
    const auto at =
        kKindsOfHarm *
        static_cast<std::size_t>(std::ranges::find(priorities_, candidate.priority) - priorities_.begin());
    harm[at] += candidate.lostCpuSeconds * weight;
    harm[at + 1] += static_cast<double>(candidate.dumped) * weight;
    harm[at + 2] += static_cast<double>(candidate.swapped) * weight;
    harm[at + 3] += static_cast<double>(candidate.cpus) * weight;
    harm[at + 4] += weight;
  }

  Harm harmOf(const Victims& victims) const {
    Harm harm = noHarm();
    for (const std::size_t index : victims) addHarm(harm, index);
    return harm;
  }

  // What is left to solve with these candidates, given the victims taken so far.
  VictimProblem remainingProblem(const Victims& candidates) const {
    VictimProblem rest{.need = problem_.need,
                       .free = free_,
                       .slotsIn = problem_.slotsIn,
                       .allowances = allowances_,
                       .shortfalls = shortfalls_};
    for (const std::size_t index : candidates) rest.candidates.push_back((*this)[index]);
    return rest;
  }

  void sortCostliestFirst(Victims& victims) const {
    std::ranges::sort(victims, std::greater{}, [&](std::size_t index) {
      const Candidate& candidate = (*this)[index];
      return std::tuple(candidate.priority, candidate.lostCpuSeconds, candidate.dumped, candidate.swapped,
                        candidate.cpus, -number(candidate.id), index);
    });
  }

  // Spares each of `victims` without which `holds` stays true.
  template <class Holds>
  void prune(Victims& victims, Holds holds) {
    sortCostliestFirst(victims);
    Victims needed;
    for (const std::size_t index : victims) {
      if (maySpare(index)) {
        spare(index);
        if (holds()) continue;
        take(index);
      }
      needed.push_back(index);
    }
    victims = std::move(needed);
  }

 private:
  bool isLowerRung(std::size_t index) const {
    return index > 0 && index < taken_.size() && (*this)[index].id == (*this)[index - 1].id;
  }

  void shift(std::size_t index, int sign) {
    const Candidate& candidate = (*this)[index];
    taken_[index] = sign > 0;
    for (const Draw& freed : candidate.underLimits) shortfalls_[freed.position] -= freed.amount * sign;
    if (candidate.draws) allowances_[candidate.draws->position] -= candidate.draws->amount * sign;
    for (const auto& [site, amount] : candidate.frees) {
      free_[site] += amount * sign;
      tally_.set(site, problem_.slotsIn(site, free_[site]));
    }
  }

  const VictimProblem& problem_;
  std::vector<Resources> free_;
  std::vector<Amounts> allowances_;
  std::vector<Amounts> shortfalls_;
  Tally tally_;
  std::vector<bool> taken_;
  std::vector<int> priorities_;
};

// Starts with every candidate taken, and decides for each whether it is spared.
class ExactSearch {
 public:
  explicit ExactSearch(Trial& trial) : trial_(trial), allowances_(trial.problem().allowances) {
    order_.resize(trial.problem().candidates.size());
    std::iota(order_.begin(), order_.end(), 0);
    trial.sortCostliestFirst(order_);
    for (const std::size_t index : order_) trial.take(index);
  }

  std::optional<Victims> run() {
    if (trial_.isEnough()) decide(0, trial_.noHarm());
    return best_;
  }

 private:
  void decide(std::size_t depth, Harm harm) {
    if (best_ && harm >= leastHarm_) return;
    if (depth == order_.size()) {
      best_ = trial_.victims();
      leastHarm_ = std::move(harm);
      return;
    }
    const std::size_t index = order_[depth];
    if (trial_.maySpare(index)) {
      trial_.spare(index);
      if (trial_.isEnough()) decide(depth + 1, harm);
      trial_.take(index);
    }

    const std::optional<Draw>& draw = trial_[index].draws;
    if (draw && !draw->amount.fitsIn(allowances_[draw->position])) return;
    if (draw) allowances_[draw->position] -= draw->amount;
    trial_.addHarm(harm, index);
    decide(depth + 1, std::move(harm));
    if (draw) allowances_[draw->position] += draw->amount;
  }

  Trial& trial_;
  std::vector<Amounts> allowances_;
  Victims order_;
  std::optional<Victims> best_;
  Harm leastHarm_;
};

// Again and again, clears the site where a slot costs least.
class GreedySearch {
 public:
  explicit GreedySearch(Trial& trial) : trial_(trial), onSite_(trial.problem().free.size()) {
    Victims order(trial.problem().candidates.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t index) {
      const Candidate& candidate = trial[index];
      return std::tuple(candidate.priority, candidate.lostCpuSeconds / static_cast<double>(candidate.cpus),
                        candidate.dumped, candidate.swapped, candidate.cpus, -number(candidate.id), index);
    });
    for (const std::size_t index : order) {
      for (const Relief& relief : trial[index].frees) onSite_[relief.site].push_back(index);
      // These go first, because the nodes that they free may be enough.
      if (trial.easesLimit(index)) trial.takeDownTo(index);
    }
  }

  std::optional<Victims> run() {
    if (!trial_.meetsLimit()) return std::nullopt;
    for (std::size_t site = 0; std::cmp_less(site, trial_.problem().need.required); ++site) {
      if (trial_.tally().at(site) > 0) continue;
      const auto forced = cheapest(site);
      if (!forced) return std::nullopt;
      accept(forced->victims);
    }
    for (std::size_t site = 0; site < onSite_.size(); ++site) offer(site);
    while (!trial_.isEnough()) {
      if (offers_.empty()) return std::nullopt;
      const Offer queued = std::move(offers_.extract(offers_.begin()).value());
      auto current = cheapest(queued.site);
      if (!current) continue;
      if (!offers_.empty() && *offers_.begin() < *current) {
        offers_.insert(std::move(*current));
        continue;
      }
      accept(current->victims);
    }
    Victims victims = trial_.victims();
    trial_.prune(victims, [&] { return trial_.isEnough(); });
    return victims;
  }

 private:
  struct Offer {
    Harm harmPerSlot;
    std::int64_t tieBreak = 0;
    std::size_t site = 0;
    Victims victims;
    bool operator<(const Offer& o) const {
      return std::tie(harmPerSlot, tieBreak, site) < std::tie(o.harmPerSlot, o.tieBreak, o.site);
    }
  };

  void offer(std::size_t site) {
    if (auto found = cheapest(site)) offers_.insert(std::move(*found));
  }

  void accept(const Victims& victims) {
    std::set<std::size_t> changed;
    for (const std::size_t index : victims) {
      trial_.take(index);
      for (const Relief& relief : trial_[index].frees) changed.insert(relief.site);
    }
    for (const std::size_t site : changed) offer(site);
  }

  // Either the cheapest victims for each CPU, or one victim that is enough alone.
  std::optional<Offer> cheapest(std::size_t site) {
    const SlotCount need = trial_.problem().need;
    const int before = trial_.tally().at(site);
    const int evenShare = (need.slots + need.maxNodes - 1) / need.maxNodes;
    Victims several;
    for (const std::size_t index : onSite_[site]) {
      if (trial_.tally().at(site) >= std::max(before + 1, evenShare)) break;
      if (trial_.taken(index) || !trial_.allowed(index)) continue;
      trial_.take(index);
      several.push_back(index);
    }
    const int target = std::min(trial_.tally().at(site), std::max(before + 1, evenShare));
    trial_.prune(several, [&] { return trial_.tally().at(site) >= target; });
    for (const std::size_t index : several) trial_.spare(index);
    if (target <= before) return std::nullopt;

    Offer best = *priced(site, std::move(several), target);
    for (const std::size_t index : onSite_[site]) {
      if (trial_.taken(index) || !trial_.allowed(index)) continue;
      if (auto alone = priced(site, {index}, target); alone && *alone < best) best = std::move(*alone);
    }
    return best;
  }

  // A victim on several nodes is paid for by all the slots that it opens, as far as they are wanted.
  std::optional<Offer> priced(std::size_t site, Victims victims, int target) {
    const Tally& tally = trial_.tally();
    const int before = tally.at(site);
    const int wanted = std::max({tally.missingSlots(), tally.missingNodes(), 1});
    for (const std::size_t index : victims) trial_.take(index);
    const int after = tally.at(site);
    for (const std::size_t index : victims) trial_.spare(index);
    if (after < target) return std::nullopt;

    Offer offer{
        .harmPerSlot = trial_.noHarm(), .tieBreak = -number(trial_[victims.front()].id), .site = site};
    for (const std::size_t index : victims) {
      const auto opened = static_cast<double>(trial_[index].frees.size()) * (after - before);
      trial_.addHarm(offer.harmPerSlot, index, 1 / std::min<double>(opened, wanted));
    }
    offer.victims = std::move(victims);
    return offer;
  }

  Trial& trial_;
  std::vector<Victims> onSite_;
  std::set<Offer> offers_;
};

std::optional<Victims> searchJointly(const VictimProblem& problem) {
  Trial trial(problem);
  if (trial.isEnough()) return Victims{};
  if (problem.candidates.size() <= kMostForExactSearch) return ExactSearch(trial).run();
  return GreedySearch(trial).run();
}

// From the highest tier down, it takes only those whom no choice among the lower tiers could replace.
std::optional<Victims> searchTierByTier(const VictimProblem& problem) {
  Trial whole(problem);
  for (std::size_t index = 0; index < problem.candidates.size(); ++index) whole.take(index);
  for (const int priority : whole.priorities()) {
    Victims ofTier;
    for (std::size_t index = 0; index < problem.candidates.size(); ++index) {
      if (whole[index].priority == priority) whole.spare(ofTier.emplace_back(index));
    }
    const auto chosen = searchJointly(whole.remainingProblem(ofTier));
    if (!chosen) return std::nullopt;
    for (const std::size_t position : *chosen) whole.take(ofTier[position]);
  }
  Victims victims = whole.victims();
  whole.prune(victims, [&] { return whole.isEnough(); });
  return victims;
}

}  // namespace

// The joint search weighs all tiers together, and its greedy steps may take a job of a higher tier
// needlessly.
std::optional<std::vector<std::size_t>> chooseVictims(const VictimProblem& problem) {
  auto joint = searchJointly(problem);
  if (!joint || problem.candidates.size() <= kMostForExactSearch) return joint;
  const int lowest = std::ranges::min(problem.candidates, {}, &Candidate::priority).priority;
  if (std::ranges::all_of(*joint,
                          [&](std::size_t index) { return problem.candidates[index].priority == lowest; }))
    return joint;
  auto byTier = searchTierByTier(problem);
  const Trial scales(problem);
  return byTier && scales.harmOf(*byTier) < scales.harmOf(*joint) ? byTier : joint;
}

}  // namespace giveway::scheduler
