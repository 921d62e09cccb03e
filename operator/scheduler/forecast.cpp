#include "operator/scheduler/forecast.hpp"

#include <fmt/format.h>

#include <cmath>

#include "api/hostlist.hpp"
#include "operator/scheduler/accounts.hpp"
#include "operator/scheduler/admission.hpp"
#include "operator/scheduler/planner.hpp"
#include "operator/scheduler/queue.hpp"

namespace giveway::scheduler {
namespace {

constexpr std::size_t kMostVictimsNamed = 50;

// The span that is last to get out of the plan's way.
std::pair<const Span*, NodeIndex> lastInTheWay(const State& state, const Task& task) {
  std::pair<const Span*, NodeIndex> last{nullptr, 0};
  const Plan& plan = *task.plan;
  for (const Share& share : plan.shares) {
    for (const Span& span : state.timeline.spans(share.node)) {
      if (span.tag.task == &task || state.timeline.endOf(span) > plan.start) continue;
      const auto rank = [&](const Span& candidate) {
        return std::pair(state.timeline.endOf(candidate), candidate.tag.use == Use::Kept);
      };
      if (last.first == nullptr || rank(span) > rank(*last.first)) last = {&span, share.node};
    }
  }
  return last;
}

std::optional<Obstacle> explainNoFreeze(const State& state, const Task& task) {
  if (task.frozen() || planClaim(state, task)) return std::nullopt;
  for (const TaskKey key : victimsIfFreezingFreedAll(state, task)) {
    const Task& victim = state.jobs.at(key.job).tasks.at(key.ordinal);
    if (victim.tier().spec.onPreemption != api::OnPreemption::Suspend) continue;
    return Obstacle{
        reason::kResources,
        fmt::format("Freezing {} would not free the memory{} that this job needs, so nothing is frozen.",
                    victim.name(), victim.shares.front().amount.gpus > 0 ? " and GPUs" : "")};
  }
  return std::nullopt;
}

// For a task with no plan at all.
Obstacle explainNoRoom(const State& state, const Task& task) {
  if (auto found = explainNoFreeze(state, task)) return *found;
  for (const NodeIndex node : task.job->group->nodes) {
    for (const Span& span : state.timeline.spans(node)) {
      if (span.end < kNever || span.tag.task == &task) continue;
      const std::string& where = state.nodes[node].name;
      if (span.tag.use == Use::Kept) {
        return {reason::kResources,
                fmt::format("Waits for memory or GPUs that the frozen job {} keeps on {}.",
                            span.tag.task->name(), where)};
      }
      if (span.tag.use == Use::Room && !span.tag.room->reservation.empty() &&
          span.tag.room->reservation != task.job->spec.reservation) {
        return {reason::kResources, fmt::format("Reservation {} keeps room on {}, with no end set.",
                                                span.tag.room->reservation, where)};
      }
    }
  }
  if (const std::string& name = task.job->spec.reservation; !name.empty())
    return {reason::kResources, fmt::format("Waits for room in reservation {}, which may end first.", name)};
  return {reason::kResources, "Waits for nodes that it can use."};
}

class Forecaster {
 public:
  explicit Forecaster(State& state) : state_(state) {}

  std::map<JobId, Prospect> run() {
    for (const int priority : state_.priorities()) foreseeLevel(priority);
    for (auto saved = saved_.rbegin(); saved != saved_.rend(); ++saved) {
      Task& task = *saved->task;
      book(state_, task, std::move(saved->plan));
      task.inTurn = saved->inTurn;
      task.withinFloor = saved->withinFloor;
    }
    return std::move(prospects_);
  }

 private:
  struct Saved {
    Task* task;
    std::optional<Plan> plan;
    bool inTurn;
    bool withinFloor;
  };
  // One that may be foreseen: a task in line, or the first task of a held or deferred job as if it were
  // released.
  struct Entrant {
    std::pair<bool, QueueRank> order;
    Task* task;
    bool held;
  };

  // Tasks that ask the same get the same answer.
  using Question = std::pair<LineKey, Time>;
  Question questionOf(const Task& task) const {
    return {lineKeyOf(task), earliestStartOf(state_, *task.job)};
  }

  void foreseeLevel(int priority) {
    const Task* ahead = nullptr;
    for (Task* task : std::vector(state_.frozen.begin(), state_.frozen.end())) {
      if (task->priority() == priority && task->plan) foreseeHolder(*task);
    }
    for (Task* task : state_.holders) {
      if (task->priority() != priority) continue;
      foreseeHolder(*task);
      ahead = task;
    }
    const std::vector<Entrant> entrants = entrantsAt(priority);
    // Backfill owes nothing to those who hold no reservation, so this is asked before they are pencilled in.
    std::map<Question, std::optional<Plan>> atOnce;
    for (const Entrant& entrant : entrants) {
      if (entrant.held && !atOnce.contains(questionOf(*entrant.task)))
        atOnce[questionOf(*entrant.task)] = planAtOnce(*entrant.task);
    }
    int foreseen = 0;
    double backlogCpuSeconds = 0;
    std::map<Question, std::optional<Plan>> later;
    for (const Entrant& entrant : entrants) {
      Task& task = *entrant.task;
      if (entrant.held) {
        const Question key = questionOf(task);
        if (!atOnce[key] && !later.contains(key)) later[key] = planInTurn(task, backlogCpuSeconds);
        record(task, atOnce[key] ? atOnce[key] : later[key], {});
        continue;
      }
      if (foreseen++ < state_.settings.forecastDepth) {
        foreseeInLine(task, ahead);
        if (task.plan) ahead = &task;
        later.clear();
      } else {
        backlogCpuSeconds += static_cast<double>(task.cpus) * seconds(task.job->limit);
      }
      if (task.record.ordinal + 1 == task.job->nextOrdinal) {
        backlogCpuSeconds += static_cast<double>(task.cpus) * seconds(task.job->limit) *
                             (task.job->taskCount() - task.job->nextOrdinal);
      }
    }
  }

  std::vector<Entrant> entrantsAt(int priority) {
    std::vector<Entrant> entrants;
    const auto add = [&](Task& task, bool held) {
      entrants.push_back({{!staysWithinFloor(task), queueRank(state_, task)}, &task, held});
    };
    const auto addStandIn = [&](Job& job) {
      if (job.tier->spec.priority != priority || job.doneCount == job.taskCount()) return;
      if (std::ranges::any_of(job.tasks, [](const auto& entry) { return !entry.second.waiting(); })) return;
      add(standIns_.emplace_back(
              Task{.job = &job, .id = job.id, .submitted = job.submitted(), .cpus = job.leastCpus}),
          true);
    };
    for (const auto& [time, id] : state_.deferred) {
      if (std::cmp_greater_equal(entrants.size(), state_.settings.forecastDepth)) break;
      const auto job = state_.jobs.find(id);
      if (job != state_.jobs.end() && job->second.obstacle &&
          job->second.obstacle->reason == reason::kBeginTime)
        addStandIn(job->second);
    }
    for (const JobId id : state_.held) addStandIn(state_.jobs.at(id));
    // These stand behind the whole queue. Without them, the front of each line is enough.
    const bool wholeQueue = !entrants.empty();
    for (const auto& [key, line] : state_.lines[priority]) {
      int taken = 0;
      for (auto task = line.begin();
           task != line.end() && (wholeQueue || taken < state_.settings.forecastDepth); ++task) {
        add(**task, false);
        entrants.back().order.first = entrants.back().order.first || taken++ > 0;  // a floor is soon used up
      }
    }
    std::ranges::sort(entrants, {}, &Entrant::order);
    return entrants;
  }

  void pencilIn(Task& task, std::optional<Plan> plan) {
    saved_.push_back({&task, task.plan, task.inTurn, task.withinFloor});
    book(state_, task, std::move(plan));
  }

  // Its plan holds unless tasks of a higher tier, pencilled in before it, will need the room.
  void foreseeHolder(Task& task) {
    const Obstacle why = explainPlan(state_, task);
    if (!task.plan->claim && !saved_.empty()) pencilIn(task, planEarliest(state_, task, state_.now()));
    record(task, task.plan, why);
  }

  std::optional<Plan> planAtOnce(Task& task) const {
    task.withinFloor = staysWithinFloor(task);
    if (earliestStartOf(state_, *task.job) > state_.now()) return std::nullopt;
    if (outOfBudget(*task.job) || limitAllowsAt(state_, task, task.cpus) > state_.now()) return std::nullopt;
    auto plan = planStart(state_, task);
    return plan ? plan : planClaim(state_, task);
  }

  std::optional<Plan> planInTurn(Task& task, double backlogCpuSeconds) const {
    const Time allowed = limitAllowsAt(state_, task, task.cpus);
    if (allowed == kNever || outOfBudget(*task.job)) return std::nullopt;
    task.inTurn = true;
    task.withinFloor = staysWithinFloor(task);
    const Time opens = earliestStartOf(state_, *task.job);
    auto plan = planEarliest(state_, task, std::max(allowed, opens));
    if (!plan || backlogCpuSeconds == 0) return plan;
    // Those ahead that were not pencilled in still take at least their share of the whole cluster.
    const std::chrono::duration<double> backlog{backlogCpuSeconds / static_cast<double>(state_.totalCpus)};
    if (opens > state_.now()) plan = planEarliest(state_, task, allowed).value_or(*plan);
    return planEarliest(state_, task,
                        std::max(plan->start + std::chrono::ceil<std::chrono::seconds>(backlog), opens));
  }

  void foreseeInLine(Task& task, const Task* ahead) {
    const Account& account = task.account();
    const bool limited = account.spec.limit && limitAllowsAt(state_, task, task.cpus) > state_.now();
    pencilIn(task, std::nullopt);
    book(state_, task, planInTurn(task, 0));
    Obstacle why;
    if (limited) {
      why = {reason::kAccountLimit, limitMessage(account)};
    } else if (!task.plan) {
      why = explainNoRoom(state_, task);
    } else if (auto noFreeze = explainNoFreeze(state_, task); noFreeze || ahead == nullptr) {
      why = noFreeze ? *noFreeze : explainPlan(state_, task);
    } else {
      why = {reason::kPriority,
             fmt::format("Waits behind {}, which is ahead of it in the queue.", ahead->name())};
    }
    record(task, task.plan, why);
  }

  // An array's prospect is that of its first task to be foreseen.
  void record(const Task& task, const std::optional<Plan>& plan, const Obstacle& why) {
    const Job& job = *task.job;
    const auto [entry, added] = prospects_.try_emplace(job.id, Prospect{.why = why});
    if (!added) return;
    api::Forecast& forecast = entry->second.forecast;
    if (plan) {
      forecast.startTime = std::max(plan->start, state_.now());
      forecast.victims = victimNames(task, *plan);
    }
    if (task.frozen()) return;
    const Account& account = task.account();
    const Duration length = plan ? plan->granted : job.limit;
    const double cost = static_cast<double>(plan ? cpusOf(plan->shares) : task.cpus) * seconds(length) *
                        job.tier->spec.usageFactor * (job.taskCount() - job.doneCount);
    if (!job.spec.hold) return;
    std::vector<std::string> nodes;
    for (const Share& share : plan ? plan->shares : std::vector<Share>())
      nodes.push_back(state_.nodes[share.node].name);
    forecast.nodes = api::compressHostlist(nodes);
    forecast.priorityAfter = std::round(fairShare(state_, account, cost) * 100) / 100;
    forecast.withinBudget = cost == 0 || account.used + cost <= budgetOf(account);
  }

  // Those that it has told already, and those that nobody before it has counted on.
  std::vector<std::string> victimNames(const Task& task, const Plan& plan) {
    std::set<std::string> names;
    for (const TaskKey key : plan.victims) {
      if (named_.contains(key)) continue;
      if (!task.job->obstacle) named_.insert(key);
      names.insert(state_.jobs.at(key.job).name());
    }
    for (const Share& share : plan.shares) {
      for (const Span& span : state_.timeline.spans(share.node)) {
        const Task* other = span.tag.task;
        if (span.tag.use != Use::Leaving || other == nullptr || other->record.reason != reason::kPreempted)
          continue;
        if (other->job->status.preemptedBy == task.job->name()) names.insert(other->job->name());
      }
    }
    return {names.begin(),
            std::next(names.begin(), static_cast<std::ptrdiff_t>(std::min(names.size(), kMostVictimsNamed)))};
  }

  State& state_;
  std::vector<Saved> saved_;
  std::deque<Task> standIns_;
  std::set<TaskKey> named_;
  std::map<JobId, Prospect> prospects_;
};

}  // namespace

std::map<JobId, Prospect> foresee(State& state) { return Forecaster(state).run(); }

Obstacle explainPlan(const State& state, const Task& task) {
  if (task.plan->shares.empty()) return {reason::kResources, "Waits for room."};
  if (task.plan->claim) {
    for (const Share& share : task.plan->shares) {
      for (const Span& span : state.timeline.spans(share.node)) {
        if (span.tag.use != Use::Leaving || span.tag.task == nullptr) continue;
        return {reason::kPreempting, fmt::format("Starts as soon as {} has given way on {}.",
                                                 span.tag.task->name(), state.nodes[share.node].name)};
      }
    }
  }
  if (auto found = explainNoFreeze(state, task)) return *found;
  const auto [span, node] = lastInTheWay(state, task);
  if (span == nullptr && !task.plan->victims.empty()) {
    const TaskKey first = task.plan->victims.front();
    return {reason::kResources,
            fmt::format("Waits until {} may be preempted.", state.jobs.at(first.job).name())};
  }
  const std::string& where = state.nodes[span != nullptr ? node : task.plan->shares.front().node].name;
  if (span != nullptr && span->tag.use == Use::Room) {
    return {reason::kResources,
            fmt::format("Waits for reservation {} to end on {}.", span->tag.room->reservation, where)};
  }
  if (span == nullptr || span->tag.task == nullptr)
    return {reason::kResources, fmt::format("Waits for room on {}.", where)};
  const std::string other = span->tag.task->name();
  if (span->tag.use == Use::Kept) {
    return {reason::kResources,
            fmt::format("Waits for memory or GPUs that the frozen job {} keeps on {}.", other, where)};
  }
  if (span->tag.use == Use::Planned)
    return {reason::kPriority, fmt::format("Waits behind {}, which has reserved {}.", other, where)};
  return {reason::kResources, fmt::format("Waits for {} to end on {}.", other, where)};
}

}  // namespace giveway::scheduler
