#include "operator/scheduler/cycle/pass.hpp"

#include <queue>

#include "operator/scheduler/cycle/dispatcher.hpp"
#include "operator/scheduler/cycle/line_order.hpp"
#include "operator/scheduler/cycle/queueing.hpp"
#include "operator/scheduler/policy/eligibility.hpp"
#include "operator/scheduler/policy/order.hpp"
#include "operator/scheduler/policy/quotas.hpp"

namespace giveway::scheduler {
namespace {

class Pass {
 public:
  Pass(Model& model, Planner& planner, Watch& watch, PassProgress& progress, const PassOptions& options)
      : model_(model),
        planner_(planner),
        watch_(watch),
        scene_(planner.scene()),
        dispatcher_(model, planner, progress),
        progress_(progress),
        options_(options) {}

  PassResult run() {
    model_.dropEmptyLines();
    watch_.catchUp();
    const std::vector<int> priorities = model_.tiers().priorities();
    for (const int priority : priorities) dispatcher_.guardLimits(priority);
    // Owners come first, or a guest of a higher tier would start on their nodes only to be displaced.
    for (const int priority : priorities) startAtHome(priority);
    for (const int priority : priorities) {
      thaw(priority);
      const std::vector<const Task*> beyondFloors = improvePlansWithinFloors(priority);
      serveFloors(priority);
      improvePlans(beyondFloors);
      if (isPaused_ || (!progress_.reruns.empty() && !options_.isLast)) break;
      backfill(priority, serveInOrder(priority));
      makeOutOfTurnRunsSafe(priority);
    }
    if (isPaused_) progress_.turnedAway.insert(turnedAway_.begin(), turnedAway_.end());
    return {!isPaused_, effort_, std::min(dispatcher_.wake(), watch_.nextVictimOfThaw())};
  }

 private:
  void startAtHome(int priority) {
    Lines lines = model_.queue().awakeAt(priority);
    std::erase_if(lines, [](const Line* line) { return line->oldest().account().ownNodes.empty(); });
    serveHeads(lines, Step::AtHome, [&](const Task& task) {
      return dispatcher_.mayGo(task) && dispatcher_.startAtHome({task, footingOf(scene_, task, true)});
    });
  }

  // Frozen tasks come before all that wait in their priority.
  void thaw(int priority) {
    for (const Task* task = watch_.nextRestlessFrozen(priority, nullptr); task != nullptr;
         task = watch_.nextRestlessFrozen(priority, task)) {
      const Bid bid{*task, footingOf(scene_, *task, !task->record.outOfTurn)};
      const bool thawsOrHasPlan =
          !task->record.dumping && !whyParked(*task) && dispatcher_.mayGo(*task) && dispatcher_.improve(bid);
      if (!thawsOrHasPlan) model_.withdraw(*task);
      watch_.noteLookAt(*task);
    }
  }

  // Returns the other planned tasks of the priority.
  std::vector<const Task*> improvePlansWithinFloors(int priority) {
    std::vector<const Task*> others;
    for (const Task* task : std::vector(model_.queue().planned())) {
      if (task->priority() != priority) continue;
      const Bid bid = renewBid(*task);
      bid.footing.withinFloor ? improvePlan(bid) : others.push_back(task);
    }
    return others;
  }

  void improvePlans(const std::vector<const Task*>& tasks) {
    for (const Task* task : tasks) improvePlan(renewBid(*task));
  }

  // Tasks that keep their account within its floor go first, whatever the account has used.
  void serveFloors(int priority) {
    Lines lines = model_.queue().linesAt(priority, [priority](const Holder* holder) {
      while (holder != nullptr && !holder->floor) holder = holder->parent;
      return holder != nullptr && (aboveFloor(*holder, priority) * -1).positive().any();
    });
    std::erase_if(lines, [this](const Line* line) { return !staysWithinFloor(scene_, line->oldest()); });
    serveHeads(lines, Step::Floor, [&](const Task& task) {
      const Bid bid{task, footingOf(scene_, task, true)};
      if (!bid.footing.withinFloor || !dispatcher_.mayGo(task)) return false;
      return dispatcher_.goNow(bid) || (hasPromiseToGive(priority, true) && dispatcher_.promise(bid));
    });
  }

  // In queue order, until a task is blocked and no promise is left for it. Returns the lines that were turned
  // away.
  std::set<const Line*> serveInOrder(int priority) {
    for (;;) {
      std::set<const Line*> tried;
      Offer last = Offer::Served;
      for (const Task* task : overdueInLine(model_, priority)) {
        const Time nextTurn = model_.now() + pauseAfterOverdue(model_, *task);
        last = offerInTurn(*task);
        if (task->line == nullptr) model_.deferOverdue(priority, nextTurn);
        if (last != Offer::Passed) break;
      }
      LinesInOrder lines(model_, priority);
      while (const Line* line = !isPaused_ && (last == Offer::Served || last == Offer::Passed)
                                    ? lines.takeFirst()
                                    : nullptr) {
        effort_ += lines.takeEffort();
        last = offerInTurn(headOf(line));
        if (last == Offer::Served) lines.putBack();
        if (last == Offer::Passed || last == Offer::Blocked) tried.insert(line);
      }
      if (last != Offer::Overtook) return tried;
    }
  }

  enum class Offer {
    Served,
    Overtook,  // it is served, and has sent others back to their lines
    Passed,    // it waits, and the next may be tried
    Blocked,
    BehindPromise,
  };

  Offer offerInTurn(const Task& task) {
    const bool mayPromise = hasPromiseToGive(task.priority(), false);
    if (!mayPromise && isBehindPromise(task)) return Offer::BehindPromise;
    const bool mayGo = dispatcher_.mayGo(task);
    bool overtook = false;
    const bool served = offer(task, Step::InOrder, [&] {
      makeOutOfTurnRunsSafe(task.priority());
      const Bid bid{task, footingOf(scene_, task, true)};
      if (!mayGo || dispatcher_.goNow(bid)) return mayGo;
      overtook = dispatcher_.overtakePromises(bid);
      return (overtook && dispatcher_.goNow(bid)) || ((mayPromise || overtook) && dispatcher_.promise(bid));
    });
    if (overtook) return Offer::Overtook;
    // A task that only a limit holds back does not block the others.
    return served ? Offer::Served : mayGo && !mayPromise ? Offer::Blocked : Offer::Passed;
  }

  const Task& headOf(const Line* line) const { return line->head(model_.accounts()); }

  // Whatever fits now without delaying a plan.
  void backfill(int priority, const std::set<const Line*>& triedInTurn) {
    const std::size_t changeCount = scene_.timeline().changeCount();
    watch_.catchUp();
    LinesInBatches batches(planner_, priority, watch_.newsFor(priority));
    for (Lines lines; !isPaused_ && !(lines = batches.takeBatch()).empty();) {
      for (const Line* line : lines) model_.wake(*line);
      std::erase_if(lines, [&](const Line* line) { return triedInTurn.contains(line); });
      serveHeads(lines, Step::Backfill, [&](const Task& task) {
        const Bid bid{task, footingOf(scene_, task, false)};
        if (dispatcher_.mayGo(task) && dispatcher_.goNow(bid)) return true;
        if (lacksOnlyRoom(bid)) model_.sendToSleep(*task.line, wantOf(task));
        return false;
      });
    }
    if (!isPaused_) watch_.noteBackfill(priority, changeCount);
  }

  // Of a task that has been turned away: it will be again, until some node changes.
  bool lacksOnlyRoom(const Bid& bid) const {
    const Task& task = bid.task;
    if (task.awaitsRestore() || task.victimsToldAt) return false;
    if (dependsOnNodesAlone(task, scene_.now())) return true;
    return task.account().ownNodes.empty() &&
           !planner_.vacancies().suffice(task.tier(), wantOf(task), task.job->limit);
  }

  // A run that started out of turn is safe once no older task waits, unless a plan counts on its room.
  void makeOutOfTurnRunsSafe(int priority) {
    if (model_.outOfTurn().empty()) return;
    const Task* oldest = model_.queue().oldestInLine(priority);
    const auto consider = [&](const Task* task) {
      oldest = oldest == nullptr || OlderFirst{}(task, oldest) ? task : oldest;
    };
    if (oldest != nullptr && OlderFirst{}(oldest, *model_.outOfTurn().begin())) return;
    effort_ += std::ssize(model_.outOfTurn());
    std::set<TaskKey> countedOn;
    const auto noteVictimsOf = [&](const Task* task) {
      const Plan* plan = scene_.calendar.planOf(*task);
      if (plan == nullptr) return;
      for (const Victim& victim : plan->victims) countedOn.insert(victim.task);
    };
    for (const Task* planned : model_.queue().planned()) {
      if (planned->priority() == priority) consider(planned);
      if (planned->priority() >= priority) noteVictimsOf(planned);
    }
    std::ranges::for_each(model_.frozen(), noteVictimsOf);
    for (const Task* task : std::vector(model_.outOfTurn().begin(), model_.outOfTurn().end())) {
      if (oldest != nullptr && OlderFirst{}(oldest, task)) break;
      if (task->priority() != priority || countedOn.contains(task->key())) continue;
      api::TaskRecord record = task->record;
      record.outOfTurn = record.overstays = false;
      model_.rewrite(*task, std::move(record), task->reason);
      model_.journal().noteChange(task->job->id);
    }
  }

  // Its account may have crossed its floor since the plan was made, and others go by what the plan says.
  Bid renewBid(const Task& task) {
    const Plan& plan = *scene_.calendar.planOf(task);
    Footing footing = footingOf(scene_, task, plan.footing.inTurn);
    footing.promised = plan.footing.promised;
    if (footing == plan.footing) return {task, footing};
    Plan renewed = plan;
    renewed.footing = footing;
    model_.book(task, std::move(renewed));
    return {task, footing};
  }

  void improvePlan(const Bid& bid) {
    if (dispatcher_.mayGo(bid.task) && dispatcher_.improve(bid)) return;
    sendBackToLine(model_, bid.task);
    progress_.reruns.insert(Rerun::PlanLost);
  }

  bool hasPromiseToGive(int priority, bool withinFloor) const {
    const auto holdsOne = [&](const Task* task) {
      return holdsPromise(scene_.calendar, *task, priority, withinFloor);
    };
    return std::ranges::count_if(model_.queue().planned(), holdsOne) < model_.settings().promises;
  }

  bool isBehindPromise(const Task& task) const {
    return std::ranges::any_of(model_.queue().planned(), [&](const Task* other) {
      return holdsPromise(scene_.calendar, *other, task.priority(), false) &&
             queueRank(model_, *other) < queueRank(model_, task);
    });
  }

  // Offers `serve` the first of all the lines' heads, again and again. A line whose head is turned away is
  // dropped.
  template <class Serve>
  void serveHeads(const Lines& lines, Step step, Serve serve) {
    using Head = std::pair<QueueRank, const Line*>;
    const auto headFor = [&](const Line* line) { return Head(rankInTree(model_, headOf(line)), line); };
    std::vector<Head> heads(lines.size());
    std::ranges::transform(lines, heads.begin(), headFor);
    std::priority_queue order(std::greater<Head>{}, std::move(heads));
    while (!order.empty() && !isPaused_) {
      const Line* line = std::get<const Line*>(order.top());
      order.pop();
      // Each start makes its user's ranks worse.
      if (Head fresh = headFor(line); !order.empty() && order.top() < fresh) {
        order.push(std::move(fresh));
        ++effort_;
        continue;
      }
      const Task& task = headOf(line);
      if (offer(task, step, [&] { return serve(task); }) && !line->empty()) order.push(headFor(line));
    }
  }

  // Every try of a task in line goes through here, so that the pass can pause when its effort is spent.
  template <class Serve>
  bool offer(const Task& task, Step step, Serve serve) {
    if (progress_.turnedAway.contains({task.id, step})) return false;
    isPaused_ = isPaused_ || effort_ >= options_.effort;
    if (isPaused_) return false;
    const std::int64_t before = dispatcher_.effort();
    const bool served = serve();
    effort_ += 1 + dispatcher_.effort() - before;
    if (!served) turnedAway_.emplace_back(task.id, step);
    return served;
  }

  Model& model_;
  Planner& planner_;
  Watch& watch_;
  const Scene& scene_;
  Dispatcher dispatcher_;
  PassProgress& progress_;
  PassOptions options_;
  std::vector<std::pair<JobId, Step>> turnedAway_;
  std::int64_t effort_ = 0;
  bool isPaused_ = false;
};

}  // namespace

PassResult runPass(Model& model, Planner& planner, Watch& watch, PassProgress& progress,
                   const PassOptions& options) {
  return Pass(model, planner, watch, progress, options).run();
}

}  // namespace giveway::scheduler
