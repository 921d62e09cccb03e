// The Model's tiers, accounts, nodes and Reservations.
#include "api/hostlist.hpp"
#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

const std::set<std::string>& Model::nodesAvoidedBy(const std::string& space) const {
  static const std::set<std::string> kNone;
  const auto found = avoidedNodes_.find(space);
  return found == avoidedNodes_.end() ? kNone : found->second;
}

std::vector<api::Part> Model::partsOf(const std::vector<Share>& shares) const {
  std::vector<api::Part> parts;
  parts.reserve(shares.size());
  for (const Share& share : shares)
    parts.push_back({.node = nodes_[share.node].name,
                     .resources = share.amount,
                     .tasks = share.tasks,
                     .hetGroup = share.hetGroup});
  return parts;
}

std::vector<Share> Model::sharesOf(const std::vector<api::Part>& parts) {
  std::vector<Share> shares;
  shares.reserve(parts.size());
  for (const api::Part& part : parts)
    shares.push_back({nodeNamed(part.node), part.resources, part.tasks, {}, part.hetGroup});
  return shares;
}

Time Model::nextReservationChange() const {
  Time next = kNever;
  for (const auto& [name, spec] : reservations_) {
    for (const auto& moment : {spec.start, spec.end}) {
      if (moment > now()) next = std::min(next, *moment);
    }
  }
  for (const NodeIndex index : nodes_.ending()) {
    if (const Time end = *nodes_[index].endTime; end > now()) next = std::min(next, end);
  }
  return next;
}

void Model::advanceTo(Time time) {
  if (time <= now()) return;
  if (nextReservationChange() <= time) rulesHaveChanged();
  accounts_.advanceTo(time);
  calendar_.advanceTo(time);
}

void Model::set(const api::Tier& object) {
  const Tier& tier = tiers_.named(object.metadata.name);
  if (tier.exists && tier.spec == object.spec) return;
  recounting([&] { tiers_.set(tier, object.spec); });
  rulesHaveChanged();
}

void Model::set(const api::Account& object) {
  if (accounts_.set(object)) rulesHaveChanged();
}

void Model::set(const api::Node& object, const std::optional<api::PodLoad>& pods) {
  const NodeIndex index = nodeNamed(object.metadata.name);
  if (nodes_[index].endTime != object.status.endTime) rulesHaveChanged();
  if (nodes_.set(index, object)) nodesHaveChanged();
  setPods(index, pods);
}

// Pods come and go often, and no job's admission depends on those that pass.
void Model::setPods(NodeIndex index, const std::optional<api::PodLoad>& pods) {
  if (nodes_[index].pods == pods) return;
  nodes_.setPods(index, pods);
  calendar_.showPods(index, nodes_[index]);
  toShrink_.insert(index);
}

// Never below what one started task has there. It could not come back from giving way, so it keeps its size
// to its end, beside the DaemonSet that has grown.
void Model::shrinkNodesForPods() {
  std::erase_if(toShrink_, [this](NodeIndex index) {
    const Node& node = nodes_[index];
    const Resources lasting = node.pods ? node.pods->lasting : Resources{};
    Resources absent = lasting;
    for (const Span& span : calendar_.timeline().spans(index)) {
      if (span.begin == kUnderWay && span.tag.share != nullptr)
        absent.capAt(node.capacity + node.absent - span.tag.share->amount);
    }
    if (nodes_.setAbsent(index, absent.raiseTo({}))) nodesHaveChanged();
    return absent == lasting;
  });
}

void Model::set(const api::Reservation& object) {
  api::ReservationSpec spec = object.spec;
  spec.nodes = api::expandHostlists(spec.nodes);
  if (std::exchange(reservations_[object.metadata.name], spec) != spec) rulesHaveChanged();
}

void Model::removeTier(const std::string& name) {
  tiers_.remove(tiers_.named(name));
  rulesHaveChanged();
}

void Model::removeAccount(const std::string& name) {
  accounts_.remove(name);
  rulesHaveChanged();
}

void Model::setPerson(const std::string& space, const std::optional<api::Person>& person) {
  // Most changes are of groups that no Account names, and a review of every job is costly.
  const auto standing = [&] {
    const User& user = accounts_.userOf(space);
    return std::pair(user.memberships, user.person != nullptr ? user.person->login : "");
  };
  if (!jobs_.hasAnyIn(space)) return accounts_.setPerson(space, person);
  const auto before = standing();
  accounts_.setPerson(space, person);
  if (standing() != before) rulesHaveChanged();
}

void Model::removeNode(const std::string& name) {
  nodes_.remove(nodeNamed(name));
  setPods(nodeNamed(name), std::nullopt);
  nodesHaveChanged();
}

void Model::removeReservation(const std::string& name) {
  reservations_.erase(name);
  rulesHaveChanged();
}

void Model::setPool(const std::string& name, const std::optional<api::PoolSpec>& spec) {
  if (!nodes_.setPool(name, spec)) return;
  recounting([] {});  // with its new weights
  rulesHaveChanged();
}

void Model::setLicense(const std::string& name, std::optional<int> count) {
  Holder& license = licenseNamed(name);
  const Amounts most{0, 0, 0, count.value_or(0)};
  if (license.exists == count.has_value() && license.limit->most == most) return;
  license.exists = count.has_value();
  license.limit->most = most;
  rulesHaveChanged();
}

Holder& Model::licenseNamed(const std::string& name) {
  const Holder unknown{.kind = Holder::Kind::License, .name = name, .limit = Quota{{}, 1 << kCount}};
  return licenses_.try_emplace(name, unknown).first->second;
}

void Model::recounting(const std::function<void()>& change) {
  const std::vector active(accounts_.root().active.begin(), accounts_.root().active.end());
  for (const Task* task : active) vacate(*task);
  change();
  for (const Task* task : active) occupy(*task);
}

void Model::linkAccounts() {
  if (!accounts_.hasNewParents()) return accounts_.link();
  std::vector<const Task*> inLine;
  for (const auto& [id, job] : jobs_.all()) {
    for (const auto& [ordinal, task] : job.tasks) {
      if (task.line != nullptr) queue_.leaveLine(edit(*inLine.emplace_back(&task)));
    }
  }
  recounting([this] { accounts_.link(); });
  calendar_.refilePlans();
  for (const Task* task : inLine) joinLine(*task);
}

void Model::setAvoidedNodes(const std::map<std::string, std::set<std::string>>& nodes) {
  if (std::exchange(avoidedNodes_, nodes) != nodes) nodesHaveChanged();
}

void Model::setStrays(const std::string& node, const std::vector<Stray>& strays) {
  const NodeIndex index = nodeNamed(node);
  if (nodes_[index].strays == strays) return;
  nodes_.setStrays(index, strays);
  calendar_.showStrays(index, nodes_[index]);
}

void Model::exhaustBudgets() {
  if (accounts_.renewBudgets()) rulesHaveChanged();
  if (accounts_.exhaustBudgets()) rulesHaveChanged();
}

void Model::layOut(std::vector<std::vector<SetAside>> byNode) {
  std::map<std::string, std::vector<NodeIndex>> ownNodes;
  for (NodeIndex index = 0; index < byNode.size(); ++index) {
    if (byNode[index].empty() && nodes_[index].setAsides.empty()) continue;
    if (!std::ranges::equal(byNode[index], nodes_[index].setAsides, {}, &SetAside::reservation,
                            &SetAside::reservation))
      nodesHaveChanged();
    nodes_.setAside(index, std::move(byNode[index]));
    calendar_.showSetAsides(index, nodes_[index]);
    for (const SetAside& setAside : nodes_[index].setAsides) {
      for (const std::string& account : setAside.accounts) ownNodes[account].push_back(index);
    }
  }
  accounts_.setOwnNodes(ownNodes);
  if (!std::exchange(clusterHasChanged_, false)) return;
  tiers_.link();
  nodes_.regroup();
  calendar_.touchAll();
  queue_.wakeAll();
}

NodeIndex Model::nodeNamed(const std::string& name) {
  const std::size_t before = nodes_.size();
  const NodeIndex index = nodes_.named(name);
  if (nodes_.size() > before) calendar_.addNode();
  return index;
}

void Model::rulesHaveChanged() {
  clusterHasChanged_ = true;
  agenda_.reviewRules();
}

void Model::nodesHaveChanged() {
  clusterHasChanged_ = true;
  agenda_.reviewNodes();
}

}  // namespace giveway::scheduler
