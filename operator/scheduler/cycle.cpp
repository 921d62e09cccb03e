#include "operator/scheduler/cycle.hpp"

#include "operator/scheduler/accounts.hpp"
#include "operator/scheduler/enforcement.hpp"
#include "operator/scheduler/lifecycle.hpp"
#include "operator/scheduler/planner.hpp"
#include "operator/scheduler/queue.hpp"

namespace giveway::scheduler {
namespace {

using LineList = std::vector<TaskSet*>;

Task& headOf(const TaskSet* line) { return **line->begin(); }

class Cycle {
 public:
  explicit Cycle(State& state) : state_(state) {}

  CycleResult run(bool isLast) {
    for (const int priority : state_.priorities()) guardLimits(priority);
    for (const int priority : state_.priorities()) startInOwnRoom(priority);
    for (const int priority : state_.priorities()) {
      thaw(priority);
      std::vector<Task*> holders = holdersAt(priority);
      followPlans(holders, Band::Floor);
      serveFloors(priority);
      followPlans(holders, Band::Ordinary);
      if (planMoved_ && !isLast) break;
      LineList lines = linesAt(priority);
      serveInOrder(priority, lines);
      backfill(lines);
      grantTurns(priority);
    }
    return {wake_, !planMoved_};
  }

 private:
  enum class Band { Floor, Ordinary };
  static Band bandOf(const Task& task) { return task.withinFloor ? Band::Floor : Band::Ordinary; }

  // The oldest task that its account's limit holds back, and when the limit will let it go.
  struct LimitGuard {
    const Task* task;
    Time until;
  };

  LineList linesAt(int priority) {
    Lines& lines = state_.lines[priority];
    LineList list;
    for (auto& [key, line] : lines) {
      if (!line.empty()) list.push_back(&line);
    }
    return list;
  }

  void guardLimits(int priority) {
    std::erase_if(state_.lines[priority], [](const auto& entry) { return entry.second.empty(); });
    std::map<const Account*, const Task*> oldest;
    for (const auto& [key, line] : state_.lines[priority]) {
      const Task& task = headOf(&line);
      if (!task.account().spec.limit) continue;
      const Task*& known = oldest[&task.account()];
      if (known == nullptr || OlderFirst{}(&task, known)) known = &task;
    }
    for (const auto& [account, task] : oldest) {
      const Time until = limitAllowsAt(state_, *task, task->cpus);
      if (until > state_.now()) guards_.try_emplace(account, LimitGuard{task, until});
    }
  }

  // Small jobs of one account must not keep its large one out for ever.
  bool mayGo(const Task& task, std::int64_t cpus) const {
    if (std::max(limitAllowsAt(state_, task, cpus), task.restsUntil) > state_.now()) return false;
    const auto guard = guards_.find(&task.account());
    if (guard == guards_.end() || task.plan || task.frozen() || guard->second.task == &task) return true;
    return task.priority() > guard->second.task->priority() ||
           state_.now() + task.job->limit <= guard->second.until;
  }

  bool allowed(const Task& task, const std::optional<Plan>& plan) const {
    return plan && (cpusOf(plan->shares) == task.cpus || mayGo(task, cpusOf(plan->shares)));
  }

  // Otherwise a guest of a higher tier would start there first, only to be displaced.
  void startInOwnRoom(int priority) {
    LineList lines = linesAt(priority);
    std::erase_if(lines, [](const TaskSet* line) { return !headOf(line).account().hasRoom; });
    serveLines(
        lines, [&](const Task& task) { return queueRank(state_, task); },
        [&](Task& task) {
          task.inTurn = true;
          if (!mayGo(task, task.cpus)) return false;
          const auto plan = planStart(state_, task, true);
          if (!allowed(task, plan)) return false;
          start(task, *plan);
          return true;
        });
  }

  void thaw(int priority) {
    for (Task* task : std::vector(state_.frozen.begin(), state_.frozen.end())) {
      if (task->priority() != priority || !task->frozen()) continue;
      task->inTurn = !task->record.outOfTurn;
      if (thawObstacle(*task) || !mayGo(*task, task->cpus) || !advance(*task))
        book(state_, *task, std::nullopt);
    }
  }

  std::vector<Task*> holdersAt(int priority) const {
    std::vector<Task*> holders = state_.holders;
    std::erase_if(holders, [&](const Task* task) { return task->priority() != priority; });
    return holders;
  }

  // Leaves in `holders` those that belong to a later band.
  void followPlans(std::vector<Task*>& holders, Band band) {
    for (Task* task : std::exchange(holders, {})) {
      task->withinFloor = staysWithinFloor(*task);
      if (bandOf(*task) > band) {
        holders.push_back(task);
      } else if (!mayGo(*task, task->cpus) || !advance(*task)) {
        dequeue(state_, *task);
        enqueue(state_, *task);
        planMoved_ = true;
      }
    }
  }

  void serveFloors(int priority) {
    LineList lines = linesAt(priority);
    std::erase_if(lines, [](const TaskSet* line) { return !headOf(line).account().spec.floor; });
    serveLines(
        lines, [&](const Task& task) { return queueRank(state_, task); },
        [&](Task& task) {
          task.inTurn = true;
          task.withinFloor = staysWithinFloor(task);
          if (!task.withinFloor || !mayGo(task, task.cpus)) return false;
          return goNow(task) || (hasFreeReservation(priority, Band::Floor) && reserve(task));
        });
  }

  // In queue order, until a task is blocked and can have no reservation. Those left in `lines` may backfill.
  void serveInOrder(int priority, LineList& lines) {
    while (!lines.empty()) {
      const auto first = std::ranges::min_element(
          lines, {}, [&](const TaskSet* line) { return queueRank(state_, headOf(line)); });
      TaskSet* line = *first;
      Task& task = headOf(line);
      const bool mayReserve = hasFreeReservation(priority, Band::Ordinary);
      if (!mayReserve && isBehindReservation(task)) return;
      grantTurns(priority);
      task.inTurn = true;
      task.withinFloor = staysWithinFloor(task);
      const bool eligible = mayGo(task, task.cpus);
      const bool placed = eligible && (goNow(task) || (mayReserve && reserve(task)));
      if (!placed || line->empty()) lines.erase(first);
      if (!placed && eligible && !mayReserve) return;
    }
  }

  void backfill(const LineList& lines) {
    const bool shortestFirst = state_.settings.backfillOrder == BackfillOrder::ShortestFirst;
    const auto order = [&](const Task& task) {
      return std::pair(shortestFirst ? task.job->limit : Duration{}, queueRank(state_, task));
    };
    LineList hopeful;
    for (TaskSet* line : lines) {
      Task& task = headOf(line);
      task.inTurn = false;
      task.withinFloor = staysWithinFloor(task);
      if (task.cpus <=
          state_.totalCpus - state_.heldCpus + state_.leavingCpus + mostDisplaceableCpus(state_, task))
        hopeful.push_back(line);
    }
    serveLines(hopeful, order, [&](Task& task) {
      task.inTurn = false;
      task.withinFloor = staysWithinFloor(task);
      return mayGo(task, task.cpus) && goNow(task);
    });
  }

  // Offers `serve` the first of all the lines' heads, again and again. A line whose head is not served is
  // dropped.
  template <class Order, class Serve>
  void serveLines(const LineList& lines, Order order, Serve serve) {
    std::map<decltype(order(std::declval<const Task&>())), TaskSet*> heads;
    for (TaskSet* line : lines) heads.emplace(order(headOf(line)), line);
    while (!heads.empty()) {
      TaskSet* line = heads.extract(heads.begin()).mapped();
      if (serve(headOf(line)) && !line->empty()) heads.emplace(order(headOf(line)), line);
    }
  }

  // An opportunistic run is safe once no older task waits, unless a plan already counts on its room.
  void grantTurns(int priority) {
    if (state_.outOfTurn.empty()) return;
    const Task* oldest = nullptr;
    const auto consider = [&](const Task* task) {
      oldest = oldest == nullptr || OlderFirst{}(task, oldest) ? task : oldest;
    };
    for (const TaskSet* line : linesAt(priority)) consider(&headOf(line));
    std::set<TaskKey> countedOn;
    for (const Task* holder : state_.holders) {
      if (holder->priority() == priority) consider(holder);
      if (holder->priority() > priority)
        countedOn.insert(holder->plan->victims.begin(), holder->plan->victims.end());
    }
    for (const Task* task : state_.frozen) {
      if (task->plan) countedOn.insert(task->plan->victims.begin(), task->plan->victims.end());
    }
    std::erase_if(state_.outOfTurn, [&](Task* task) {
      if (task->priority() != priority || countedOn.contains(task->key())) return false;
      if (oldest != nullptr && OlderFirst{}(oldest, task)) return false;
      task->record.outOfTurn = task->record.overstays = false;
      state_.changed.insert(task->job->id);
      return true;
    });
  }

  bool holdsReservation(const Task& task, int priority, Band band) const {
    return task.priority() == priority && !task.plan->claim && bandOf(task) == band;
  }

  bool hasFreeReservation(int priority, Band band) const {
    const auto taken = std::ranges::count_if(
        state_.holders, [&](const Task* task) { return holdsReservation(*task, priority, band); });
    return taken < state_.settings.reservations;
  }

  bool isBehindReservation(const Task& task) const {
    return std::ranges::any_of(state_.holders, [&](const Task* holder) {
      return holdsReservation(*holder, task.priority(), Band::Ordinary) &&
             queueRank(state_, *holder) < queueRank(state_, task);
    });
  }

  // Starts the task, or claims room for it.
  bool goNow(Task& task) {
    if (auto plan = planStart(state_, task); allowed(task, plan)) return follow(task, std::move(*plan));
    auto claim = planClaim(state_, task);
    return allowed(task, claim) && follow(task, std::move(*claim));
  }

  // A node that confirms a moment late would otherwise cost a holder its place before the later holders.
  bool unsettleThoseBehind(const Task& task) {
    bool any = false;
    for (auto other = std::ranges::find(state_.holders, &task) + 1; other != state_.holders.end(); ++other) {
      if (!holdsReservation(**other, task.priority(), bandOf(task))) continue;
      book(state_, **other, Plan{.start = state_.now(), .end = state_.now()});
      any = planMoved_ = true;
    }
    return any;
  }

  bool reserve(Task& task) {
    auto plan = planEarliest(state_, task, state_.now());
    const bool slips =
        task.waiting() && task.plan && plan && plan->start > std::max(task.plan->start, state_.now());
    if (slips && unsettleThoseBehind(task)) plan = planEarliest(state_, task, state_.now());
    if (!allowed(task, plan)) return false;
    task.reserved = task.inTurn || task.frozen();
    return follow(task, std::move(*plan));
  }

  // Improves the plan of a holder or a frozen task. Its old room is kept from everyone whom it does not rank
  // below, so the new plan is never later unless one of those took it.
  bool advance(Task& task) {
    if (task.holdsCpus) return reserve(task);  // not yet frozen, so not to be thawed
    const bool hasClaim = task.plan && task.plan->claim;
    auto claim = hasClaim ? confirmClaim(state_, task) : std::nullopt;
    // Room that opens elsewhere because of its own claim is no reason to waste the victims.
    const bool justMade = task.victimsToldAt == state_.now();
    if (claim && (justMade || (claim->victims.empty() && isFreeNow(state_, claim->shares))))
      return follow(task, std::move(*claim));
    if (auto plan = planStart(state_, task); allowed(task, plan)) return follow(task, std::move(*plan));
    if (!claim) claim = planClaim(state_, task);
    // Victims who are told only now may take longer than the wait that was promised.
    const bool tooSlow =
        claim && task.plan && !hasClaim && task.plan->start > state_.now() && claim->start > task.plan->start;
    if (allowed(task, claim) && !tooSlow) return follow(task, std::move(*claim));
    return (task.reserved || task.frozen()) && reserve(task);
  }

  void noteMove(const Task& task) {
    const auto isOtherReservation = [&](const Task* other) { return other != &task && !other->plan->claim; };
    planMoved_ =
        planMoved_ || !state_.frozen.empty() || std::ranges::any_of(state_.holders, isOtherReservation);
  }

  // The plans that it runs into were made without it, and may have to tell it to go before any other event.
  void start(Task& task, const Plan& plan) {
    const bool hadPlan = task.plan.has_value();
    if (hadPlan && !task.plan->claim) noteMove(task);
    launch(state_, task, plan);
    const Time end = state_.now() + task.remainingAt(state_.now());
    for (const Share& share : task.shares) {
      // An owner that its plan held back may be able to displace it.
      planMoved_ = planMoved_ || (hadPlan && !state_.nodes[share.node].rooms.empty());
      for (const Span& span : state_.timeline.spans(share.node)) {
        if (span.tag.use != Use::Planned || span.begin >= end || span.begin <= state_.now()) continue;
        if (task.tier().preemptible()) planMoved_ = true;  // the holder may now choose other victims
        const Time tellAt = span.begin - noticeFor(task);
        if (task.record.overstays && tellAt > state_.now()) wake_ = std::min(wake_, tellAt);
      }
    }
  }

  // Launches the task if its room is free. Otherwise books the plan and tells the victims whose time has
  // come.
  bool follow(Task& task, Plan plan) {
    const bool due = plan.claim || plan.start <= state_.now();
    if (due && plan.victims.empty() && !task.holdsCpus && isFreeNow(state_, plan.shares)) {
      start(task, plan);
      return true;
    }
    const bool moves =
        task.plan ? task.plan->end != plan.end || task.plan->shares != plan.shares : task.frozen();
    if (moves && !plan.claim) noteMove(task);
    const std::vector<TaskKey> victims = std::exchange(plan.victims, {});
    hold(state_, task, std::move(plan));
    for (const TaskKey key : victims) {
      Task& victim = *state_.find(key);
      // A freeze takes no time, so it waits until nothing else is in the way.
      const bool freezes = victim.tier().spec.onPreemption == api::OnPreemption::Suspend;
      const Time tellAt = task.plan->start - noticeFor(victim);
      if (!task.holdsCpus && (due || (!freezes && tellAt <= state_.now()))) {
        preempt(state_, victim, task);
        planMoved_ = planMoved_ || freezes;  // its thaw is yet to be planned
        continue;
      }
      task.plan->victims.push_back(key);
      if (tellAt > state_.now()) wake_ = std::min(wake_, tellAt);
    }
    return true;
  }

  State& state_;
  std::map<const Account*, LimitGuard> guards_;
  Time wake_ = kNever;
  bool planMoved_ = false;
};

}  // namespace

CycleResult runCycle(State& state, bool isLast) { return Cycle(state).run(isLast); }

}  // namespace giveway::scheduler
