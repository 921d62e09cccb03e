// Who is a member of which Accounts.
#include "operator/scheduler/model/accounts.hpp"

namespace giveway::scheduler {

const Membership* User::membershipIn(const std::string& account) const {
  const auto found = std::ranges::find_if(
      memberships, [&](const Membership& each) { return account.empty() || each.account->name == account; });
  return found == memberships.end() ? nullptr : &*found;
}

const Accounts::Roster& Accounts::roster() const {
  if (roster_) return *roster_;
  Roster& roster = roster_.emplace();
  for (const auto& [name, account] : accounts_) {
    for (const api::Member& member : account.spec.members) {
      if (!member.space.empty()) roster.namespaces.emplace(member.space, std::pair(&account, &member));
      if (!member.user.empty()) roster.logins.emplace(member.user, std::pair(&account, &member));
      if (!member.group.empty()) roster.groups.emplace(member.group, std::pair(&account, &member));
    }
  }
  return roster;
}

User Accounts::userOf(const std::string& space, const api::Person* person) const {
  User user;
  const auto join = [&](const Entries& entries, const std::string& name) {
    for (auto [entry, end] = entries.equal_range(name); entry != end; ++entry) {
      const auto [account, member] = entry->second;
      if (user.membershipIn(account->name) != nullptr) continue;
      const auto place =
          std::ranges::lower_bound(user.memberships, account->seniority, {},
                                   [](const Membership& each) { return each.account->seniority; });
      if (!member->space.empty() && place == user.memberships.begin()) user.listed = member;
      user.memberships.insert(place, {account, member->group});
    }
  };
  join(roster().namespaces, space);

  // A namespace that an administrator chose is a person's only while an Account gives it that person's uid.
  const bool isTheirs =
      person != nullptr && (user.listed != nullptr ? user.listed->uid == person->uid
                                                   : space.starts_with(api::kUserNamespacePrefix));
  if (!isTheirs) return user;
  user.person = person;
  if (person->gone) return user;
  join(roster().logins, person->login);
  for (const std::string& group : person->groups) join(roster().groups, group);
  return user;
}

const std::map<std::string, User>& Accounts::users() const {
  if (users_) return *users_;
  users_.emplace();
  for (const auto& [space, person] : people_) users_->emplace(space, userOf(space, &person));
  for (const auto& [space, entry] : roster().namespaces) users_->emplace(space, userOf(space, nullptr));
  return *users_;
}

const User& Accounts::userOf(const std::string& space) const {
  static const User kStranger;
  const auto found = users().find(space);
  return found == users().end() ? kStranger : found->second;
}

const Account* Accounts::accountFor(const Job& job) const {
  const User& user = userOf(job.metadata.space);
  // A job that names none stays with the account that it has run in, for as long as it may.
  const Membership* membership =
      job.spec.account.empty() && job.status.owner ? user.membershipIn(job.status.owner->account) : nullptr;
  if (membership == nullptr) membership = user.membershipIn(job.spec.account);
  return membership != nullptr ? membership->account : nullptr;
}

void Accounts::setPerson(const std::string& space, const std::optional<api::Person>& person) {
  person ? void(people_[space] = *person) : void(people_.erase(space));
  users_.reset();
}

}  // namespace giveway::scheduler
