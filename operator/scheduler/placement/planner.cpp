#include "operator/scheduler/placement/planner.hpp"

#include "operator/scheduler/placement/pieces.hpp"
#include "operator/scheduler/policy/set_asides.hpp"

namespace giveway::scheduler {
namespace {

constexpr std::int64_t kEffortForVictims = 2000;  // about what the exact search can take

// Of one call of place(). Each piece is placed, and matched with those after it.
std::int64_t effortToPlace(const Task& task, const Demand& demand) {
  if (task.job->arrangements.empty() || demand.isFixed()) return std::ssize(demand);
  std::int64_t looks = 0;
  for (const Arrangement& pieces : task.job->arrangements)
    looks += std::ssize(pieces) * (1 + std::ssize(pieces) / 4);
  return looks * std::ssize(demand);
}

// The lengths, longest first, at which a task with timeMin would just fill a gap that opens at `start`.
std::vector<Duration> gapLengths(const Scene& scene, const Task& task, Time start) {
  const auto& timeMin = task.job->spec.timeMin;
  if (!timeMin || task.frozen() || (task.awaitsRestore() && !task.record.shortened)) return {};
  std::set<Duration, std::greater<>> lengths;
  for (const NodeIndex node : scene.membersFor(*task.job).nodes) {
    const SetAside* own = scene.node(node).setAsideBy(task.job->spec.reservation);
    for (const Span& span : scene.spans(node)) {
      const bool isOwn = span.tag.use == Use::SetAside && span.tag.setAside == own;
      const Time closes = isOwn ? span.end : span.begin;
      if (closes <= start) continue;
      const Duration length = std::chrono::floor<std::chrono::seconds>(closes - start);
      if (length >= *timeMin + task.tier().spec.overtime && length < task.fullLength(scene.now()))
        lengths.insert(length);
    }
  }
  return {lengths.begin(), lengths.end()};
}

std::optional<Plan> lasting(std::optional<Plan> plan, const Task& task, Duration length) {
  if (!plan) return plan;
  plan->granted = task.frozen() ? task.record.granted : length - task.tier().spec.overtime;
  plan->end = plan->start + length;
  return plan;
}

// Much as in victims.hpp: tier by tier from the highest, the CPU time thrown away, the dumps, the swaps, and
// the CPUs idled.
using TierHarm = std::tuple<double, int, int, std::int64_t>;

std::vector<std::pair<int, TierHarm>> harmOf(const Scene& scene, const Plan& plan) {
  std::map<int, TierHarm, std::greater<>> byPriority;
  for (const Victim& victim : plan.victims) {
    const Task& task = *scene.model.jobs().find(victim.task);
    auto& [lost, dumps, swaps, cpus] = byPriority[task.priority()];
    lost += lostCpuSeconds(victim.way, task, scene.now());
    dumps += victim.way.action == Action::Dump ? 1 : 0;
    swaps += victim.way.action == Action::SwapOut ? 1 : 0;
    cpus += task.total.cpus;
  }
  return {byPriority.begin(), byPriority.end()};
}

// What Timeline::earliestFit() needs.
class EarliestSearch {
 public:
  EarliestSearch(const Scene& scene, const Bid& bid, const Demand& demand, std::int64_t& effort)
      : scene_(scene),
        query_{.bid = bid, .evict = Evict::ByThen, .yields = bid.task.frozen()},
        demand_(demand),
        length_(bid.task.fullLength(scene.now())),
        tally_(demand.need(), demand.size()),
        effort_(effort) {}

  std::size_t size() const { return demand_.size(); }
  NodeIndex lane(std::size_t site) const { return demand_.node(site); }
  bool promising() const { return tally_.enough(); }

  template <class Note>
  void moments(const Span& span, const Note& note) const {
    if (span.tag.use == Use::SetAside) note(span.begin);
    if (!canGiveWay(span)) return;
    const Task& victim = *span.tag.task;
    if (!victim.tier().preemptible() && !victim.record.outOfTurn && !victim.record.parkedSince) return;
    const Right right = victim.record.outOfTurn ? Right::Turn : Right::Tier;
    for (const Way& way : ladderOf(scene_.model, victim, right, &query_.bid.task)) {
      if (!way.isOffered()) continue;
      note(scene_.now() + way.notice);
      if (victim.tier().spec.minRuntime > Duration{})
        note(protectedUntil(scene_.now(), victim, Right::Tier) + way.notice);
    }
  }

  void measure(std::size_t site, Time at) {
    if (demand_.isOpen(site)) tally_.set(site, slotsAt(site, at));
  }

  bool hasSlotBy(std::size_t site, Time latest) {
    bool found = false;
    const auto tryAt = [&](Time at) {
      found = found || (at >= scene_.now() && at <= latest && slotsAt(site, at) > 0);
    };
    tryAt(latest);
    tryAt(scene_.now());
    for (const Span& span : scene_.spans(lane(site))) {
      tryAt(scene_.timeline().endOf(span));
      moments(span, tryAt);
    }
    return found;
  }

  std::optional<Plan> attempt(Time at) {
    effort_ += effortToPlace(query_.bid.task, demand_);
    return lasting(place(scene_, query_, demand_, at, at + length_), query_.bid.task, length_);
  }

 private:
  int slotsAt(std::size_t site, Time at) {
    ++effort_;
    const Opening opening = openingOn(scene_, query_, lane(site), at, at + length_);
    return opening.hasNoCpus() ? 0 : demand_.slotsIn(site, opening.mostRoom());
  }

  const Scene& scene_;
  Query query_;
  const Demand& demand_;
  Duration length_;
  Tally tally_;
  std::int64_t& effort_;
};

}  // namespace

std::optional<Plan> Planner::startNow(const Bid& bid) { return startIn(bid, Demand(scene_, bid.task)); }

std::optional<Plan> Planner::startAtHome(const Bid& bid) {
  Demand demand(scene_, bid.task);
  demand.keepToHome();
  return startIn(bid, demand);
}

std::optional<Plan> Planner::startIn(const Bid& bid, const Demand& demand) {
  if (bid.task.total.cpus > scene_.model.nodes().totalCpus() - scene_.model.heldCpus()) return std::nullopt;
  return planBy(bid, demand, Evict::Nobody, scene_.now());
}

std::optional<Plan> Planner::claim(const Bid& bid) {
  const Model& model = scene_.model;
  const std::int64_t displaceable = mostDisplaceableCpus(model, bid);
  const std::int64_t comingFree = model.nodes().totalCpus() - model.heldCpus() + model.leavingCpus();
  if (displaceable == 0 || bid.task.total.cpus > comingFree + displaceable) return std::nullopt;
  // How long the victims take is known only once they are chosen, and the room must last that much longer.
  const Demand demand(scene_, bid.task);
  for (Time start = scene_.now();;) {
    auto plan = planBy(bid, demand, Evict::FromNow, start);
    if (!plan) return plan;
    if (plan->start <= start) return waitIfGentler(bid, demand, std::move(*plan));
    start = plan->start;
  }
}

Plan Planner::waitIfGentler(const Bid& bid, const Demand& whole, Plan claim) {
  if (claim.victims.empty()) return claim;
  std::set<Time> ends;
  std::vector<Share> useful = claim.shares;
  for (const auto& [end, task] : scene_.model.runsByEnd()) {
    if (end > claim.start) break;
    if (scene_.timeline().reckonedEnd(end) > claim.start) continue;
    ends.insert(scene_.timeline().reckonedEnd(end));
    useful.insert(useful.end(), task->shares.begin(), task->shares.end());
  }
  if (ends.empty()) return claim;
  const Demand demand = whole.narrowedToNodesOf(useful);
  const Duration length = claim.end - claim.start;
  Plan best = claim;
  for (const Time start : std::set{*ends.begin(), *ends.rbegin(), claim.start}) {
    auto plan = lasting(placeIn({bid, Evict::ByThen, claim.overstays}, demand, start, start + length),
                        bid.task, length);
    if (plan && harmOf(scene_, *plan) < harmOf(scene_, best)) best = std::move(*plan);
  }
  best.overstays = claim.overstays;
  return best;
}

std::optional<Plan> Planner::confirmClaim(const Bid& bid) {
  const Task& task = bid.task;
  const Plan& claim = *scene_.calendar.planOf(task);
  const Time now = scene_.now();
  const Duration length =
      task.frozen() ? task.fullLength(scene_.now()) : claim.granted + task.tier().spec.overtime;
  // A frozen task may have been swapped out since, and then needs more back than it claimed.
  const Demand demand = task.frozen() ? Demand(scene_, task) : Demand(scene_, task, claim.shares);
  // Victims that are late must not cost it the claim, so it asks for no later end than it had.
  auto plan = placeIn({bid, Evict::FromNow, claim.overstays}, demand, now, std::min(claim.end, now + length));
  // That may delay other plans a little, but it is no reason to run into what is set aside.
  const auto trespasses = [&](const Share& share) {
    const Resources asGuest = guestLimit(scene_, task, share.node, now, now + length, claim.overstays);
    return !share.amount.fitsIn(
        usable(asGuest.cappedAt(reservedLimit(scene_, task, share.node, now, now + length))));
  };
  if (!plan || std::ranges::any_of(claim.shares, trespasses)) return std::nullopt;
  plan->granted = claim.granted;
  plan->overstays = claim.overstays;
  plan->end = plan->victims.empty() ? std::max(claim.end, now + Duration{1}) : plan->start + length;
  return plan;
}

std::optional<Plan> Planner::earliest(const Bid& bid, Time notBefore) {
  return earliestIn(bid, Demand(scene_, bid.task), notBefore);
}

// Limits and the choice among switches or pieces depend on more than the nodes. So do some rights over
// victims, who are therefore chosen afresh before they are told.
bool Planner::isSettled(const Bid& bid) {
  const Task& task = bid.task;
  const Job& job = *task.job;
  const std::optional<std::size_t> confirmed = scene_.calendar.confirmationOf(task);
  if (!confirmed || task.frozen() || isLimited(job) || job.spec.switches || !job.arrangements.empty())
    return false;
  const Plan& plan = *scene_.calendar.planOf(task);
  if (plan.footing != bid.footing || nextStepOf(plan) <= scene_.now()) return false;
  std::vector<Share> changed;
  std::ranges::copy_if(plan.shares, std::back_inserter(changed), [&](const Share& share) {
    return scene_.timeline().hasChangedSince(*confirmed, share.node);
  });
  return (changed.empty() && !hasGainedRoom(bid, plan, *confirmed)) ||
         staysEarliest(bid, plan, std::move(changed));
}

// In a large group a promise keeps its nodes for as long as it can keep its start, and can have no earlier
// one.
bool Planner::staysEarliest(const Bid& bid, const Plan& plan, std::vector<Share> changed) {
  const Demand whole(scene_, bid.task);
  if (plan.claim || !plan.victims.empty() || !bid.task.account().ownNodes.empty() ||
      plan.end - plan.start != bid.task.fullLength(scene_.now()) ||
      !shortlists_.canServe(bid, whole, Evict::ByThen) ||
      shortlists_.mayHaveRoomBefore(bid, whole, plan.start))
    return false;
  if (changed.empty()) return true;
  const Demand own(scene_, bid.task, std::move(changed));
  effort_ += std::ssize(own);
  for (std::size_t site = 0; site < own.size(); ++site) {
    const Opening opening = openingOn(scene_, {bid, Evict::ByThen}, own.node(site), plan.start, plan.end);
    if (!own.isOpen(site) || own.slotsIn(site, opening.roomWith(opening.free)) == 0) return false;
  }
  return true;
}

// Whether a node that has changed since then could take a share by the plan's start.
bool Planner::hasGainedRoom(const Bid& bid, const Plan& plan, std::size_t changeCount) {
  const Task& task = bid.task;
  const Job& job = *task.job;
  std::vector<std::size_t> sites;
  for (const NodeIndex node : scene_.calendar.changedSince(changeCount)) {
    if (std::ranges::count(job.account->ownNodes, node) > 0) return true;
    if (const std::uint32_t site = scene_.membersFor(job).siteOf(node); site != Members::kNone)
      sites.push_back(site);
  }
  if (sites.empty()) return false;
  if (std::ranges::any_of(sites, vacancies_.testFor(bid, Evict::FromNow))) return true;
  const Demand changed = Demand(scene_, task).narrowedTo(sites);
  EarliestSearch search(scene_, bid, changed, effort_);
  for (std::size_t site = 0; site < sites.size(); ++site) {
    if (changed.isOpen(site) && search.hasSlotBy(site, plan.start)) return true;
  }
  return false;
}

std::optional<Plan> Planner::earliestOn(const Bid& bid, const std::vector<Share>& shares, Time notBefore) {
  return earliestIn(bid, Demand(scene_, bid.task, shares), notBefore);
}

std::optional<Plan> Planner::earliestIn(const Bid& bid, const Demand& demand, Time notBefore) {
  std::vector<Time> alsoAt;
  // From the start that it was promised, it need not respect a claim that overstays.
  if (const Plan* own = scene_.calendar.planOf(bid.task)) alsoAt.push_back(own->start);
  if (bid.task.job->spec.switches) alsoAt.push_back(bid.task.job->endOfWaitForSwitches());
  // Other plans hold its limits, also on nodes that this task cannot use.
  forEachHolder(*bid.task.job, [&](const Holder& holder) {
    if (!holder.limit) return;
    for (const Task* other : scene_.calendar.plannedIn(holder))
      alsoAt.push_back(scene_.calendar.planOf(*other)->end);
  });
  return search(bid, demand, Evict::ByThen, notBefore, [&](const Demand& nodes) {
    EarliestSearch search(scene_, bid, nodes, effort_);
    return scene_.timeline().earliestFit(notBefore, search, alsoAt);
  });
}

std::vector<Victim> Planner::victimsIfFreezingFreedAll(const Bid& bid) {
  if (mostDisplaceableCpus(scene_.model, bid) == 0) return {};
  const Query query{.bid = bid, .evict = Evict::FromNow, .freezingFreesAll = true};
  const auto plan =
      search(bid, Demand(scene_, bid.task), query.evict, scene_.now(), [&](const Demand& nodes) {
        return placeIn(query, nodes, scene_.now(), scene_.now() + bid.task.fullLength(scene_.now()));
      });
  return plan ? plan->victims : std::vector<Victim>{};
}

// Tries, for a task that starts by `start`: its full limit in peace, the longest gap that timeMin allows, and
// its full limit at the risk of being displaced.
std::optional<Plan> Planner::planBy(const Bid& bid, const Demand& whole, Evict evict, Time start) {
  const Task& task = bid.task;
  std::optional<Demand> vacant;
  if (!whole.isFixed()) {
    const bool hasShortlist = shortlists_.canServe(bid, whole, evict);
    const auto fewest = static_cast<std::size_t>(whole.need().minNodes);
    const std::size_t many =
        hasShortlist ? 2 * fewest + scene_.model.settings().mostNodesScanned / 8 : whole.size() + 1;
    const std::vector<std::size_t> sites =
        whole.keepsToHome() ? vacancies_.ownSitesOf(task) : vacancies_.sitesFor(bid, evict, start, many);
    if (sites.size() < fewest) return std::nullopt;
    if (sites.size() < many || whole.keepsToHome()) vacant.emplace(whole.narrowedTo(sites));
  }
  const auto attempt = [&](Duration length, bool yields) {
    const auto placeOn = [&](const Demand& nodes) {
      return placeIn({bid, evict, yields}, nodes, scene_.now(), start + length);
    };
    auto plan = vacant ? placeOn(*vacant) : search(bid, whole, evict, scene_.now(), placeOn);
    if (plan) plan->overstays = yields;
    return lasting(std::move(plan), task, length);
  };
  if (auto plan = attempt(task.fullLength(scene_.now()), false)) return plan;
  if (task.job->spec.timeMin) effort_ += std::ssize(whole);
  for (const Duration length : gapLengths(scene_, task, start)) {
    if (auto plan = attempt(length, false)) return plan;
  }
  const bool canYield = task.tier().preemptible() || isOpportunistic(*task.job);
  return canYield ? attempt(task.fullLength(scene_.now()), true) : std::nullopt;
}

std::optional<Plan> Planner::search(const Bid& bid, const Demand& demand, Evict evict, Time from,
                                    const Shortlists::Attempt& attempt) {
  if (!shortlists_.canServe(bid, demand, evict)) return attempt(demand);
  return shortlists_.tryInTurn(bid, demand, evict, from, attempt);
}

std::optional<Plan> Planner::placeIn(const Query& query, const Demand& demand, Time from, Time until) {
  auto plan = place(scene_, query, demand, from, until);
  effort_ += effortToPlace(query.bid.task, demand) + (plan && !plan->victims.empty() ? kEffortForVictims : 0);
  return plan;
}

bool isFreeNow(const Scene& scene, const Task& task, const std::vector<Share>& shares) {
  return std::ranges::all_of(shares, [&](const Share& share) {
    return share.amount.fitsIn(usable(scene.idleOn(share.node))) && !isShunned(scene, task, share.node);
  });
}

}  // namespace giveway::scheduler
