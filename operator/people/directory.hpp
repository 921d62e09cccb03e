// Unix users: who a node's caller is, and the UnixUser objects that record what login nodes say of people.
#pragma once

#include "operator/controller/accounts.hpp"
#include "operator/nodes/fleet.hpp"
#include "operator/people/caller.hpp"

namespace giveway::controller {

// No two logins get the same.
std::string namespaceFor(const std::string& login);

class Directory {
 public:
  Directory(Context& context, Fleet& fleet, const Runs& runs, const Accounts& accounts)
      : context_(context), fleet_(fleet), runs_(runs), accounts_(accounts) {}

  void changed(const api::UnixUser& user);
  void removed(const std::string& uid);

  // Throws a Refusal if the node may not speak for that uid.
  Caller identify(const std::string& node, const api::Person& person, const std::string& jobUid);
  Caller ownerOf(const std::string& space) const;
  bool coordinates(const Caller& caller, const std::string& account) const;

  // Calls back, maybe at once, when what was said of the caller is on record, or with why it is not.
  void enrol(const Caller& caller, const std::function<void(const kube::Reply&)>& done);

  // A login node is asked about everybody now and then, so that whoever leaves a group leaves its accounts.
  void heard(const std::string& node, const api::LookedUp& answer);
  void examine(std::function<void(std::vector<api::Finding>)> done);  // after a fresh look-up
  Time work();  // returns when to call it again, on the steady clock

 private:
  struct Survey {
    std::int64_t request = 0;
    std::string node;
    Time startedAt;
  };

  void record(const std::string& space, const api::Person& person,
              const std::function<void(const kube::Reply&)>& done);
  void beginSurvey(const std::string& node);
  void report(const std::vector<api::Finding>& findings);
  api::User withAdvice(api::User user, const api::Person* person) const;

  Context& context_;
  Fleet& fleet_;
  const Runs& runs_;
  const Accounts& accounts_;
  std::map<std::string, api::UnixUser> records_;  // by namespace
  std::map<std::string, api::Person> outdated_;   // likewise; what their records should say
  bool isUpdating_ = false;
  std::optional<Survey> survey_;
  std::int64_t lastRequest_ = 0;
  Time nextSurvey_{};
  std::vector<std::function<void(std::vector<api::Finding>)>> examiners_;
};

}  // namespace giveway::controller
