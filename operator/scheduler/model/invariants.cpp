// Works out each of the Model's indexes from its jobs and tasks alone, and compares.
#include "operator/scheduler/model/model.hpp"

#include <fmt/format.h>

#include <cmath>
#include <stdexcept>

namespace giveway::scheduler {
namespace {

void insist(bool holds, const std::string& subject, const char* rule) {
  if (!holds) throw std::logic_error(fmt::format("the scheduler's model is broken: {}: {}", subject, rule));
}

class Audit {
 public:
  explicit Audit(const Model& model)
      : model_(model), underWay_(model.nodes().size()), spans_(model.nodes().size()) {}

  void run() {
    for (const auto& [id, job] : model_.jobs().all()) check(job);
    checkQueue();
    checkTotals();
    check(model_.accounts().root());
    for (const auto& [name, license] : model_.licenses()) check(license);
    for (const auto& [name, account] : model_.accounts().all()) {
      check(account);
      for (const auto& [space, member] : account.members) check(member);
    }
    for (NodeIndex node = 0; node < model_.nodes().size(); ++node) checkNode(node);
  }

 private:
  void check(const Job& job) {
    const auto rule = [&](bool holds, const char* text) { insist(holds, holds ? "" : job.name(), text); };
    rule(job.doneCount == std::ranges::count(job.done, true), "doneCount");
    rule(job.finished == api::isFinal(job.status.phase) && (!job.finished || job.tasks.empty()), "finished");
    rule(job.isBlocked(Because::Held) == model_.jobs().held().contains(job.id), "the index of held jobs");
    rule(model_.jobs().shownAs(job.name()) != nullptr, "the index of names");
    rule(job.finished || job.spec.displayName.empty() ||
             model_.jobs().firstNamesakeOf(job).value_or(job.id + 1) <= job.id,
         "the index of namesakes");
    for (int ordinal = 0; ordinal < job.nextOrdinal; ++ordinal)
      rule(job.isDone(ordinal) || job.isHeldBack(ordinal) || job.tasks.contains(ordinal),
           "a task before nextOrdinal is lost");
    for (const api::Dependency& dependency : job.spec.dependsOn) {
      const Job* target = dependency.jobId ? model_.jobs().withTask(*dependency.jobId)
                                           : model_.jobs().find(targetName(job, dependency));
      rule(target == nullptr || model_.jobs().dependentsOf(*target).contains(job.id),
           "the index of dependents");
    }
    for (const auto& [ordinal, task] : job.tasks) {
      rule(task.job == &job && task.record.ordinal == ordinal && !job.isDone(ordinal), "a task is misfiled");
      check(task);
    }
  }

  void check(const Task& task) {
    const auto rule = [&](bool holds, const char* text) { insist(holds, holds ? "" : task.name(), text); };
    const Plan* plan = model_.calendar().planOf(task);
    rule(task.reason == reasonNamed(task.record.reason), "its reason");
    rule(task.waiting() == task.shares.empty(), "it has shares exactly while it has processes");
    rule(task.total == (task.waiting() ? task.job->least : totalOf(task.shares)), "its total");
    rule(task.running() ? task.holdsCpus : !task.waiting() || !task.holdsCpus, "holdsCpus");
    rule(plan == nullptr || task.waiting() || task.frozen(), "only a waiting or frozen task has a plan");
    rule(task.line == nullptr ||
             (task.waiting() && plan == nullptr &&
              std::ranges::any_of(task.line->byMember(),
                                  [&](const TaskSet* own) { return own->contains(&task); })),
         "its line");
    rule(task.line == nullptr || (lineKeyOf(task.line->oldest()) == lineKeyOf(task) &&
                                  !OlderFirst{}(&task, &task.line->oldest())),
         "its line is of another kind");
    rule(!task.waiting() || (task.line == nullptr && plan == nullptr) || !task.job->obstacle,
         "it is queued, though its job may not start");
    rule(task.frozen() || model_.calendar().keptUntil(task) == kNever,
         "it keeps nothing unless it is frozen");
    rule(task.frozen() || (!task.record.dumping && !task.record.parkedSince),
         "only a frozen task is dumped or parked");
    rule(!task.waiting() || task.record.dump || task.record.ranFor == Duration{},
         "only a dump keeps work done");
    for (std::size_t part = 0; part < task.shares.size(); ++part) {
      const Share& share = task.shares[part];
      const std::optional<Bytes>& keep = task.record.parts.at(part).keep;
      rule(share.memory.keep == (keep ? std::optional(keep->count) : std::nullopt) &&
               !(keep && task.running()),
           "what it is told to keep");
      rule(share.heldFrozen().memory <= share.amount.memory, "it keeps more than it asked for");
    }
    for (const auto* dump : {&task.record.dump, &task.record.dumping}) {
      if (*dump) dumped_[(*dump)->store] += (*dump)->size.count;
    }
    inLine_ += task.line != nullptr ? 1 : 0;
    if (plan != nullptr) {
      forEachHolder(*task.job, [&](const Holder& holder) { planned_[&holder].insert(&task); });
      if (task.waiting()) plannedAndWaiting_.insert(&task);
      for (const Share& share : plan->shares) ++spans_[share.node];
    }
    if (!task.waiting()) addUp(task);
  }

  void addUp(const Task& task) {
    forEachHolder(*task.job, [&](const Holder& holder) { active_[&holder].insert(&task); });
    if (task.frozen()) frozen_.insert(&task);
    if (task.running()) runsByEnd_.emplace(task.expectedEnd(), &task);
    if (task.record.outOfTurn && !task.stopping()) outOfTurn_.insert(&task);
    if (task.running()) runningCpus_[&task.tier()] += task.total.cpus;
    for (const Share& share : task.shares) {
      const Resources held = task.holdsCpus ? share.heldRunning() : share.heldFrozen();
      underWay_[share.node] += held;
      spans_[share.node] += task.frozen() && !task.record.dumping && held != share.kept() ? 2 : 1;
    }
    if (!task.holdsCpus) return;
    heldCpus_ += task.total.cpus;
    leavingCpus_ += task.running() ? 0 : task.total.cpus;
  }

  void checkQueue() const {
    const std::vector<const Task*>& planned = model_.queue().planned();
    std::size_t listed = 0;
    for (const int priority : model_.tiers().priorities()) {
      for (const Line* line : model_.queue().linesAt(priority)) {
        const auto placeOf = [&](const Task& task) {
          return std::tuple(model_.accounts().pathOf(*task.job->member, task.tier().isFree()), task.submitted,
                            task.id);
        };
        const auto head = placeOf(line->head(model_.accounts()));
        for (const TaskSet* own : line->byMember()) {
          listed += own->size();
          insist(head <= placeOf(**own->begin()), "the queue", "a line's head");
        }
      }
    }
    insist(listed == inLine_ && model_.queue().size() == inLine_ + plannedAndWaiting_.size(), "the queue",
           "its size");
    for (const auto& [tier, shelf] : model_.queue().shelves()) check(*tier, shelf);
    insist(TaskSet(planned.begin(), planned.end()) == plannedAndWaiting_, "the queue", "its planned tasks");
  }

  static void check(const Tier& tier, const Queue::Shelf& shelf) {
    std::multiset<const Line*> lines;
    TaskSet inLines;
    for (const auto& [holder, ofHolder] : shelf.byHolder) {
      for (const auto& [key, line] : ofHolder) {
        if (!line.empty()) lines.insert(&line);
        for (const TaskSet* own : line.byMember()) inLines.insert(own->begin(), own->end());
      }
    }
    std::multiset<const Line*> filed(shelf.awake.begin(), shelf.awake.end());
    for (const auto& [want, asleep] : shelf.asleep) {
      for (const auto& [limit, line] : asleep) filed.insert(line);
    }
    TaskSet byNice;
    for (const auto& [nice, all] : shelf.byNice) {
      for (const TaskSet* own : all.byMember()) byNice.insert(own->begin(), own->end());
    }
    insist(filed == lines, tier.name, "each line is either awake or asleep");
    insist(byNice == inLines, tier.name, "its tasks in order");
  }

  void checkTotals() {
    std::erase_if(dumped_, [](const auto& entry) { return entry.second == 0; });
    insist(model_.dumpedBytes() == dumped_, "the cluster", "the size of its dumps");
    insist(model_.frozen() == frozen_ && model_.outOfTurn() == outOfTurn_, "the cluster",
           "frozen and out-of-turn tasks");
    insist(model_.runsByEnd() == runsByEnd_, "the cluster", "the ends of its runs");
    insist(model_.heldCpus() == heldCpus_ && model_.leavingCpus() == leavingCpus_, "the cluster", "its CPUs");
    for (const auto& [name, tier] : model_.tiers().all())
      insist(tier.runningCpus == runningCpus_[&tier], name, "the tier's CPUs");
  }

  void check(const Holder& holder) {
    insist(holder.active == active_[&holder], holder.name, "its active tasks");
    insist(model_.calendar().plannedIn(holder) == planned_[&holder], holder.name, "its planned tasks");
    Holder left = holder;
    double rate = 0;
    for (const Task* task : holder.active) {
      left.count(*task, -1);
      if (task->holdsCpus && holder.kind != Holder::Kind::License)
        rate += static_cast<double>(task->weight) / 1000 * task->tier().spec.usageFactor;
    }
    for (const Holding& holding : left.holdings) {
      insist(holding.held == Amounts{} && holding.leaving == Amounts{} && holding.kept == Amounts{} &&
                 holding.weight == 0,
             holder.name, "its holdings");
    }
    insist(std::abs(rate - holder.rate) <= 1e-9 * rate, holder.name, "its rate");
  }

  void checkNode(NodeIndex index) {
    const Node& node = model_.nodes()[index];
    const Timeline<SpanTag>& timeline = model_.calendar().timeline();
    for (const Stray& stray : node.strays) underWay_[index] += stray.amount;
    if (node.hasPassingPods()) {
      underWay_[index] += node.pods->passing;
      ++spans_[index];
    }
    insist(timeline.underWay(index) == underWay_[index], node.name, "what is under way");
    insist(timeline.spans(index).size() == spans_[index] + node.strays.size() + node.setAsides.size(),
           node.name, "its spans");
    for (const Span& span : timeline.spans(index)) {
      const SpanTag& tag = span.tag;
      insist(tag.use != Use::Planned || tag.plan == model_.calendar().planOf(*tag.task), node.name,
             "a plan is stale");
      insist(tag.use != Use::Running || span.end == tag.task->expectedEnd(), node.name,
             "a run's end is stale");
      insist(tag.use != Use::Kept || span.end == model_.calendar().keptUntil(*tag.task), node.name,
             "a freeze's end is stale");
    }
  }

  const Model& model_;
  std::vector<Resources> underWay_;  // by node
  std::vector<std::size_t> spans_;
  std::map<const Holder*, TaskSet> active_;
  std::map<const Holder*, TaskSet> planned_;
  std::map<const Tier*, std::int64_t> runningCpus_;
  std::map<std::string, std::int64_t> dumped_;
  TaskSet plannedAndWaiting_;
  TaskSet frozen_;
  TaskSet outOfTurn_;
  std::set<std::pair<Time, const Task*>> runsByEnd_;
  std::size_t inLine_ = 0;
  std::int64_t heldCpus_ = 0;
  std::int64_t leavingCpus_ = 0;
};

}  // namespace

void Model::checkInvariants() const { Audit(*this).run(); }

}  // namespace giveway::scheduler
