#include "operator/scheduler/model/accounts.hpp"

#include <set>

namespace giveway::scheduler {

bool Account::isAmong(const std::vector<std::string>& names) const {
  return std::ranges::count(names, name) > 0 || (above() != nullptr && above()->isAmong(names));
}

const Account* Accounts::parentOf(const Account& account) const {
  const auto next = [this](const Account& child) {
    const auto found = accounts_.find(child.spec.parent);
    return found != accounts_.end() && found->second.exists ? &found->second : nullptr;
  };
  std::set<const Account*> seen;
  for (const Account* above = next(account); above != nullptr && seen.insert(above).second;
       above = next(*above)) {
    if (above == &account) return nullptr;
  }
  return next(account);
}

std::vector<std::string> Accounts::withDescendants(const std::vector<std::string>& names) const {
  std::vector<std::string> found = names;
  for (std::size_t next = 0; next < found.size(); ++next) {
    if (!accounts_.contains(found[next])) continue;
    for (const Account* child : accounts_.at(found[next]).children) {
      if (std::ranges::count(names, child->name) == 0) found.push_back(child->name);
    }
  }
  return found;
}

const Account& Accounts::named(const std::string& name) {
  return accounts_.try_emplace(name, Account{{Holder::Kind::Account, name, &root_}}).first->second;
}

const Holder& Accounts::memberOf(const Account& account, const std::string& space) {
  auto& members = accounts_.at(account.name).members;
  const auto [member, isNew] =
      members.try_emplace(space, Holder{Holder::Kind::Member, space, &account, true});
  if (isNew) member->second.limit = account.memberLimit;
  if (isNew && !space.empty()) ++edit(account).sharesBelow;
  return member->second;
}

bool Accounts::set(const api::Account& object) {
  Account& account = accounts_.at(named(object.metadata.name).name);
  const bool isNew = !account.exists || account.uid != object.metadata.uid;
  if (!isNew && account.spec == object.spec) return false;
  if (isNew) {
    account.uid = object.metadata.uid;
    account.seniority = object.metadata.seniority();
    loadUsage(account, object.status);
  }
  setBudget(account, object, isNew);
  account.spec = object.spec;
  account.shares = object.spec.shares;
  account.limit = Quota::of(object.spec.limit);
  account.floor = Quota::of(object.spec.floor);
  account.exists = true;
  roster_.reset();
  users_.reset();
  isLinked_ = false;
  return true;
}

void Accounts::remove(const std::string& name) {
  Account& account = accounts_.at(named(name).name);
  account.exists = account.lacksCpuTime = account.lacksGpuTime = false;
  account.spec = {};
  account.limit = account.floor = std::nullopt;
  loadUsage(account, {});
  std::erase(budgeted_, &account);
  roster_.reset();
  users_.reset();
  isLinked_ = false;
}

void Accounts::setOwnNodes(const std::map<std::string, std::vector<NodeIndex>>& nodesByAccount) {
  for (auto& [name, account] : accounts_) account.ownNodes.clear();
  for (const auto& [name, nodes] : nodesByAccount) accounts_.at(named(name).name).ownNodes = nodes;
}

bool Accounts::hasNewParents() const {
  return !isLinked_ && std::ranges::any_of(accounts_, [this](const auto& entry) {
    return entry.second.above() != parentOf(entry.second);
  });
}

void Accounts::link() {
  const bool moves = hasNewParents();
  if (std::exchange(isLinked_, true)) return;
  root_.sharesBelow = 0;
  for (auto& [name, account] : accounts_) {
    account.children.clear();
    account.sharesBelow = static_cast<double>(account.members.size() - account.members.count(""));
  }
  for (auto& [name, account] : accounts_) {
    const Account* above = parentOf(account);
    account.parent = above != nullptr ? above : &root_;
    if (above != nullptr) accounts_.at(above->name).children.push_back(&account);
    if (account.exists) edit(*account.parent).sharesBelow += account.shares;
  }
  for (auto& [name, account] : accounts_) {
    std::optional<Quota>& limit = account.memberLimit = std::nullopt;
    for (const Account* each = &account; each != nullptr; each = each->above()) {
      if (const auto more = Quota::of(each->spec.userLimit)) limit = more->narrowedTo(limit.value_or(*more));
    }
    for (auto& [space, member] : account.members) member.limit = limit;
  }
  if (moves) sumUpUsage();
}

}  // namespace giveway::scheduler
