#include "operator/nodes/fleet.hpp"

#include <fmt/format.h>

#include "log/log.hpp"
#include "net/join_token.hpp"
#include "operator/controller/summaries.hpp"

namespace giveway::controller {
namespace {

constexpr const char* kAway = "Its agent is not connected.";

}  // namespace

void Fleet::changed(const api::Node& node) {
  const auto [found, isNew] = entries_.try_emplace(node.metadata.name);
  Entry& entry = found->second;
  if (isNew) {
    entry = {.object = node,
             .claimRecorded = !node.status.keyFingerprint.empty(),
             .leasedAt = context_.clock.steady()};
    if (unreadable_.erase(node.metadata.name) > 0)
      entry.object.status.ready = false;  // until its agent is back
    nextCheck_ = {};
  }
  context_.recorder.track(kNodes, node, [this, &entry] {
    const bool claimed = !entry.object.status.keyFingerprint.empty();
    api::NodeStatus& status = entry.object.status;
    status.summary = context_.recorder.stamp(entry.object.metadata.uid, summaryOf(entry.object.spec, status));
    return Draft{api::write(status), [this, &entry, claimed] {
                   entry.claimRecorded = claimed;
                   continueJoin(entry.object.metadata.name);
                 }};
  });
  if (!isNew && entry.object.spec == node.spec && entry.object.metadata.labels == node.metadata.labels)
    return;
  entry.object.metadata = node.metadata;
  entry.object.spec = node.spec;
  publish(entry);
  continueJoin(node.metadata.name);
}

void Fleet::unreadable(const api::Metadata& node) {
  if (!entries_.contains(node.name)) unreadable_[node.name] = node.uid;
}

void Fleet::removed(const std::string& uid) {
  const auto unread = std::ranges::find_if(unreadable_, [&](const auto& node) { return node.second == uid; });
  if (unread != unreadable_.end()) return giveUp(unreadable_.extract(unread).key(), context_.clock.steady());

  const auto found = std::ranges::find_if(
      entries_, [&](const auto& entry) { return entry.second.object.metadata.uid == uid; });
  if (found == entries_.end()) return;
  const std::string name = found->first;
  if (Link* link = found->second.link) {
    refuse(*link, {.reason = fmt::format("the ComputeNode {} was deleted", name), .revoked = true});
  }
  const Time leasedAt = found->second.leasedAt;
  entries_.erase(found);
  context_.changeCore().removeNode(name);
  context_.quarantine.acquit(name);
  context_.neighbours.forget(name);
  accounts_.nodeFellSilent(uid);
  giveUp(name, leasedAt);
}

void Fleet::giveUp(const std::string& name, Time leasedAt) {
  std::erase_if(deleted_, [&](const auto& earlier) { return earlier.second == name; });
  deleted_.emplace(leaseEnd(leasedAt), name);
  runs_.nodeDeleted(name, Contact::Silent);
  nextCheck_ = {};
}

void Fleet::start() {
  std::set<std::string> uids;
  for (const auto& [name, entry] : entries_) uids.insert(entry.object.metadata.uid);
  for (const auto& [name, uid] : unreadable_) uids.insert(uid);
  restartLeases();
  accounts_.keepWatermarksOf(uids);
  for (const std::string& name : runs_.nodesInUse()) {
    // A ComputeNode that has never had an agent is a new one with an old name: the node of these runs is
    // gone.
    const auto entry = entries_.find(name);
    const bool isSame = entry != entries_.end() &&
                        (entry->second.claimRecorded || entry->second.object.status.capacity.cpus > 0);
    if (!isSame && !unreadable_.contains(name)) giveUp(name, context_.clock.steady());
  }
}

void Fleet::restartLeases() {
  for (auto& [name, entry] : entries_) entry.leasedAt = entry.heardAt = context_.clock.steady();
  nextCheck_ = {};
}

std::string Fleet::nodeOf(const Link& link) const {
  return sessions_.contains(&link) ? sessions_.at(&link) : "";
}

std::string Fleet::connectedNode(const std::string& preferred) const {
  if (const auto entry = entries_.find(preferred); entry != entries_.end() && entry->second.link != nullptr)
    return preferred;
  const auto other =
      std::ranges::find_if(entries_, [](const auto& entry) { return entry.second.link != nullptr; });
  return other != entries_.end() ? other->first : "";
}

std::function<void(const api::Message&)> Fleet::wayBackTo(const std::string& node) {
  return [this, node, session = entries_.at(node).session](const api::Message& message) {
    const auto entry = entries_.find(node);
    if (entry != entries_.end() && entry->second.link != nullptr && entry->second.session == session)
      entry->second.link->send(message);
  };
}

std::string Fleet::connectedLoginNode() const {
  for (const auto& [name, entry] : entries_) {
    if (entry.object.spec.login && entry.link != nullptr && !entry.agentIsOlder) return name;
  }
  return "";
}

std::vector<api::Node> Fleet::objects() const {
  std::vector<api::Node> objects;
  objects.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) objects.push_back(entry.object);
  return objects;
}

void Fleet::heard(Link& link, const std::optional<net::CertificateFacts>& peer, const api::Message& message) {
  if (const auto session = sessions_.find(&link); session != sessions_.end()) {
    Entry& entry = entries_.at(session->second);
    entry.heardAt = context_.clock.steady();
    if (const auto* report = std::get_if<api::Report>(&message)) take(entry, *report);
    if (const auto* ping = std::get_if<api::Ping>(&message)) answer(entry, *ping);
    if (const auto* steps = std::get_if<api::ReportedSteps>(&message)) context_.chronicle.add(*steps);
  } else if (const auto* hello = std::get_if<api::Hello>(&message); hello != nullptr && peer) {
    greet(link, *peer, *hello);
  } else if (const auto* request = std::get_if<api::Join>(&message)) {
    join(link, *request);
  } else {
    refuse(link, {.reason = "an agent must join, or show its certificate and say hello"});
  }
}

void Fleet::closed(Link& link) {
  std::erase_if(joining_, [&](const auto& joining) { return joining.second.link == &link; });
  const auto session = sessions_.extract(&link);
  if (!session) return;
  Entry& entry = entries_.at(session.mapped());
  entry.link = nullptr;
  entry.reported = false;
  setReady(entry, false);
  if (!entry.pastLease) runs_.lostContact(session.mapped(), Contact::Silent);
}

void Fleet::refuse(Link& link, const api::Refused& refusal) {
  log::warning("an agent is turned away", {{"reason", refusal.reason}});
  link.send(refusal);
  closed(link);
  link.close();
}

void Fleet::join(Link& link, const api::Join& request) {
  const auto now = std::chrono::floor<std::chrono::seconds>(context_.clock.wall());
  if (const std::string flaw = net::flawInToken(request.token, context_.settings.joinToken, now);
      !flaw.empty())
    return refuse(link, {.reason = flaw});
  if (joining_.contains(request.node)) {
    return refuse(link, {.reason = fmt::format("another agent is joining as {}", request.node)});
  }
  joining_[request.node] = {&link, request.publicKey};
  if (!entries_.contains(request.node)) createNode(request);
  continueJoin(request.node);
}

void Fleet::createNode(const api::Join& request) {
  api::NodeSpec spec;
  if (!request.pool.empty()) spec.pool = request.pool;
  const std::string body =
      api::manifestOf("ComputeNode", api::Node{{.name = request.node, .labels = request.labels}, spec});
  context_.store.submit(
      {Verb::Create, {kNodes, "", request.node}, body}, [this, name = request.node](const Answer& answer) {
        const auto joining = joining_.find(name);
        if (answer.reply.ok() || answer.reply.status == kConflict || joining == joining_.end()) return;
        refuse(*joining->second.link, {.reason = answer.reply.error});
      });
}

// The agent's key is recorded in the ComputeNode before a certificate is issued, so only one agent can claim
// it.
void Fleet::continueJoin(const std::string& name) {
  const auto joining = joining_.find(name);
  const auto node = entries_.find(name);
  if (joining == joining_.end() || node == entries_.end()) return;
  Link& link = *joining->second.link;
  Entry& entry = node->second;
  try {
    const std::string fingerprint = net::fingerprintOf(joining->second.publicKey);
    std::string& claimed = entry.object.status.keyFingerprint;
    if (!claimed.empty() && claimed != fingerprint) {
      return refuse(link,
                    {.reason = fmt::format(
                         "another agent has joined as {}; delete that ComputeNode to replace it", name)});
    }
    claimed = fingerprint;
    if (!entry.claimRecorded) return context_.recorder.mark(entry.object.metadata.uid, Urgency::Change);
    link.send(certify(entry.object, joining->second.publicKey));
  } catch (const std::runtime_error& error) {
    return refuse(link, {.reason = error.what()});
  }
  log::info("a node has joined", {{"node", name}});
  closed(link);
  link.close();
}

api::Certified Fleet::certify(const api::Node& node, const std::string& publicKey) const {
  return {net::issueCertificate(context_.settings.authority, publicKey,
                                {node.metadata.name, node.metadata.uid},
                                std::chrono::ceil<std::chrono::seconds>(context_.settings.certificateLife))};
}

void Fleet::greet(Link& link, const net::CertificateFacts& peer, const api::Hello& hello) {
  const std::string& name = peer.subject.name;
  if (unreadable_.contains(name))
    return refuse(link, {.reason = fmt::format("the operator cannot read the ComputeNode {}", name)});
  const bool isOurs = hello.witness.installation == context_.installation.id();
  // Later, a node may have its ids from this operator.
  const bool knowsOtherIds =
      greeted_.insert(name).second && hello.witness.idLimit > context_.installation.foundLimit();
  if (isOurs && (context_.leadership.showsGoingBack(hello.witness.mark) || knowsOtherIds)) {
    context_.leadership.noticeGoingBack("what the node " + name + " has heard");
    context_.installation.skipTo(JobId{hello.witness.idLimit});
  }
  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.object.metadata.uid != peer.subject.unit) {
    return refuse(link, {.reason = fmt::format("the ComputeNode {} was deleted", name),
                         .revoked = true,
                         .keepsRuns = !hello.witness.installation.empty() &&
                                      (!isOurs || context_.leadership.hasForgotten(hello.witness.mark))});
  }
  if ((hello.capacity.cpus < 1 && hello.capacity != Resources{}) || hello.capacity.gpus < 0)
    return refuse(link, {.reason = "a node must offer at least one CPU"});
  Entry& entry = found->second;
  if (entry.link != nullptr) {
    sessions_.erase(entry.link);
    entry.link->close();
  }
  sessions_[&link] = name;
  entry.link = &link;
  entry.certificate = peer;
  entry.session = ++lastSession_;
  entry.unenforced = hello.unenforced;
  entry.reported = false;
  entry.heardAt = context_.clock.steady();
  api::NodeStatus& status = entry.object.status;
  std::tie(status.capacity, status.address, status.agentVersion) =
      std::tie(hello.capacity, hello.address, hello.version);
  if (!hello.gpuType.empty() || hello.capacity.gpus > 0) {
    // An agent sets the label only when it joins. Declared GPUs have no type, and so outdate nothing.
    const auto label = entry.object.metadata.labels.find(api::kGpuTypeLabel);
    const bool isKnown =
        !hello.gpuType.empty() || std::ranges::any_of(hello.capacity.extra.all(), [](const auto& each) {
          return each.first.starts_with(kGpuPrefix);
        });
    if (isKnown && label != entry.object.metadata.labels.end() && label->second == status.gpuType)
      status.formerGpuType = status.gpuType;
    status.gpuType = hello.gpuType;
    if (status.formerGpuType == status.gpuType) status.formerGpuType.clear();
  }
  status.abilities = hello.abilities;
  status.threadsPerCore = hello.threadsPerCore > 1 ? std::optional(hello.threadsPerCore) : std::nullopt;
  status.build = hello.build;
  status.checkpoints = hello.checkpoints;
  entry.agentIsOlder = hello.protocol < api::kProtocol;
  if (status.keyFingerprint.empty())
    status.keyFingerprint = net::fingerprintOf(peer.publicKey);  // someone has cleared the status
  runs_.connected(name, {peer.subject.unit, hello.address});
  nextCheck_ = {};
}

void Fleet::take(Entry& entry, const api::Report& report) {
  const std::string& name = entry.object.metadata.name;
  entry.pastLease = false;
  if (std::exchange(entry.problem, report.problem) != report.problem) publish(entry);
  takeEnd(entry, report);
  onReport_(report);
  runs_.reported(name, report.runs);
  runs_.reportedDumps(name, report.dumps);
  accounts_.reported(entry.object.metadata.uid, report.usage);
  if (std::exchange(entry.reported, true)) return;
  entry.leasedAt = context_.clock.steady();
  nextCheck_ = {};
  setReady(entry, true);
  sendAssignment(entry);
}

void Fleet::takeEnd(Entry& entry, const api::Report& report) {
  std::optional<Time>& known = entry.object.status.endTime;
  const std::optional<Time> end =
      report.isLeaving ? std::min(known.value_or(kNever), context_.clock.wall()) : report.endTime;
  if (end == known && report.isLeaving == entry.isLeaving) return;
  known = end;
  entry.isLeaving = report.isLeaving;
  publish(entry);
  withheld_.insert(entry.object.metadata.name);  // an empty node may leave at once
}

void Fleet::addVitalsTo(api::Loads& loads) const {
  for (const auto& [key, entry] : entries_) {
    if (entry.link != nullptr && entry.vitals) loads.nodes[entry.object.metadata.name].vitals = entry.vitals;
  }
}

void Fleet::answer(Entry& entry, const api::Ping& ping) {
  if (ping.clock) entry.clockAhead = *ping.clock - context_.clock.wall();
  entry.vitals = ping.vitals;
  if (!entry.reported || withheld_.contains(entry.object.metadata.name) || !context_.leadership.holds())
    return entry.link->send(api::Pong{.lease = context_.settings.lease, .withheld = true});
  entry.leasedAt = context_.clock.steady();
  if (entry.isLeaving) sendAssignment(entry);  // a start may have been called off before it was recorded
  entry.link->send(api::Pong{ping.sentAt, context_.settings.lease, false, context_.leadership.mark()});
  if (entry.certificate.notAfter - context_.clock.wall() < context_.settings.certificateLife / 2) {
    const api::Certified renewed = certify(entry.object, entry.certificate.publicKey);
    entry.certificate = net::inspect(renewed.certificate);
    entry.link->send(renewed);
  }
}

void Fleet::sendAssignment(Entry& entry) {
  const std::string& name = entry.object.metadata.name;
  const Leadership& leadership = context_.leadership;
  if (runs_.mustStayUninformed(name) || !leadership.holds() || leadership.isRecovering() ||
      context_.doubtsItsStore) {
    withheld_.insert(name);
    return;
  }
  withheld_.erase(name);
  const std::string job = runs_.jobLeftAloneOn(name);
  if (std::exchange(entry.unreadableJob, job) != job) publish(entry);
  api::Assignment assignment = runs_.assignmentFor(name);
  assignment.mayLeave = entry.isLeaving && context_.core.isVacant(name);
  entry.link->send(assignment);
}

void Fleet::dispatch() {
  std::set<std::string> names = runs_.takeChangedNodes();
  names.merge(std::exchange(withheld_, {}));
  for (const std::string& name : names) {
    const auto entry = entries_.find(name);
    if (entry != entries_.end() && entry->second.reported) sendAssignment(entry->second);
  }
}

void Fleet::setReady(Entry& entry, bool ready) {
  api::NodeStatus& status = entry.object.status;
  if (status.ready != ready)
    log::info(ready ? "a node is ready" : "a node is not ready", {{"node", entry.object.metadata.name}});
  status.ready = ready;
  publish(entry);
}

// A node with a problem is drained as far as the core knows. Its spec stays the administrator's.
void Fleet::publish(Entry& entry, Urgency urgency) {
  const std::string& name = entry.object.metadata.name;
  api::NodeStatus& status = entry.object.status;
  std::string problem = entry.problem;
  if (entry.agentIsOlder)
    problem = "Its agent is older than the operator. Its jobs go on; upgrade it to have new ones start.";
  if (problem.empty() && !entry.unreadableJob.empty())
    problem = fmt::format("It runs {}, which the operator cannot read; repair or delete that job.",
                          entry.unreadableJob);
  if (problem.empty() && !entry.object.isForJobs() && !entry.object.spec.login)
    problem = "It runs no jobs, and serves no users until an administrator sets its spec.login.";
  const std::optional<Neighbours::Sharing> sharing = context_.neighbours.sharingOf(entry.object);
  if (problem.empty() && sharing) problem = sharing->trouble;
  const std::string pause = entry.isLeaving       ? "It is leaving."
                            : !sharing            ? ""
                            : sharing->isCordoned ? "Cordoned in Kubernetes."
                            : !sharing->isListed  ? "Its pods are not yet known."
                                                  : "";
  const bool drained = !problem.empty() || !pause.empty() || context_.quarantine.drains(name);
  if (problem.empty()) problem = context_.quarantine.reasonFor(name);

  if (!problem.empty() && status.ready && problem != status.message)
    context_.events.emit("ComputeNode", entry.object.metadata, Severity::Warning, "Drained", problem);
  entry.hasProblem = status.ready && !problem.empty();
  const std::string before = std::exchange(status.message, !status.ready     ? kAway
                                                           : problem.empty() ? pause
                                                                             : problem);
  status.pods = sharing ? std::optional(sharing->load.lasting + sharing->load.passing) : std::nullopt;
  runs_.describe(entry.object);
  api::Node effective = entry.object;
  std::erase_if(effective.metadata.labels, [&](const auto& label) {
    return label.first == api::kGpuTypeLabel && label.second == status.formerGpuType;
  });
  // A node that joined while its GPUs were unknown has no label for them.
  if (!status.gpuType.empty()) effective.metadata.labels.try_emplace(api::kGpuTypeLabel, status.gpuType);
  effective.spec.drain = effective.spec.drain || drained;
  effective.isForJobs()
      ? context_.changeCore().set(effective, sharing ? std::optional(sharing->load) : std::nullopt)
      : context_.changeCore().removeNode(name);
  context_.recorder.mark(entry.object.metadata.uid, before == status.message ? urgency : Urgency::Change);
}

std::set<std::string> Fleet::checkNeighbours() {
  std::set<std::string> names = context_.neighbours.takeChanges();
  for (const std::string& name : names) {
    // A pod's victims must not wait for the write that only shows the pod.
    if (const auto entry = entries_.find(name); entry != entries_.end())
      publish(entry->second, Urgency::Background);
  }
  return names;
}

Time Fleet::checkQuarantine() {
  const std::set<std::string> names = context_.quarantine.takeChanges();
  if (!names.empty()) context_.changeCore().setAvoidedNodes(context_.quarantine.avoidedNodes());
  for (const std::string& name : names) {
    if (const auto entry = entries_.find(name); entry != entries_.end()) publish(entry->second);
  }
  return context_.quarantine.nextRelease();
}

void Fleet::count(Gauges& gauges) const {
  for (const auto& [name, entry] : entries_) {
    gauges.nodeProblems[name] = entry.hasProblem;
    if (entry.link == nullptr) continue;
    const Time expiry = std::chrono::floor<Duration>(entry.certificate.notAfter);
    Time& soonest = gauges.certificateExpiries.try_emplace("node", expiry).first->second;
    soonest = std::min(soonest, expiry);
  }
}

bool Fleet::allHaveReturned(bool evenUnready) const {
  return std::ranges::all_of(entries_, [&](const auto& named) {
    const Entry& entry = named.second;
    return entry.reported || !(entry.object.status.ready || (evenUnready && entry.claimRecorded));
  });
}

void Fleet::stopWaitingForNodes() {
  for (auto& [name, entry] : entries_) {
    if (!entry.reported && entry.object.status.ready) setReady(entry, false);
  }
}

// The margin covers clocks that run at different rates, and the time that a freeze takes.
Time Fleet::leaseEnd(Time leasedAt) const {
  return leasedAt + context_.settings.lease * 11 / 10 + std::chrono::seconds{2};
}

Time Fleet::checkLeases() {
  const Time now = context_.clock.steady();
  if (now < nextCheck_) return nextCheck_;
  while (!deleted_.empty() && deleted_.begin()->first <= now)
    runs_.nodeDeleted(deleted_.extract(deleted_.begin()).mapped(), Contact::PastLease);
  nextCheck_ = deleted_.empty() ? kNever : deleted_.begin()->first;
  for (auto& [name, entry] : entries_) {
    const Time deafAt = entry.heardAt + api::patienceFor(context_.settings.lease);
    if (Link* link = entry.link;
        link != nullptr && (deafAt <= now || leaseEnd(entry.leasedAt) <= now) && entry.reported) {
      closed(*link);
      link->close();
    }
    if (entry.link != nullptr && deafAt > now) nextCheck_ = std::min(nextCheck_, deafAt);
    if (entry.pastLease) continue;
    if (leaseEnd(entry.leasedAt) > now) {
      nextCheck_ = std::min(nextCheck_, leaseEnd(entry.leasedAt));
      continue;
    }
    entry.pastLease = true;
    if (!entry.claimRecorded) continue;
    log::warning("a node has been silent for longer than its lease", {{"node", name}});
    runs_.lostContact(name, Contact::PastLease);
    accounts_.nodeFellSilent(entry.object.metadata.uid);
  }
  // Check at most four times a second: with many nodes some deadline is always near, and none is urgent.
  return nextCheck_ = std::max(nextCheck_, now + std::chrono::milliseconds{250});
}

}  // namespace giveway::controller
