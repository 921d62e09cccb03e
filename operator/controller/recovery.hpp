// What a new operator does about a past that etcd does not have. It asks the history before it takes any job
// up, and listens to the nodes' first reports.
#pragma once

#include "operator/controller/accounts.hpp"
#include "operator/controller/jobs.hpp"

namespace giveway::controller {

class Recovery {
 public:
  Recovery(Context& context, Jobs& jobs, Accounts& accounts, Runs& runs)
      : context_(context), jobs_(jobs), accounts_(accounts), runs_(runs) {}

  Time work();  // once all objects are known; returns when to call it again, on the steady clock
  void hear(const api::Report& report);

  bool hasHeardHistory() const { return isRecalled_; }
  bool hasAskedHistory() const { return isRecalled_ || context_.clock.steady() >= givesUpAt_; }
  // Where time has gone back, only the history knows what has run since.
  bool mayDecide() const { return isRecalled_ || !context_.leadership.hasGoneBack(); }
  void nodesAreBack();  // call it again and again from then on

 private:
  void take(history::Recollection found);

  Context& context_;
  Jobs& jobs_;
  Accounts& accounts_;
  Runs& runs_;
  std::optional<history::Recollection> found_;  // until the nodes are back
  bool isAsking_ = false;
  bool isRecalled_ = false;
  bool hasDecided_ = false;
  bool hasComplained_ = false;
  int failures_ = 0;
  Time givesUpAt_ = kNever;
  Time nextTry_{};
};

}  // namespace giveway::controller
