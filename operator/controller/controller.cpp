#include "operator/controller/controller.hpp"

#include "log/log.hpp"
#include "operator/controller/jobs.hpp"
#include "operator/controller/recovery.hpp"
#include "operator/controller/summaries.hpp"
#include "operator/nodes/fleet.hpp"
#include "operator/people/requests.hpp"
#include "operator/pods/placeholders.hpp"

namespace giveway::controller {
namespace {

constexpr Duration kLongestWaitForWitnesses = std::chrono::minutes{2};
// Deciding before the agents are back would preempt jobs although other nodes are idle.
constexpr Duration kLongestWaitForAgents = std::chrono::seconds{8};
constexpr Duration kReviewPace{500};
constexpr Duration kLongestSleep = std::chrono::minutes{1};  // the wall clock may be set meanwhile
constexpr int kForecastDutyCycle = 10;                       // forecasts get at most a tenth of the time
// Writes that a node is waiting for have the API server to themselves for this long.
constexpr Duration kHeadStart{30};

bool isOrderForNodes(const scheduler::Decision& decision) {
  return !std::holds_alternative<scheduler::Finished>(decision.what) &&
         !std::holds_alternative<scheduler::Requeued>(decision.what) &&
         !std::holds_alternative<scheduler::Warned>(decision.what);
}

}  // namespace

class Controller::Impl {
 public:
  Impl(const Settings& settings, Store& store, Database& database, const Clock& clock, Metrics& metrics,
       Mailer* mailer)
      : context{settings, store, database, clock, metrics, mailer} {
    fleet.setWitnesses([this](const api::Report& report) { recovery.hear(report); });
  }

  // See api::Metadata::storedUid.
  template <class Object>
  void takeFirstUid(Object& object) {
    if constexpr (std::is_same_v<Object, Removed>) {
      if (const auto first = firstUids_.extract(object.uid)) object.uid = first.mapped();
    } else if constexpr (requires { object.status.firstUid; }) {
      if (object.status.firstUid.empty()) return;
      if constexpr (requires { object.status.firstCreationTimestamp; }) {
        if (object.status.firstCreationTimestamp)
          object.metadata.creationTimestamp = object.status.firstCreationTimestamp;
      }
      object.metadata.storedUid =
          std::exchange(object.metadata.uid, firstUids_[object.metadata.uid] = object.status.firstUid);
    }
  }

  void take(api::Job& job) { jobs.changed(std::move(job)); }
  void take(const api::Account& account) { accounts.changed(account); }
  void take(const api::Node& node) { fleet.changed(node); }
  void take(const api::UnixUser& user) { directory.changed(user); }
  void take(const api::JobRequest& request) { requests.changed(request); }
  void take(const api::KubeNode& node) { context.neighbours.changed(node); }
  void take(const api::Pod& pod) { context.neighbours.changed(pod); }
  void take(const PodsListed& listed) { context.neighbours.listed(listed.node); }
  void take(const Placeholder& placeholder) { placeholders.changed(placeholder.pod); }
  void take(const PlaceholderGone& gone) { placeholders.removed(gone.uid); }

  // For the kinds whose status is the core's alone. `kept` stays where it is until it is removed.
  template <class Object, class StatusOf>
  void takeRule(const kube::Kind& kind, const Object& kept, StatusOf statusOf) {
    context.changeCore().set(kept);
    context.recorder.track(kind, kept, [this, &kept, statusOf] {
      auto status = statusOf(kept.metadata.name);
      status.summary = context.recorder.stamp(kept.metadata.uid, summaryOf(kept.spec, status));
      return Draft{api::write(status)};
    });
  }

  void take(const api::Tier& tier) {
    context.tiers[tier.metadata.name] = tier.spec;
    context.metrics.expectTiers(context.tiers);
    takeRule(kTiers, context.tierObjects[tier.metadata.uid] = tier,
             [this](const std::string& name) { return api::TierStatus{context.core.tierNotice(name)}; });
  }

  void take(const api::Reservation& reservation) {
    takeRule(kReservations, context.reservations[reservation.metadata.uid] = reservation,
             std::bind_front(&scheduler::Scheduler::reservationStatus, &context.core));
  }

  void take(const api::Pool& pool) {
    takeRule(kPools, context.pools[pool.metadata.uid] = pool,
             std::bind_front(&scheduler::Scheduler::poolStatus, &context.core));
  }

  void take(const api::License& license) {
    takeRule(kLicenses, context.licenses[license.metadata.uid] = license,
             std::bind_front(&scheduler::Scheduler::licenseStatus, &context.core));
  }

  void take(const Removed& removed) {
    if (context.neighbours.removed(removed.uid)) return;
    context.recorder.forget(removed.uid);
    if (const auto tier = context.tierObjects.extract(removed.uid))
      return context.changeCore().removeTier(tier.mapped().metadata.name);
    if (const auto reservation = context.reservations.extract(removed.uid))
      return context.changeCore().removeReservation(reservation.mapped().metadata.name);
    if (const auto pool = context.pools.extract(removed.uid))
      return context.changeCore().removePool(pool.mapped().metadata.name);
    if (const auto license = context.licenses.extract(removed.uid))
      return context.changeCore().removeLicense(license.mapped().metadata.name);
    if (jobs.removed(removed.uid)) return;
    accounts.removed(removed.uid);
    fleet.removed(removed.uid);
    directory.removed(removed.uid);
    requests.removed(removed.uid);
  }

  void take(const Unreadable& object) {
    if (object.plural == kJobs.plural) return jobs.unreadable(object.metadata, object.error);
    log::error("cannot read an object", {{"name", object.metadata.name}, {"error", object.error}});
    if (object.plural == kNodes.plural) fleet.unreadable(object.metadata);
  }

  Duration work() {
    sleep_ = kLongestSleep;
    wakeAtSteady(context.leadership.work());
    wakeAtSteady(logs.expire());
    if (!mayAct()) return sleep_;
    wakeAtSteady(context.sealingKey.work());
    if (context.sealingKey.isKnown()) runs.resendWhatAwaitsTheKey();
    if (stage >= Stage::Listed && !context.installation.id().empty()) wakeAtSteady(recovery.work());
    if (stage == Stage::Listed && recovery.hasAskedHistory()) {
      // Only the nodes may know of ids that a restore has forgotten.
      if (!jobs.takeUpArrivals(false)) return Duration{};
      fleet.start();
      stage = Stage::AwaitingAgents;
      awaitingAgentsSince_ = context.clock.steady();
    }
    if (stage >= Stage::AwaitingAgents && context.leadership.hasGoneBack() &&
        !std::exchange(awaitsWitnesses_, true)) {
      stage = Stage::AwaitingAgents;
      awaitingAgentsSince_ = context.clock.steady();
    }
    if (stage >= Stage::AwaitingAgents) placeholders.reconsider(fleet.checkNeighbours());
    if (stage == Stage::AwaitingAgents) awaitAgents();
    context.doubtsItsStore = stage < Stage::Scheduling && !recovery.hasHeardHistory();
    jobs.hearOfSources();
    const bool decides = stage == Stage::Scheduling && recovery.mayDecide();
    if (decides) {
      decideAndRecord();
      recovery.nodesAreBack();
      runs.beginRemovingDumps();
      wakeAtSteady(context.leadership.work());
    }
    if (stage >= Stage::AwaitingAgents) {
      runs.releaseResults();
      fleet.dispatch();
      wakeAtSteady(requests.work());
      wakeAtSteady(desk.work());
    }
    if (stage == Stage::Scheduling) wakeAtSteady(context.recorder.flush());  // for what the desk has answered
    if (stage >= Stage::Listed) wakeAtSteady(context.installation.work());
    wakeAtSteady(context.sources.work());
    if (stage >= Stage::AwaitingAgents) wakeAtSteady(context.chronicle.work(context.witness()));
    const bool hasMore = ((context.roundWanted || context.neighbours.hasChanges()) && decides) ||
                         (runs.hasChangedNodes() && stage >= Stage::AwaitingAgents);
    return hasMore ? Duration{} : sleep_;
  }

  enum class Stage { Listing, Listed, AwaitingAgents, Scheduling };
  Stage stage = Stage::Listing;
  Context context;
  Runs runs{context};
  Accounts accounts{context};
  Fleet fleet{context, runs, accounts};
  Placeholders placeholders{context};
  Jobs jobs{context, runs};
  Recovery recovery{context, jobs, accounts, runs};
  Logs logs{context, jobs, fleet};
  Directory directory{context, fleet, runs, accounts};
  Entrances entrances{context, jobs, runs, fleet};
  Desk desk{context, jobs, accounts, fleet, runs, directory, logs, entrances};
  Requests requests{context, jobs, directory, desk};

 private:
  bool mayAct() {
    const bool holds = context.leadership.holds();
    if (std::exchange(held_, holds) == holds || stage < Stage::AwaitingAgents) return holds;
    if (holds) fleet.restartLeases();
    holds ? log::info("the Lease holds again")
          : log::warning("the Lease is not renewed; nothing is decided meanwhile");
    return holds;
  }

  void wakeAtSteady(Time time) { sleep_ = std::clamp(time - context.clock.steady(), Duration{}, sleep_); }
  void wakeAtWall(Time time) { sleep_ = std::clamp(time - context.clock.wall(), Duration{}, sleep_); }

  void awaitAgents() {
    // After a restore, any node may be the only one to know that a job has run.
    const Time dueAt =
        awaitingAgentsSince_ + (awaitsWitnesses_ ? kLongestWaitForWitnesses : kLongestWaitForAgents);
    const bool knowsAll = fleet.allHaveReturned(awaitsWitnesses_) && context.neighbours.allAreListed();
    if (!knowsAll && context.clock.steady() < dueAt) return wakeAtSteady(dueAt);
    fleet.stopWaitingForNodes();
    stage = Stage::Scheduling;
    log::info("scheduling");
  }

  void decideAndRecord() {
    wakeAtSteady(fleet.checkLeases());
    wakeAtSteady(fleet.checkQuarantine());
    if (!jobs.takeUpArrivals(true)) sleep_ = {};
    // The gap before a Reservation shrinks with no event, and waiting jobs say how long it is.
    const auto isAhead = [this](const auto& entry) { return entry.second.spec.start > context.core.now(); };
    reviewWanted_ |= context.clock.steady() >= forecastAt_ + kLongestSleep &&
                     std::ranges::any_of(context.reservations, isAhead);
    const bool mayReview = context.clock.steady() >= nextReview_;
    // The core charges by the wall clock, and a step of that must not exhaust a budget.
    const bool coreIsDue = context.core.now() >= coreWake_;
    if (coreIsDue || (mayReview && (reviewWanted_ || accounts.isCharging()))) accounts.correctCore();

    scheduler::Round round;
    if (std::exchange(context.roundWanted, false) || coreIsDue) round = decide();
    const Duration delay = std::ranges::any_of(round.decisions, isOrderForNodes) ? kHeadStart : Duration{};
    for (const scheduler::Decision& decision : round.decisions) {
      jobs.announce(decision);
      jobs.mark(decision.task.job, Urgency::Decision, isOrderForNodes(decision) ? Duration{} : delay);
      round.changed.erase(decision.task.job);
    }
    // Decisions go out first. Other changes wait for the forecasts, so that one write carries both.
    context.recorder.flush();
    wakeAtSteady(placeholders.work());
    if (reviewWanted_ || accounts.isCharging()) {
      // A new job's first status should have its forecast, or that would take a write of its own.
      if (mayReview || (std::ranges::any_of(round.changed, std::bind_front(&Jobs::isNew, &jobs)) &&
                        context.clock.steady() >= nextHastyReview_))
        review();
      wakeAtSteady(nextReview_);
    }
    for (const JobId id : round.changed) jobs.mark(id, Urgency::Change, delay);
    wakeAtWall(std::min(coreWake_, jobs.markWritesDue()));
    wakeAtSteady(context.recorder.flush());
    wakeAtWall(std::min({jobs.deleteExpired(), jobs.recallDependencies(), jobs.tellOfWaits(),
                         context.post.tellOfTimeUsed()}));
    wakeAtSteady(context.post.work());
    const Time calmAt = context.recorder.calmAt();
    wakeAtSteady(context.clock.steady() < calmAt ? calmAt : context.events.flush());
  }

  scheduler::Round decide() {
    const Time began = context.clock.steady();
    scheduler::Round round = context.core.schedule();
    context.metrics.scheduled(seconds(context.clock.steady() - began));
    coreWake_ = round.wake;
    context.roundWanted = round.unfinished;
    for (const scheduler::Rerun why : round.reruns)
      log::debug("another pass over the queue", {{"because", std::string(api::nameOf(why))}});
    reviewWanted_ = true;
    runs.withdrawThaws();
    return round;
  }

  void review() {
    const Time began = context.clock.steady();
    if (std::exchange(reviewWanted_, false)) {
      for (const JobId id : context.core.refreshForecasts()) jobs.mark(id, Urgency::Background);
      const auto markAll = [this](const auto& objects) {
        for (const auto& [uid, object] : objects) context.recorder.mark(uid, Urgency::Background);
      };
      markAll(context.tierObjects);
      markAll(context.reservations);
      markAll(context.pools);
      markAll(context.licenses);
      forecastAt_ = began;
    }
    accounts.review();
    nextHastyReview_ = began + (context.clock.steady() - began) * kForecastDutyCycle;
    nextReview_ = std::max(began + kReviewPace, nextHastyReview_);
  }

  std::map<std::string, std::string> firstUids_;
  Time awaitingAgentsSince_{};
  bool awaitsWitnesses_ = false;
  Time coreWake_{};
  Time nextReview_{};
  Time nextHastyReview_{};
  Time forecastAt_{};
  bool reviewWanted_ = false;
  bool held_ = false;
  Duration sleep_{};
};

Controller::Controller(const Settings& settings, Store& store, Database& database, const Clock& clock,
                       Metrics& metrics, Mailer* mailer)
    : impl_(std::make_unique<Impl>(settings, store, database, clock, metrics, mailer)) {}
Controller::~Controller() = default;

void Controller::observe(Change change) {
  impl_->context.core.advanceTo(impl_->context.clock.wall());
  std::visit(
      [&]<class What>(What& what) {
        impl_->takeFirstUid(what);
        // A finalizer keeps the object, but not its effect. A job stays, to record how it ended.
        if constexpr (requires { what.spec; } && !std::is_same_v<What, api::Job>) {
          if (what.metadata.deletionTimestamp) return impl_->take(Removed{what.metadata.uid});
        }
        impl_->take(what);
      },
      change);
}

void Controller::allListed() { impl_->stage = std::max(impl_->stage, Impl::Stage::Listed); }
const Leadership& Controller::leadership() const { return impl_->context.leadership; }
bool Controller::hasStarted() const { return impl_->stage >= Impl::Stage::AwaitingAgents; }
bool Controller::acceptsAgents() const { return hasStarted() && leadership().holds(); }

void Controller::askAtPort(const std::string& question, const std::string& token, const Reply& reply) {
  if (!acceptsAgents()) return reply(api::status::kAway, "this operator is not the leader; try again");
  impl_->desk.askAtPort(question, token, reply);
}

void Controller::heard(Link& link, const std::optional<net::CertificateFacts>& peer,
                       const api::Message& message) {
  impl_->context.core.advanceTo(impl_->context.clock.wall());
  impl_->fleet.heard(link, peer, message);
  const std::string node = impl_->fleet.nodeOf(link);
  if (node.empty()) return;
  if (const auto* piece = std::get_if<api::LogPiece>(&message)) impl_->logs.heard(node, *piece);
  if (const auto* answer = std::get_if<api::Invited>(&message)) impl_->entrances.heard(node, *answer);
  if (const auto* call = std::get_if<api::RelayedCall>(&message)) impl_->desk.heard(node, *call);
  if (const auto* people = std::get_if<api::LookedUp>(&message)) impl_->directory.heard(node, *people);
}

void Controller::checkInvariants() const { impl_->context.core.checkInvariants(); }

void Controller::closed(Link& link) { impl_->fleet.closed(link); }

Duration Controller::work() {
  impl_->context.core.advanceTo(impl_->context.clock.wall());
  return impl_->work();
}

Gauges Controller::gauges() {
  Context& context = impl_->context;
  context.core.advanceTo(context.clock.wall());
  if (!hasStarted()) return {};
  Gauges gauges{.leader = leadership().holds(),
                .nodes = context.core.nodeFigures(),
                .stores = context.core.storeFigures(),
                .accounts = impl_->accounts.gauges()};
  for (const auto& [name, tier] : context.tiers) {
    gauges.tierCpus[name] = 0;
    gauges.longestWaits[name] = {};
    for (std::size_t phase = 0; phase < spellings(api::Phase{}).size(); ++phase)
      gauges.jobs[{name, static_cast<api::Phase>(phase)}] = 0;
  }
  gauges.historyIsUp = context.chronicle.trouble().empty();
  gauges.waitingRecords = context.chronicle.waiting();
  gauges.droppedRecords = context.chronicle.dropped();
  gauges.droppedEvents = context.events.dropped();
  gauges.mail = {context.post.waiting(), context.post.sent(), context.post.dropped()};
  gauges.hasGoneBack = leadership().hasGoneBack();
  for (const auto& [uid, license] : context.licenses)
    gauges.licenses[license.metadata.name] = {license.spec.count,
                                              context.core.licenseStatus(license.metadata.name).used};
  impl_->jobs.count(gauges);
  impl_->fleet.count(gauges);
  gauges.certificateExpiries["authority"] =
      std::chrono::floor<Duration>(net::inspect(context.settings.authority.certificate).notAfter);
  return gauges;
}

}  // namespace giveway::controller
