#include "operator/scheduler/policy/rights.hpp"

#include "operator/scheduler/policy/quotas.hpp"
#include "operator/scheduler/policy/set_asides.hpp"

namespace giveway::scheduler {
namespace {

// A task is not started for less than this.
constexpr Duration kShortestUsefulRun = std::chrono::seconds{1};
// Until this age, an out-of-turn run gives way to an opportunistic job that has never run.
constexpr Duration kYoung = std::chrono::minutes{10};
constexpr Duration kYoungInShortGap = std::chrono::hours{1};  // such a run may well be lost anyway

// A task that has frozen another this often, and has not started for it, leaves that one alone.
constexpr int kMostVainFreezes = 3;

// Which of two tasks the node is set aside for, if it is for only one of them.
enum class Host { Neither, First, Second };

Host hostOf(const Scene& scene, const Task& first, const Task& second, NodeIndex node, Time at) {
  if (scene.node(node).setAsides.empty()) return Host::Neither;
  const bool firstIsAtHome = isAtHome(scene, first, node, at);
  if (firstIsAtHome == isAtHome(scene, second, node, at)) return Host::Neither;
  return firstIsAtHome ? Host::First : Host::Second;
}

bool floorAllows(const Bid& bid, const Task& other) {
  if (!bid.footing.withinFloor || &bid.task.tier() != &other.tier() || !other.tier().preemptible())
    return false;
  if (bid.task.job->standsForAll) return true;
  const Holder* own = floorHolderOf(*bid.task.job);
  const Holder& protector = protectorOf(other, bid.task);
  const Amounts counted = countedByFloor(protector, other);
  const Amounts above = aboveFloor(protector, other.priority()).only(counted.positive());
  return own != nullptr && !own->covers(*other.job) && (other.running() ? counted : Amounts{}).fitsIn(above);
}

bool turnAllows(Time now, const Bid& bid, const Task& other, Time at) {
  if (!other.record.outOfTurn || bid.task.priority() < other.priority()) return false;
  if (bid.footing.inTurn && other.record.overstays) return true;
  const Duration ran = other.ranAt(at);
  const Duration young = other.record.overstays ? kYoungInShortGap : kYoung;
  return wantsFirstTry(bid.task) && other.running() && at == now && ran >= kFirstTry && ran < young;
}

Right rightOver(const Scene& scene, const Bid& bid, const Task& other, NodeIndex node, Time at) {
  if (!other.tier().preemptible() && !other.record.outOfTurn) return Right::None;
  const Host host = hostOf(scene, bid.task, other, node, at);
  if (host == Host::Second) return Right::None;
  if (host == Host::First && other.tier().preemptible()) return Right::Owner;
  if (bid.task.tier().preempts(other.tier())) return Right::Tier;
  if (floorAllows(bid, other)) return Right::Floor;
  return turnAllows(scene.now(), bid, other, at) ? Right::Turn : Right::None;
}

}  // namespace

Right rightToDisplace(const Scene& scene, const Bid& bid, const Task& other, NodeIndex node, Time at) {
  if (!bid.footing.mayDisplace || &other == &bid.task) return Right::None;
  const auto freezes = bid.task.freezes.find(other.id);
  if (other.running() && freezes != bid.task.freezes.end() && freezes->second >= kMostVainFreezes)
    return Right::None;
  const Right right = rightOver(scene, bid, other, node, at);
  if (right != Right::None || !other.frozen()) return right;
  // Some rights are only over a task that runs, and a swap can be ordered only after the freeze.
  const bool isFrozenForIt = bid.task.victimsToldAt && other.displacedBy.contains(bid.task.id);
  return other.record.parkedSince || isFrozenForIt ? Right::Harmless : Right::None;
}

Time protectedUntil(Time now, const Task& victim, Right right) {
  if (right == Right::Owner || victim.frozen()) return now;
  return now + std::max(victim.tier().spec.minRuntime - victim.ranAt(now), Duration{});
}

bool mayYieldTo(const Scene& scene, const Bid& bid, const Span& planned, NodeIndex node, Time start) {
  const Task& task = bid.task;
  const Bid other = planned.tag.bid();
  const Way way = wayOf(task);
  const Duration gap = planned.begin - start - way.notice;
  const Host host = hostOf(scene, other.task, task, node, planned.begin);
  if (host == Host::Second ||
      gap < std::max(task.tier().spec.minRuntime - task.record.ranFor, kShortestUsefulRun))
    return false;
  if (!other.footing.mayDisplace) return false;
  if (other.task.victimsToldAt) return false;  // or its victims could come back, only to be told again
  // A job that a preemption would cancel is not started only to be cancelled.
  if (way.comesBack() && (host == Host::First || other.task.tier().preempts(task.tier()))) return true;

  if (!other.footing.inTurn || other.task.priority() < task.priority()) return false;
  if (task.frozen()) return task.record.outOfTurn && task.record.overstays;
  return wantsFirstTry(task) && !bid.footing.promised && gap > kFirstTry;
}

bool outranks(const Scene& scene, const Bid& bid, const Span& planned, NodeIndex node, Time at) {
  const Task& task = bid.task;
  const Task& other = *planned.tag.task;
  const Plan& plan = *planned.tag.plan;
  // A victim that ranks higher on another node could push its preemptor back, return, and be told again.
  if (task.waiting() && task.reason == Reason::Preempted && other.victimsToldAt) return false;
  if (plan.claim && !other.frozen() && !bid.footing.mayDisplace) return false;
  if (const Host host = hostOf(scene, task, other, node, at); host != Host::Neither)
    return host == Host::First;
  // A claim that overstays was made on the terms that it gives way to the promise once it runs.
  if (plan.claim && plan.overstays && bid.footing.promised && task.priority() == other.priority()) {
    const Plan* own = scene.calendar.planOf(task);
    if (own != nullptr && !own->claim && at >= own->start && own->start > plan.start) return true;
  }
  // Room that was freed for a job stays its own, except against one that would only displace it there.
  if (plan.claim && !other.frozen())
    return task.tier().preempts(other.tier()) || (!other.victimsToldAt && floorAllows(bid, other));
  if (task.priority() != other.priority()) return task.priority() > other.priority();
  if (plan.claim) return false;
  if (other.frozen()) return task.frozen() && OlderFirst{}(&task, &other);
  if (task.frozen()) return !(task.record.outOfTurn && task.record.overstays);
  return bid.footing.withinFloor && !plan.footing.withinFloor;
}

std::int64_t mostDisplaceableCpus(const Model& model, const Bid& bid) {
  const Task& task = bid.task;
  if (!bid.footing.mayDisplace) return 0;
  if (!task.account().ownNodes.empty()) return model.heldCpus();
  std::int64_t cpus = bid.footing.withinFloor && task.tier().preemptible() ? task.tier().runningCpus : 0;
  for (const Tier* tier : task.tier().victims) cpus += tier->runningCpus;
  // Displacing a frozen task frees no CPUs, but the sum must not be 0 while there is memory to be had.
  if (!model.frozen().empty()) ++cpus;
  if (!bid.footing.inTurn && !wantsFirstTry(task)) return cpus;
  for (const Task* other : model.outOfTurn()) {
    if (other->running() && turnAllows(model.now(), bid, *other, model.now())) cpus += other->total.cpus;
  }
  return cpus;
}

}  // namespace giveway::scheduler
