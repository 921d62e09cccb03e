#include "operator/scheduler/placement/placement.hpp"

#include "operator/scheduler/placement/candidates.hpp"
#include "operator/scheduler/placement/switches.hpp"
#include "operator/scheduler/policy/quotas.hpp"
#include "operator/scheduler/policy/set_asides.hpp"

namespace giveway::scheduler {
namespace {

// Lower is better, member by member.
struct Preference {
  bool isNotNamed = false;
  std::int64_t chargedCpus = 0;  // an account's limit may allow a whole node only if it is a small one
  bool mustWait = false;         // for victims to leave
  int asGuest = 0;               // its own nodes first, and other accounts' last
  bool isPoorForDumps = false;   // it can make none, or has failed to restore this one
  bool disturbs = false;
  int scarcity = 0;
  Time gapEnd;  // the tightest gap before a plan; for one that will be displaced, the widest
  std::int64_t idleGpus = 0;
  std::int64_t idleCpus = 0;  // the fullest node, which leaves whole nodes for large jobs
  std::size_t site = 0;
  auto operator<=>(const Preference&) const = default;

  // What counts for more than being under few switches.
  auto grade() const { return std::tie(isNotNamed, chargedCpus, mustWait, asGuest, disturbs, scarcity); }
};

class Placement {
 public:
  Placement(const Scene& scene, const Query& query, const Demand& demand, Time from)
      : scene_(scene), query_(query), task_(query.bid.task), demand_(demand), from_(from) {}

  // Whether there are enough nodes that could take a share.
  bool survey(Time until) {
    Tally tally(demand_.need(), demand_.size());
    sites_.reserve(std::min<std::size_t>(demand_.size(), 2 * demand_.need().maxNodes + 16));
    for (std::size_t site = 0; site < demand_.size(); ++site) {
      if (!demand_.isOpen(site)) continue;
      const NodeIndex node = demand_.node(site);
      Opening opening = openingOn(scene_, query_, node, from_, until);
      if (opening.hasNoCpus()) continue;
      tally.set(site, demand_.slotsIn(site, opening.mostRoom()));
      if (tally.at(site) > 0) sites_.push_back({site, node, std::move(opening)});
    }
    return tally.enough();
  }

  // Leaves out all nodes but those under at most this many switches, if they are enough. It tries free room
  // first, so that nobody gives way without need.
  bool keepUnderSwitches(int most) {
    for (const bool withVictims : {false, true}) {
      std::vector<NodeOffer> offers;
      for (const Site& site : sites_) {
        const bool isNamed = std::cmp_less(site.index, demand_.need().required);
        const int slots = withVictims ? demand_.slotsIn(site.index, site.opening.mostRoom())
                                      : slotsOn(site, site.opening.free);
        if (slots > 0 || isNamed) offers.push_back({slots, switchOf(site), isNamed});
      }
      const std::set<int> chosen = fewestSwitches(demand_.need(), offers);
      if (chosen.empty() || std::ssize(chosen) > most) continue;
      std::erase_if(sites_, [&](const Site& site) { return !chosen.contains(switchOf(site)); });
      return true;
    }
    return false;
  }

  bool makeRoom() {
    if (query_.evict == Evict::Nobody) return limitHasRoom(scene_, task_, task_.total);
    const Shortfalls shortfalls = shortfallsUnderLimits(scene_, task_, from_);
    const auto hasVictims = [](const Site& site) { return site.opening.displaceable != Resources{}; };
    if (shortfalls.empty() && std::ranges::none_of(sites_, hasVictims)) return true;  // as the survey found
    VictimProblem problem{.need = demand_.need()};
    problem.slotsIn = [&](std::size_t site, const Resources& free) { return slotsOn(sites_[site], free); };
    candidates_.addForLimits(shortfalls);
    for (std::size_t site = 0; site < sites_.size(); ++site) {
      problem.free.push_back(sites_[site].opening.free);
      if (hasVictims(sites_[site])) candidates_.addOn(site, sites_[site].node);
    }
    candidates_.describeTo(problem);
    const auto chosen = chooseVictims(problem);
    if (!chosen) return false;
    candidates_.choose(*chosen);
    for (const std::size_t index : *chosen) {
      for (const auto& [site, amount] : problem.candidates[index].frees) sites_[site].opening.free += amount;
    }
    return true;
  }

  Plan chooseNodes() const {
    Ranked ranked;
    ranked.reserve(sites_.size());
    for (const Site& site : sites_) {
      if (slotsOn(site, site.opening.free) > 0) ranked.emplace_back(preference(site), &site);
    }
    std::ranges::sort(ranked);
    std::vector<int> slots = spreadOver(ranked);
    if (mayCrossSwitches() && !candidates_.anyIsChosen()) drawTogether(ranked, slots);
    takeSpareNodes(ranked, slots);

    std::vector<std::pair<const Site*, int>> taken;
    for (std::size_t offer = 0; offer < slots.size(); ++offer) {
      if (slots[offer] > 0) taken.emplace_back(ranked[offer].second, slots[offer]);
    }
    // Shares are in the order of their nodes' names. So are sites, but for those that the job names.
    std::ranges::sort(taken);
    if (demand_.need().required > 0)
      std::ranges::sort(taken, {}, [&](const auto& entry) { return scene_.node(entry.first->node).name; });

    Plan plan{.start = from_, .claim = query_.evict == Evict::FromNow, .footing = query_.bid.footing};
    plan.shares.reserve(taken.size());
    for (const auto& [site, count] : taken) plan.shares.push_back(shareOn(*site, count));
    if (candidates_.anyIsChosen()) plan.victims = candidates_.victims(spareMemoryBeside(plan.shares));
    if (plan.claim) plan.start = whenAllHaveLeft(plan);
    return plan;
  }

  bool mayCrossSwitches() const {
    return scene_.model.nodes().knowsSwitches() && !demand_.isFixed() && demand_.shape().mostNodes() > 1;
  }

 private:
  struct Site {
    std::size_t index;  // in the demand
    NodeIndex node;
    Opening opening;
  };
  using Ranked = std::vector<std::pair<Preference, const Site*>>;

  int slotsOn(const Site& site, const Resources& free) const {
    return demand_.slotsIn(site.index, site.opening.roomWith(free));
  }

  Share shareOn(const Site& site, int slots) const {
    const bool hasExtras = !scene_.node(site.node).capacity.extra.empty();
    return demand_.share(site.index, slots,
                         hasExtras ? site.opening.roomWith(site.opening.free) : Resources{});
  }

  // Tasks go to the largest offers, and a scarce node would often be that. So the common ones are tried
  // alone.
  std::vector<int> spreadOver(const Ranked& ranked) const {
    std::vector<int> offers;
    offers.reserve(ranked.size());
    for (const auto& [rank, site] : ranked) offers.push_back(slotsOn(*site, site->opening.free));
    for (std::size_t common = 1; common < ranked.size(); ++common) {
      if (ranked[common].first.scarcity <= ranked[common - 1].first.scarcity ||
          !ranked[common].first.isNotNamed)
        continue;
      std::vector<int> slots = spread(demand_.need(), std::span(offers).first(common));
      if (slots.empty()) continue;
      slots.resize(offers.size());
      return slots;
    }
    return spread(demand_.need(), offers);
  }

  int switchOf(const Site& site) const { return scene_.node(site.node).underSwitch; }

  // Chooses again among the nodes that are as good as the worst of those chosen, if that spans fewer switches
  // or smaller ones.
  void drawTogether(Ranked& ranked, std::vector<int>& slots) const {
    if (std::ranges::count_if(slots, [](int count) { return count > 0; }) < 2) return;
    std::size_t worst = slots.size() - 1;
    while (slots[worst] == 0) --worst;
    const Preference bound = ranked[worst].first;
    std::vector<NodeOffer> offers;
    std::set<int> before;
    for (std::size_t offer = 0; offer < ranked.size() && ranked[offer].first.grade() <= bound.grade();
         ++offer) {
      const auto& [rank, site] = ranked[offer];
      const bool isKept = slots[offer] > 0 && (!rank.isNotNamed || rank.grade() < bound.grade());
      offers.push_back({slotsOn(*site, site->opening.free), switchOf(*site), isKept});
      if (slots[offer] > 0) before.insert(switchOf(*site));
    }
    const std::set<int> chosen = fewestSwitches(demand_.need(), offers);
    if (chosen.empty() || chosen.size() > before.size()) return;
    Ranked drawn = ranked;
    const auto others = std::ranges::stable_partition(drawn, [&](const auto& entry) {
      return entry.first.grade() <= bound.grade() && chosen.contains(switchOf(*entry.second));
    });
    std::vector<int> drawnSlots = spreadOver(Ranked(drawn.begin(), others.begin()));
    drawnSlots.resize(drawn.size());
    // More nodes can mean more GPUs or memory, which cost more and may be past the user's limit.
    const Resources total = totalOf(drawn, drawnSlots);
    if (total.cappedAt(totalOf(ranked, slots)) != total) return;
    ranked = std::move(drawn);
    slots = std::move(drawnSlots);
  }

  Resources totalOf(const Ranked& ranked, const std::vector<int>& slots) const {
    Resources total;
    for (std::size_t offer = 0; offer < slots.size(); ++offer) {
      if (slots[offer] > 0) total += shareOn(*ranked[offer].second, slots[offer]).amount;
    }
    return total;
  }

  Preference preference(const Site& site) const {
    const Node& node = scene_.node(site.node);
    const Resources idle = scene_.idleOn(site.node);
    return {.isNotNamed = std::cmp_greater_equal(site.index, demand_.need().required),
            .chargedCpus = demand_.shape().exclusive && isLimited(*task_.job) ? node.capacity.cpus : 0,
            .mustWait = query_.evict == Evict::FromNow && demand_.slotsIn(site.index, idle) == 0,
            .asGuest = node.setAsides.empty()                      ? 0
                       : isAtHome(scene_, task_, site.node, from_) ? -1
                                                                   : 1,
            .isPoorForDumps =
                task_.job->spec.checkpoint &&
                (!node.checkpoints ||
                 (task_.record.dump && std::ranges::count(task_.record.dump->failedOn, node.name) > 0)),
            .disturbs = site.opening.disturbs,
            .scarcity = node.scarcity,
            .gapEnd = query_.yields ? Time{kNever - site.opening.nextPlan} : site.opening.nextPlan,
            .idleGpus = idle.gpus,
            .idleCpus = idle.cpus,
            .site = site.index};
  }

  // For spec.maxNodes: only room that costs no further victim and is in nobody's plan. A promise is for the
  // fewest nodes, and a floor gives no right to more.
  void takeSpareNodes(const Ranked& ranked, std::vector<int>& slots) const {
    int left = demand_.spareNodes();
    if (left == 0 || query_.evict == Evict::ByThen ||
        (query_.bid.footing.withinFloor && candidates_.anyIsChosen()))
      return;
    const auto amountOn = [&](std::size_t offer) { return shareOn(*ranked[offer].second, 1).amount; };
    Resources total;
    for (std::size_t offer = 0; offer < slots.size(); ++offer) total += amountOn(offer) * slots[offer];
    for (std::size_t offer = 0; offer < slots.size() && left > 0; ++offer) {
      if (slots[offer] > 0 || ranked[offer].second->opening.disturbs) continue;
      total += amountOn(offer);
      if (!limitHasRoom(scene_, task_, total)) return;
      slots[offer] = 1;
      --left;
    }
  }

  std::map<NodeIndex, std::int64_t> spareMemoryBeside(const std::vector<Share>& shares) const {
    std::map<NodeIndex, std::int64_t> spare;
    for (const Share& share : shares) spare[share.node] = -share.amount.memory;
    for (const Site& site : sites_) {
      if (const auto found = spare.find(site.node); found != spare.end())
        found->second += site.opening.free.memory;
    }
    return spare;
  }

  Time whenAllHaveLeft(const Plan& plan) const {
    Time start = from_;
    for (const Victim& victim : plan.victims) start = std::max(start, from_ + victim.way.notice);
    for (const Share& share : plan.shares) {
      if (share.amount.fitsIn(scene_.idleOn(share.node)) && !isShunned(scene_, task_, share.node)) continue;
      for (const Span& span : scene_.spans(share.node)) {
        if (span.tag.use == Use::Leaving) start = std::max(start, span.end);
      }
    }
    return start;
  }

  const Scene& scene_;
  const Query& query_;
  const Task& task_;
  const Demand& demand_;
  Time from_;
  std::vector<Site> sites_;
  Candidates candidates_{scene_, query_, from_};
};

}  // namespace

std::optional<Plan> placeShape(const Scene& scene, const Query& query, const Demand& demand, Time from,
                               Time until) {
  Placement placement(scene, query, demand, from);
  const Job& job = *query.bid.task.job;
  const bool insists =
      placement.mayCrossSwitches() && from < job.endOfWaitForSwitches() && !query.bid.takesAnySwitches;
  if (!placement.survey(until) || (insists && !placement.keepUnderSwitches(job.spec.switches->count)) ||
      !placement.makeRoom())
    return std::nullopt;
  return placement.chooseNodes();
}

}  // namespace giveway::scheduler
