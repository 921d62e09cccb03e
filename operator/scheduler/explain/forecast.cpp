#include "operator/scheduler/explain/forecast.hpp"

#include <cmath>
#include <deque>

#include "api/hostlist.hpp"
#include "operator/scheduler/explain/backlog.hpp"
#include "operator/scheduler/explain/waiting.hpp"
#include "operator/scheduler/explain/words.hpp"
#include "operator/scheduler/policy/eligibility.hpp"
#include "operator/scheduler/policy/order.hpp"
#include "operator/scheduler/policy/quotas.hpp"

namespace giveway::scheduler {
namespace {

constexpr std::size_t kMostVictimsNamed = 50;
constexpr std::size_t kMostHeldForeseen = 10'000;  // the newest

class Forecaster {
 public:
  explicit Forecaster(const Model& model) : model_(model), draft_(model.calendar()) {}

  std::map<JobId, Prospect> run() {
    const std::vector<int> priorities = model_.tiers().priorities();
    for (const int priority : priorities) {
      effortEnds_ = planner_.effort() + model_.settings().forecastEffort / std::ssize(priorities);
      foreseeLevel(priority);
    }
    return std::move(prospects_);
  }

 private:
  // A task in line, or a stand-in for the first task of a held or deferred job.
  struct Entrant {
    bool isBeyondFloor = true;
    QueueRank rank;
    const Task* task = nullptr;
    bool isStandIn = false;
    auto operator<=>(const Entrant&) const = default;
  };

  // Stand-ins that ask the same get the same answer.
  using Question = std::pair<LineKey, Time>;
  using Answers = std::map<Question, std::optional<Plan>>;
  Question questionOf(const Task& task) const {
    return {lineKeyOf(task), earliestStartOf(model_, *task.job)};
  }
  bool hasEffortLeft() const { return planner_.effort() < effortEnds_; }

  void foreseeLevel(int priority) {
    const Task* ahead = nullptr;
    for (const Task* task : model_.frozen()) {
      if (task->priority() != priority || task->record.dumping) continue;
      draft_.planOf(*task) != nullptr ? foreseePlanned(*task)
                                      : record(*task, nullptr, explainFreeze(planner_, *task));
    }
    for (const Task* task : model_.queue().planned()) {
      if (task->priority() == priority) foreseePlanned(*(ahead = task));
    }
    const std::vector<Entrant> entrants = entrantsAt(priority);
    // Backfill owes nothing to tasks that have no promise, so this is asked before those are pencilled in.
    Answers atOnce;
    for (auto entrant = entrants.rbegin(); entrant != entrants.rend() && hasEffortLeft(); ++entrant) {
      if (!entrant->isStandIn) continue;
      const auto [answer, isNew] = atOnce.try_emplace(questionOf(*entrant->task));
      if (isNew) answer->second = planAtOnce(*entrant->task);
    }
    int foreseen = 0;
    Answers inTurn;
    for (const Entrant& entrant : entrants) {
      const Task& task = *entrant.task;
      if (entrant.isStandIn) {
        foreseeStandIn(task, atOnce, inTurn);
        continue;
      }
      if (foreseen++ < model_.settings().forecastDepth && hasEffortLeft()) {
        if (foreseeInLine(task, ahead)) ahead = &task;
        inTurn.clear();
      } else {
        backlog_.add(task);
      }
      backlog_.addRestOfArray(task);
    }
    for (const Task* task : std::exchange(farBack_, {})) {
      backlog_.add(*task);
      backlog_.addRestOfArray(*task);
    }
  }

  std::vector<Entrant> entrantsAt(int priority) {
    const int depth = model_.settings().forecastDepth;
    std::vector<Entrant> entrants;
    const auto addStandIn = [&](const Job& job) {
      if (job.tier->spec.priority != priority || job.doneCount == job.taskCount() || job.hasProcesses())
        return;
      const Task& task = standIns_.emplace_back(
          Task{.job = &job, .id = job.id, .submitted = job.submitted(), .total = job.least});
      entrants.push_back({!staysWithinFloor(scene(), task), queueRank(model_, task), &task, true});
    };
    for (const auto& [time, id] : model_.agenda().deferred()) {
      if (std::cmp_greater_equal(entrants.size(), depth)) break;
      const Job* job = model_.jobs().find(id);
      if (job != nullptr && job->obstacle && reasonOf(*job->obstacle) == Reason::BeginTime) addStandIn(*job);
    }
    const std::set<JobId>& held = model_.jobs().held();
    for (auto id = held.rbegin(); id != held.rend() && entrants.size() < kMostHeldForeseen; ++id)
      addStandIn(model_.jobs().at(*id));
    // A stand-in may be behind the whole queue. Without any, the front of each line is enough.
    const bool needsWholeQueue = !entrants.empty();
    for (const Line* line : model_.queue().linesAt(priority)) {
      const Task* head = &line->head(model_.accounts());
      for (const TaskSet* own : line->byMember()) {
        int taken = 0;
        for (const Task* task : *own) {
          if (!needsWholeQueue && taken++ >= depth) {
            farBack_.push_back(task);
            continue;
          }
          // A floor is soon used up, so only a line's head counts on it.
          entrants.push_back(
              {task != head || !staysWithinFloor(scene(), *task), queueRank(model_, *task), task});
        }
      }
    }
    std::ranges::sort(entrants);
    return entrants;
  }

  // Its plan holds, unless tasks of a higher priority that were pencilled in before it will need the room.
  void foreseePlanned(const Task& task) {
    if (!hasEffortLeft()) return record(task, draft_.planOf(task), std::nullopt);
    const Cause why = explainPlan(planner_, task);
    const Plan& plan = *draft_.planOf(task);
    if (!plan.claim && hasPencilled_)
      draft_.book(task, planBehindBacklog({task, plan.footing}, model_.now(), model_.now()));
    record(task, draft_.planOf(task), why);
  }

  // Returns whether it has a start.
  bool foreseeInLine(const Task& task, const Task* ahead) {
    const std::optional<Cause> atLimit = explainLimit(scene(), task);
    const Bid bid{task, footingOf(scene(), task, true)};
    draft_.book(task, planInTurn(bid));
    hasPencilled_ = true;
    const Plan* plan = draft_.planOf(task);
    const auto why = [&]() -> Cause {
      if (atLimit) return *atLimit;
      if (plan == nullptr) return explainNoPlan(planner_, bid);
      if (ahead == nullptr) return explainPlan(planner_, task);
      if (const auto gap = explainGap(scene(), task); gap && gap->kind == Because::TooLongForGap) return *gap;
      return explainRestraint(planner_, bid)
          .value_or(Cause{.kind = Because::BehindJob, .job = ahead->name()});
    };
    record(task, plan, why());
    return plan != nullptr;
  }

  void foreseeStandIn(const Task& task, const Answers& atOnce, Answers& inTurn) {
    const Question question = questionOf(task);
    const auto now = atOnce.find(question);
    if (now == atOnce.end()) return;
    if (now->second) return record(task, &*now->second, std::nullopt);
    if (!inTurn.contains(question)) {
      if (!hasEffortLeft()) return;
      inTurn[question] = planInTurn({task, footingOf(scene(), task, true)});
    }
    const std::optional<Plan>& later = inTurn[question];
    record(task, later ? &*later : nullptr, std::nullopt);
  }

  std::optional<Plan> planAtOnce(const Task& task) {
    const bool isDue = earliestStartOf(model_, *task.job) <= model_.now();
    if (!isDue || isOutOfBudget(*task.job) || !limitCanHaveRoom(scene(), task)) return std::nullopt;
    const Bid bid{task, footingOf(scene(), task, false)};
    auto plan = planner_.startNow(bid);
    return plan ? plan : planner_.claim(bid);
  }

  std::optional<Plan> planInTurn(const Bid& bid) {
    const Task& task = bid.task;
    const Time allowed = limitAllowsAt(scene(), task);
    if (allowed == kNever || isOutOfBudget(*task.job)) return std::nullopt;
    return planBehindBacklog(bid, allowed, earliestStartOf(model_, *task.job));
  }

  std::optional<Plan> planBehindBacklog(const Bid& bid, Time allowed, Time opens) {
    auto plan = planner_.earliest(bid, std::max(allowed, opens));
    const Duration delay = plan ? backlog_.delayFor(*bid.task.job) : Duration{};
    if (delay == Duration{}) return plan;
    // The backlog runs from when there is room, also while this job is deferred.
    if (opens > model_.now()) plan = planner_.earliest(bid, allowed).value_or(*plan);
    return planner_.earliest(bid, std::max(plan->start + delay, opens));
  }

  // An array's prospect is that of its first task to be foreseen.
  void record(const Task& task, const Plan* plan, const std::optional<Cause>& why) {
    const Job& job = *task.job;
    const auto [entry, added] = prospects_.try_emplace(job.id, Prospect{.why = why});
    if (!added) return;
    api::Forecast& forecast = entry->second.forecast;
    if (plan != nullptr) {
      forecast.startTime = std::max(plan->start, model_.now());
      forecast.victims = victimNames(task, *plan);
      forecast.victimsMemory = memoryOfVictims(*plan);
    }
    if (job.spec.hold && !task.frozen()) addEstimate(forecast, job, plan);
  }

  // What a held job would get and cost.
  void addEstimate(api::Forecast& forecast, const Job& job, const Plan* plan) const {
    const Resources total = plan != nullptr ? totalOf(plan->shares) : job.least;
    const double length =
        seconds(plan != nullptr ? plan->granted : job.limit) * (job.taskCount() - job.doneCount);
    const api::Spent cost = costOf(*job.tier, total.cpus, total.gpus) * length;
    double weight = plan != nullptr ? 0 : static_cast<double>(total.cpus);
    for (const Share& share : plan != nullptr ? plan->shares : std::vector<Share>())
      weight += static_cast<double>(model_.nodes().weightOf(share.node, share.amount)) / 1000;
    const double usage = weight * job.tier->spec.usageFactor * length;
    forecast.priorityAfter = std::round(model_.accounts().fairShare(*job.account, usage) * 100) / 100;
    forecast.withinBudget = true;
    for (const Account* account = job.account; account != nullptr && cost.cpuSeconds > 0;
         account = account->above()) {
      const api::Spent left = account->leftAt(model_.now()) - cost;
      if (left.cpuSeconds < 0 || (cost.gpuSeconds > 0 && left.gpuSeconds < 0)) forecast.withinBudget = false;
    }
    if (plan == nullptr) return;
    std::vector<std::string> nodes;
    nodes.reserve(plan->shares.size());
    for (const Share& share : plan->shares) nodes.push_back(scene().node(share.node).name);
    forecast.nodes = api::compressHostlist(nodes);
  }

  std::optional<api::VictimsMemory> memoryOfVictims(const Plan& plan) const {
    api::VictimsMemory memory;
    for (const Victim& victim : plan.victims) {
      const Task& task = *model_.jobs().find(victim.task);
      if (victim.way.action == Action::Dump) memory.dumped.count += task.memoryInUse();
      if (!victim.way.keepsProcesses()) continue;
      for (const Share& share : task.shares) {
        const std::int64_t toSwap = victim.toSwap.contains(share.node) ? victim.toSwap.at(share.node) : 0;
        memory.kept.count += std::max<std::int64_t>(share.memory.staying() - toSwap, 0);
        memory.swapped.count += toSwap;
      }
    }
    return memory == api::VictimsMemory{} ? std::nullopt : std::optional(memory);
  }

  // Those that it has told already, and those that nobody before it has counted on.
  std::vector<std::string> victimNames(const Task& task, const Plan& plan) {
    std::set<std::string> names;
    for (const Victim& victim : plan.victims) {
      const TaskKey key = victim.task;
      if (countedOn_.contains(key)) continue;
      if (!task.job->obstacle) countedOn_.insert(key);
      names.insert(model_.jobs().at(key.job).name());
    }
    for (const Share& share : plan.shares) {
      for (const Span& span : scene().spans(share.node)) {
        const Task* other = span.tag.task;
        if (span.tag.use != Use::Leaving || other == nullptr || other->reason != Reason::Preempted) continue;
        if (other->job->status.preemptedBy == task.job->name()) names.insert(other->job->name());
      }
    }
    return {names.begin(),
            std::next(names.begin(), static_cast<std::ptrdiff_t>(std::min(names.size(), kMostVictimsNamed)))};
  }

  const Scene& scene() const { return planner_.scene(); }

  const Model& model_;
  Calendar draft_;
  Planner planner_{Scene(model_, draft_)};
  std::int64_t effortEnds_ = 0;  // for this priority
  bool hasPencilled_ = false;
  std::deque<Task> standIns_;
  std::vector<const Task*> farBack_;  // in the lines of this priority
  Backlog backlog_{model_};
  std::set<TaskKey> countedOn_;
  std::map<JobId, Prospect> prospects_;
};

}  // namespace

std::map<JobId, Prospect> foresee(const Model& model) { return Forecaster(model).run(); }

}  // namespace giveway::scheduler
