#include "tests/faults/storm.hpp"

#include <array>

#include "api/indices.hpp"
#include "tests/faults/agent.hpp"
#include "tests/faults/neighbourhood.hpp"
#include "tests/unit/builders.hpp"

namespace giveway::faults {
namespace {

using namespace std::chrono_literals;

constexpr int kStormMillis = 60'000;
constexpr Duration kLongestCalm = 20min;
constexpr int kJobs = 14;
constexpr int kFaults = 14;

void require(bool holds, const std::string& subject, const std::string& complaint) {
  if (!holds) throw Violation(subject + " " + complaint);
}

struct Node {
  api::Metadata metadata;
  Machine machine;
  Network network;
  std::optional<Agent> agent;
  bool deleted = false;
};

class Storm {
 public:
  Storm(World& world, const Weather& weather) : world_(world), weather_(weather) {
    for (auto [name, spec] : test::standardTiers()) {
      spec.gracePeriod = 3s;
      if (name == "stateful" && hasFallback_) spec.fallback = api::Fallback::Requeue;
      server_.apply(api::Tier{{.name = name}, spec});
    }
    server_.apply(api::Account{{.name = "all"}, {.members = {{"default", 1000, 1000}}}});
    for (std::size_t slot = 0; slot < operators_.size(); ++slot) startOperator(slot);
    for (const char* name : {"n1", "n2", "n3"}) {
      server_.apply(api::Node{{.name = name}, {}, {.keyFingerprint = "joined"}});
      const auto pick = [this] { return operators_.at(world_.dice.between(0, 1)).get(); };
      nodes_.emplace_back(
          new Node{server_.all<api::Node>().at(name).metadata, {world, evidence_, name}, {pick}});
      startAgent(*nodes_.back());
    }
    for (int job = 0; job < kJobs; ++job)
      world.at(world.between(0, kStormMillis), [this, job] { submit("j" + std::to_string(job)); });
    for (int fault = 0; fault < kFaults; ++fault)
      world.at(world.between(0, kStormMillis), [this] { strike(); });
    for (int whim = 0; whim < 3; ++whim) world.at(world.between(0, kStormMillis), [this] { changeMind(); });
    if (weather.hasPods)
      neighbourhood_.emplace(world, server_.pods(), evidence_, std::vector<std::string>{"n1", "n2", "n3"},
                             Duration{kStormMillis});
    if (weather_.isRestored) world.at(world.between(15'000, kStormMillis / 2), [this] { planRestore(); });
  }

  void run() {
    runUntil([this] { return world_.now().count() > kStormMillis; });
    world_.isStormy = false;
    runUntil([this] { return isIdle() || world_.now() > kLongestCalm; });
    for (const auto& [name, job] : jobs())
      require(api::isFinal(job.status.phase), job.metadata.uid, "never finishes: " + api::write(job.status));
    for (const auto& node : nodes_) {
      for (const auto& [key, run] : node->machine.runs())
        require(node->deleted, node->metadata.name, "keeps " + key.text() + " for ever");
    }
    runUntil([this, end = world_.now() + 90s] { return world_.now() > end; });
    for (const auto& [name, job] : jobs()) checkResult(job);
    require(evidence_.dumps.empty(), "a dump", "stays for ever");
    if (neighbourhood_) neighbourhood_->checkThatNoPodIsLeft();
    for (const auto& node : nodes_) node->machine.accountAll();  // a deleted one may still have a run
    const double charged = server_.all<api::Account>().at("all").status.usedCpuSeconds;
    require(charged < evidence_.cpuSeconds + 0.5, "the account",
            "is charged " + std::to_string(charged) + " for " + std::to_string(evidence_.cpuSeconds));
    require(nodes_.back()->deleted || charged > evidence_.cpuSeconds - 0.5, "the account",
            "is charged too little");
    checkHistory(charged);
  }

  void noteWhatIsLeft() {
    for (const auto& [name, job] : jobs()) {
      if (!job.status.tasks.empty())
        world_.note("left: " + job.metadata.uid + " " +
                    api::write(api::JobStatus{.tasks = job.status.tasks}));
    }
    for (const auto& node : nodes_) node->machine.noteWhatIsLeft();
    try {
      for (const api::Attempt& record : database_.book.answer(api::ListRecords{}).attempts)
        world_.note("history: " + api::write(record));
    } catch (const InputError& error) {
      world_.note(std::string("history: ") + error.what());
    }
  }

  const Evidence& evidence() const { return evidence_; }

 private:
  std::map<std::string, api::Job>& jobs() { return server_.all<api::Job>(); }

  void runUntil(const std::function<bool()>& isOver) {
    while (!isOver()) {
      world_.step();
      for (std::size_t slot = 0; slot < operators_.size(); ++slot) {
        if (!operators_.at(slot)) continue;
        const controller::Leadership& leadership = operators_.at(slot)->leadership();
        require(weather_.isRestored || !leadership.hasGoneBack(), "an operator", "imagines a restore");
        if (leadership.isDeposed()) killOperator(slot);
      }
      checkProcesses();
    }
  }

  void submit(const std::string& name) {
    if (isFreezing_) return submitToFreeze(name);
    test::Dice& dice = world_.dice;
    test::JobBuilder job =
        test::inTier(dice.oneOf({"scavenger", "scavenger", "stateful", "normal", "high"}), name);
    job.nodes(dice.oneOf({1, 1, 2})).cpus(dice.between(1, 4)).memory(dice.between(1, 14)).limit(600);
    job.object.spec.checkpoint = job.object.spec.nodes == 1 && dice.oneIn(2);
    if (dice.oneIn(5)) job.array("0-3");
    const char* reported = dice.oneOf({"20", "60", "90"});
    job.object.spec.command = {std::to_string(dice.between(100, 25'000)), reported,
                               dice.oneIn(4) ? "100" : reported};
    if (weather_.hasPods && dice.oneIn(2)) job.object.spec.backoffLimit = 1;
    if (weather_.hasPods && job.object.spec.nodes == 2 && dice.oneIn(2))
      job.nodes(1).beside(
          {.hetGroup = 1, .resources = {.cpus = dice.between(1, 4), .memory = test::gibi(2)}});
    if (dice.oneIn(2)) {
      job.object.spec.script = "work";
      job.object.spec.args = std::exchange(job.object.spec.command, {});
    }
    server_.apply(job.object);
  }

  // Whole nodes and little memory, so that most preemptions end in a thaw that the node may make by itself.
  void submitToFreeze(const std::string& name) {
    test::Dice& dice = world_.dice;
    const bool isUrgent = dice.oneIn(2);
    test::JobBuilder job = test::inTier(isUrgent ? dice.oneOf({"normal", "high"}) : "stateful", name);
    job.cpus(dice.oneOf({2, 4, 4})).memory(dice.between(1, 6)).limit(600);
    job.object.spec.command = {std::to_string(dice.between(100, isUrgent ? 5000 : 60'000)), "60", "60"};
    server_.apply(job.object);
  }

  void changeMind() {
    if (jobs().empty()) return;
    api::Job job = world_.dice.among(jobs()).second;
    world_.note("the user changes " + job.metadata.uid);
    evidence_.calledOff.insert(job.metadata.uid);
    if (world_.dice.oneIn(2)) {
      server_.remove<api::Job>(job.metadata.name);
      return submit(job.metadata.name);
    }
    if (world_.dice.oneIn(2)) {
      job.spec.cancel = true;
    } else {
      job.metadata.deletionTimestamp = world_.wall();  // and a finalizer keeps it
    }
    server_.apply(job);
  }

  void planRestore() {
    if (!server_.hasInstallation()) return;
    world_.after(world_.between(10'000, kStormMillis / 2),
                 [this, restore = server_.snapshot(), copiedAt = world_.now()] {
                   world_.note("etcd is restored");
                   for (std::size_t slot = 0; slot < operators_.size(); ++slot) {
                     if (operators_.at(slot)) killOperator(slot);
                   }
                   restore();
                   evidence_.removedBeforeRestore = evidence_.removedDumps;
                   // A stated limit: unless the administrator says so, it may go unnoticed if the history has
                   // missed it.
                   if (database_.wasAwaySince(copiedAt) || world_.dice.oneIn(4)) server_.annotateAsRestored();
                   historyStaysUntil_ = world_.now() + 20s;
                 });
    world_.note("etcd is copied");
  }

  // Each attempt that a node has started has one record, which has ended, and has all that it was charged.
  void checkHistory(double charged) {
    std::map<std::tuple<std::string, int, int>, api::Attempt> records;
    std::map<JobId, std::string> owners;
    double sum = 0;
    for (api::Attempt& record : database_.book.answer(api::ListRecords{}).attempts) {
      require(record.end.has_value(), record.jobUid, "has a record that never ends");
      require(owners.try_emplace(record.taskId(), record.jobUid).first->second == record.jobUid,
              record.jobUid, "has another's id");
      require(!record.start || !record.uses.empty(), record.jobUid, "has a record without its use");
      for (const api::PartUse& use : record.uses) {
        const api::RunKey key{record.jobUid, record.ordinal, record.attempt, use.restores};
        // A stated limit: an operator that has never heard from a node takes it to have started its runs.
        // A use with no node is the total that it then wrote into the job's status.
        if (use.node.empty() ? !evidence_.started.contains(key)
                             : use.isGuess && !evidence_.ranFor.contains({key, use.node})) {
          sum -= static_cast<double>(use.cpus) * seconds(use.ranFor) * record.usageFactor;
          continue;
        }
        require(nodes_.back()->deleted || use.ranFor == evidence_.ranFor[{key, use.node}], key.text(),
                "has another time on " + use.node + " in the history");
      }
      sum += record.heldCpuSeconds(*record.end) * record.usageFactor;
      records[{record.jobUid, record.ordinal, record.attempt}] = std::move(record);
    }
    const bool hasAllNodes = !nodes_.back()->deleted;
    for (const auto& [key, nodes] : evidence_.started)
      require(!hasAllNodes || records.contains({key.jobUid, key.ordinal, key.attempt}), key.text(),
              "has no record");
    require(!hasAllNodes || std::abs(sum - charged) < 0.5, "the history",
            "has " + std::to_string(sum) + " of " + std::to_string(charged));
    for (const auto& [name, job] : jobs()) {
      const auto last = std::prev(records.lower_bound({job.metadata.uid, 1, 0}));
      require(last->second.jobUid == job.metadata.uid, job.metadata.uid, "has no record");
      const bool isUndone = weather_.isRestored && evidence_.calledOff.contains(job.metadata.uid);
      require(job.spec.array || isUndone || last->second.phase == job.status.phase, job.metadata.uid,
              "has another end in the history");
    }
  }

  void startOperator(std::size_t slot) {
    operators_.at(slot) = std::make_unique<Operator>(
        world_, server_, database_, "operator" + std::to_string(slot), weather_.recordsFirst);
  }

  void killOperator(std::size_t slot) {
    world_.note("operator " + std::to_string(slot) + " dies");
    operators_.at(slot).reset();
    world_.after(world_.between(10, 12'000), [this, slot] { startOperator(slot); });
  }

  void startAgent(Node& node) {
    if (!node.agent) node.agent.emplace(world_, node.machine, node.network, node.metadata);
  }

  void strike() {
    Node& node = *world_.dice.among(nodes_);
    const auto slot = static_cast<std::size_t>(world_.dice.between(0, 1));
    const Duration length = world_.between(100, 25'000);
    const std::string_view fault = world_.dice.oneOf(
        {"crash", "crash", "crash", "pause", "outage", "cut", "cut", "reset", "agent", "agent", "reboot",
         "supervisor", "delete", "full", "damage", "history", "history"});
    world_.note("fault: " + std::string(fault) + " on " + node.metadata.name + " or operator " +
                std::to_string(slot) + " for " + std::to_string(length.count()));
    if (fault == "crash" && operators_.at(slot)) killOperator(slot);
    if (fault == "pause" && operators_.at(slot)) operators_.at(slot)->pause(length);
    if (fault == "outage") server_.goAway(length);
    // A stated limit: a restore goes unnoticed if the history is away, and so is each node that could tell.
    if (fault == "history" && world_.now() >= historyStaysUntil_) database_.goAway(length);
    if (fault == "cut") node.network.cutUntil = std::max(node.network.cutUntil, world_.now() + length);
    if (fault == "reset" && node.agent) node.agent->hangUp(world_.dice.oneIn(2));
    if (fault == "supervisor") node.machine.killSupervisor();
    if (fault == "full") node.machine.fillDisksFor(length);
    for (auto& [name, dump] : evidence_.dumps) dump.isDamaged = dump.isDamaged || fault == "damage";
    if (fault == "agent" || fault == "reboot") {
      node.agent.reset();
      if (fault == "reboot") node.machine.reboot();
      world_.after(length, [this, &node] { startAgent(node); });
    }
    if (fault == "delete" && !weather_.isRestored && &node == nodes_.back().get() &&
        !std::exchange(node.deleted, true)) {
      node.network.cutUntil = kNever.time_since_epoch();
      evidence_.deletedNode = node.metadata.name;
      server_.remove<api::Node>(node.metadata.name);
    }
  }

  void checkProcesses() {
    std::map<Task, api::RunKey> executing;
    for (const auto& node : nodes_) {
      Resources held;
      for (const auto& [key, run] : node->machine.runs()) {
        if (run.status.hasEnded()) continue;
        const Resources& resources = run.launch.spec.part().resources;
        const Bytes kept = run.status.keptMemory.value_or(Bytes{resources.memory});
        held += run.status.counting ? resources : resources.frozenAt(kept.count);
        held.swap += run.swapped;
        if (!run.executes()) continue;
        require(executing.try_emplace({key.jobUid, key.ordinal}, key).first->second == key, key.jobUid,
                "runs twice at once");
        require(!evidence_.restored.contains(key.text()), key.jobUid, "runs on beside its restored dump");
        const bool mayFallBack = hasFallback_ && run.launch.spec.spec.tier == "stateful";
        const bool hasLostDump =
            run.launch.spec.spec.checkpoint &&
            (evidence_.hit.contains({key.jobUid, key.ordinal}) || nodes_.back()->deleted);
        require(key.attempt - run.launch.spec.failedLaunches <= 1 + run.launch.spec.spec.backoffLimit ||
                    run.launch.spec.mayRequeue || mayFallBack || hasLostDump,
                key.jobUid, "may not be requeued, and runs again");
      }
      require(held.fitsIn(kCapacity), node->metadata.name, "is oversubscribed");
      if (neighbourhood_ && !node->deleted) neighbourhood_->check(node->metadata.name, node->machine);
    }
  }

  bool isIdle() {
    return std::ranges::all_of(jobs(),
                               [](const auto& job) { return api::isFinal(job.second.status.phase); }) &&
           std::ranges::all_of(
               nodes_, [](const auto& node) { return node->deleted || node->machine.runs().empty(); });
  }

  void checkResult(const api::Job& job) {
    const std::string& uid = job.metadata.uid;
    if (evidence_.calledOff.contains(uid)) return;
    const std::size_t count = job.spec.array ? 4 : 1;
    const std::vector<bool> failed = job.spec.array
                                         ? api::decodeBitmap(job.status.array->failedBitmap, count)
                                         : std::vector<bool>{job.status.phase != api::Phase::Succeeded};
    for (int ordinal = 0; ordinal < static_cast<int>(count); ++ordinal) {
      int completions = 0;
      for (const auto& [key, nodes] : evidence_.completed)
        completions += static_cast<int>(key.jobUid == uid && key.ordinal == ordinal &&
                                        std::ssize(nodes) ==
                                            (job.spec.script.empty() ? api::leastNodesOf(job.spec) : 1));
      if (!failed[ordinal]) require(completions > 0, uid, "has succeeded without doing its work");
      const bool hasCause = evidence_.hit.contains({uid, ordinal}) || nodes_.back()->deleted;
      require(!failed[ordinal] || (job.spec.tier != "scavenger" && hasCause), uid, "is lost without cause");
    }
  }

  World& world_;
  Duration historyStaysUntil_{};
  Weather weather_;
  bool hasFallback_ = world_.dice.oneIn(3);
  bool isFreezing_ = world_.dice.oneIn(5);
  Evidence evidence_;
  ApiServer server_{world_};
  Database database_{world_};
  std::optional<Neighbourhood> neighbourhood_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::array<std::unique_ptr<Operator>, 2> operators_;
};

}  // namespace

Aftermath runStorm(std::uint32_t seed, const Weather& weather) {
  World world(seed);
  Storm storm(world, weather);
  try {
    storm.run();
    return {"", world.story, storm.evidence().rungs};
  } catch (const std::exception& violation) {
    storm.noteWhatIsLeft();
    return {violation.what(), world.story};
  }
}

}  // namespace giveway::faults
