#include "operator/people/directory.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "api/json.hpp"
#include "log/log.hpp"

namespace giveway::controller {
namespace {

constexpr Duration kSurveyPace = std::chrono::minutes{10};
constexpr Duration kExaminersPatience = std::chrono::seconds{8};
constexpr std::size_t kLongestStem = 30;

bool hasUnixMembers(const api::Account& account) {
  return std::ranges::any_of(account.spec.members,
                             [](const api::Member& member) { return member.space.empty(); });
}

void findStrangers(const api::Account& account, const api::LookedUp& answer, const std::string& node,
                   std::vector<api::Finding>& findings) {
  const auto check = [&](const char* role, const std::string& name, const std::vector<std::string>& unknown) {
    if (name.empty() || std::ranges::count(unknown, name) == 0) return;
    findings.push_back({"Account " + account.metadata.name,
                        fmt::format("Its {} {} is unknown to the user database of {}.", role, name, node),
                        "Correct the name, or take it out of the Account."});
  };
  for (const api::Member& member : account.spec.members) {
    check("member", member.user, answer.unknownLogins);
    check("group", member.group, answer.unknownGroups);
  }
  for (const std::string& coordinator : account.spec.coordinators)
    check("coordinator", coordinator, answer.unknownLogins);
}

}  // namespace

// A login that is kept as it is has no two dashes in a row, and every other has.
std::string namespaceFor(const std::string& login) {
  std::string stem;
  for (const char letter : login.substr(0, kLongestStem)) {
    if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9')) {
      stem += letter;
    } else if (letter >= 'A' && letter <= 'Z') {
      stem += static_cast<char>(letter - 'A' + 'a');
    } else if (!stem.empty() && stem.back() != '-') {
      stem += '-';
    }
  }
  if (stem.ends_with('-')) stem.pop_back();
  const std::string name = std::string(api::kUserNamespacePrefix) + stem;
  return stem == login ? name : name + "--" + net::sha256InHex(login).substr(0, 18);
}

void Directory::changed(const api::UnixUser& user) {
  api::UnixUser& known = records_[user.metadata.name];
  if (!isNewer(user.metadata.resourceVersion, known.metadata.resourceVersion)) return;
  context_.changeCore().set(known = user);
}

void Directory::removed(const std::string& uid) {
  const auto found =
      std::ranges::find_if(records_, [&](const auto& entry) { return entry.second.metadata.uid == uid; });
  if (found != records_.end()) context_.changeCore().removeUser(records_.extract(found).key());
}

api::User Directory::withAdvice(api::User user, const api::Person* person) const {
  if (!user.accounts.empty()) return user;
  std::vector<std::string> names = person != nullptr ? person->groups : std::vector<std::string>();
  std::erase(names, user.name);
  const std::string groups =
      names.empty() ? "" : fmt::format(", or one of the groups {}", fmt::join(names, ", "));
  user.advice = fmt::format("{} is in no account; ask {} to add {}{}", user.name,
                            context_.settings.scheduling.contact, user.name, groups);
  return user;
}

Caller Directory::ownerOf(const std::string& space) const {
  return {.user = withAdvice(context_.core.userOf(space), nullptr), .isProven = true};
}

Caller Directory::identify(const std::string& node, const api::Person& person, const std::string& jobUid) {
  if (!fleet_.knows(node)) throw Refusal(api::status::kAway, node + " has been deleted");
  const api::Job* job = runs_.jobOn(node, person.uid, jobUid);
  if (job != nullptr && (!fleet_.isLogin(node) || job->metadata.uid == jobUid))
    return ownerOf(job->metadata.space);
  if (!fleet_.isLogin(node)) {
    throw Refusal(api::status::kForbidden,
                  fmt::format("{} is not a login node, and uid {} has no job there", node, person.uid));
  }

  const auto onlooker = [&](const std::string& advice) {
    return Caller{
        .user = {.name = person.login.empty() ? std::to_string(person.uid) : person.login, .advice = advice}};
  };
  if (person.uid == 0)
    return onlooker("root may only look; use an ordinary login, or the installed commands with a KUBECONFIG");
  std::string space = context_.core.namespaceListedWith(person.uid);
  if (person.login.empty()) {
    return !space.empty() ? ownerOf(space)
                          : onlooker(fmt::format("the user database of {} does not know uid {}; ask {}", node,
                                                 person.uid, context_.settings.scheduling.contact));
  }
  const bool isListed = !space.empty();
  if (!isListed) space = namespaceFor(person.login);
  if (const auto known = records_.find(space); known != records_.end() && known->second.spec != person) {
    // A login that has passed to another person must not bring the last one's jobs with it.
    if (!isListed && known->second.spec.uid != person.uid) {
      return onlooker(fmt::format(
          "the login {} had the uid {} before; ask {} to delete the UnixUser and the namespace {}",
          person.login, known->second.spec.uid, context_.settings.scheduling.contact, space));
    }
    outdated_[space] = person;
  }
  return {withAdvice(context_.core.userOf(space, &person), &person), true, person};
}

// Anyone may be able to make a namespace that is named like a coordinator, so the name alone is not enough.
bool Directory::coordinates(const Caller& caller, const std::string& account) const {
  const bool isSomebody = caller.user.name != caller.user.space || !caller.user.accounts.empty();
  return caller.isProven && isSomebody && accounts_.hasCoordinator(account, caller.user.name);
}

void Directory::enrol(const Caller& caller, const std::function<void(const kube::Reply&)>& done) {
  caller.person ? record(caller.user.space, *caller.person, done) : done({api::status::kDone});
}

void Directory::record(const std::string& space, const api::Person& person,
                       const std::function<void(const kube::Reply&)>& done) {
  const auto known = records_.find(space);
  const bool isNew = known == records_.end();
  if (!isNew && known->second.spec == person) return done({api::status::kDone});
  const api::UnixUser user{isNew ? api::Metadata{.name = space} : known->second.metadata, person};
  context_.store.submit(
      {isNew ? Verb::Create : Verb::Replace, {kUnixUsers, "", space}, api::manifestOf("UnixUser", user)},
      [this, done](const Answer& answer) {
        if (answer.reply.ok()) changed(api::read<api::UnixUser>(api::parseJson(answer.reply.body)));
        done(answer.reply);
      });
}

void Directory::examine(std::function<void(std::vector<api::Finding>)> done) {
  examiners_.push_back(std::move(done));
  nextSurvey_ = {};
  if (examiners_.size() == 1) survey_.reset();
}

void Directory::report(const std::vector<api::Finding>& findings) {
  for (const auto& examiner : std::exchange(examiners_, {})) examiner(findings);
}

void Directory::beginSurvey(const std::string& node) {
  std::set<std::string> logins;
  std::set<std::string> groups;
  for (const auto& [space, user] : records_) logins.insert(user.spec.login);
  for (const api::Account& account : accounts_.objects()) {
    for (const api::Member& member : account.spec.members) {
      logins.insert(member.user);
      groups.insert(member.group);
    }
    for (const std::string& coordinator : account.spec.coordinators) {
      if (context_.core.userOf(coordinator).accounts.empty())
        logins.insert(coordinator);  // or it is a namespace
    }
  }
  logins.erase("");
  groups.erase("");
  survey_ = {++lastRequest_, node, context_.clock.steady()};
  nextSurvey_ = survey_->startedAt + kSurveyPace;
  fleet_.send(node,
              api::LookUp{lastRequest_, {logins.begin(), logins.end()}, {groups.begin(), groups.end()}});
}

void Directory::heard(const std::string& node, const api::LookedUp& answer) {
  if (!survey_ || survey_->node != node || survey_->request != answer.request) return;
  survey_.reset();
  std::map<std::string, const api::Person*> byLogin;
  for (const api::Person& person : answer.people) byLogin[person.login] = &person;
  for (const auto& [space, user] : records_) {
    const auto found = byLogin.find(user.spec.login);
    api::Person person = user.spec;
    if (found != byLogin.end() && found->second->uid == person.uid) {
      person = *found->second;
    } else if (found != byLogin.end() || std::ranges::count(answer.unknownLogins, person.login) > 0) {
      person.gone = true;
    }
    if (person != user.spec) outdated_[space] = person;
  }
  std::vector<api::Finding> findings;
  for (const api::Account& account : accounts_.objects()) findStrangers(account, answer, node, findings);
  report(findings);
}

Time Directory::work() {
  while (!isUpdating_ && !outdated_.empty()) {
    const auto next = outdated_.extract(outdated_.begin());
    if (!records_.contains(next.key())) continue;
    isUpdating_ = true;
    record(next.key(), next.mapped(), [this](const kube::Reply& reply) {
      isUpdating_ = false;
      if (!reply.ok()) log::warning("cannot update a UnixUser", {{"error", reply.error}});
    });
  }

  const Time now = context_.clock.steady();
  if (survey_ && !examiners_.empty()) {
    if (now < survey_->startedAt + kExaminersPatience) return survey_->startedAt + kExaminersPatience;
    report({{"ComputeNode " + survey_->node,
             fmt::format("Its user database took over {} for the accounts' members.",
                         formatDuration(kExaminersPatience)),
             "Try `getent passwd` and `id` there, and look at SSSD or LDAP."}});
  }
  if (now < nextSurvey_) return nextSurvey_;
  if (const std::string node = fleet_.connectedLoginNode(); !node.empty()) {
    beginSurvey(node);
    return now + kExaminersPatience;
  }
  std::vector<api::Finding> findings;
  for (const api::Account& account : examiners_.empty() ? std::vector<api::Account>() : accounts_.objects()) {
    if (!hasUnixMembers(account)) continue;
    findings.push_back({"Account " + account.metadata.name,
                        "It has Unix users or groups, but no login node is connected.",
                        "Start an agent where they log in, and set that ComputeNode's spec.login."});
  }
  report(findings);
  return nextSurvey_ = now + kExaminersPatience;
}

}  // namespace giveway::controller
