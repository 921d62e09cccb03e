// Where every call of a command arrives, by whichever way it came.
#pragma once

#include "operator/nodes/entrances.hpp"
#include "operator/nodes/logs.hpp"
#include "operator/people/archive.hpp"
#include "operator/people/changes.hpp"
#include "operator/people/turns.hpp"

namespace giveway::controller {

class Desk {
 public:
  Desk(Context& context, Jobs& jobs, const Accounts& accounts, Fleet& fleet, const Runs& runs,
       Directory& directory, Logs& logs, Entrances& entrances)
      : context_(context),
        jobs_(jobs),
        accounts_(accounts),
        fleet_(fleet),
        runs_(runs),
        directory_(directory),
        logs_(logs),
        entrances_(entrances),
        views_(context, jobs, accounts, fleet, directory) {}

  void heard(const std::string& node, const api::RelayedCall& relayed);
  void askAtPort(const std::string& question, const std::string& token, const Reply& reply);
  void ask(const Caller& caller, const api::ChangeJob& call, const Reply& reply);

  Time work();  // returns when to call it again, on the steady clock

 private:
  struct Visit {
    std::string line;  // in which it takes its turn
    Reply reply;
    Time cameAt;
    bool takesPackedViews = false;
  };

  void enqueue(const Visit& visit, const std::function<void()>& action, bool writes = false);
  void serve(const Visit& visit, const Caller& caller, api::Call call);
  template <class Call>
  void write(const Visit& visit, const Caller& caller, Call call);
  void await(const Caller& caller, const api::AwaitJob& call, const Reply& reply);
  void examine(bool namesMembers, const Reply& reply);

  Context& context_;
  Jobs& jobs_;
  const Accounts& accounts_;
  Fleet& fleet_;
  const Runs& runs_;
  Directory& directory_;
  Logs& logs_;
  Entrances& entrances_;
  Views views_;
  Turns turns_{context_.clock};
  Waiters waiters_{context_.clock};
  Changes changes_{context_, jobs_, fleet_, runs_, directory_, views_, waiters_};
  Archive archive_{context_, views_};
};

}  // namespace giveway::controller
