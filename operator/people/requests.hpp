// JobRequests: each is asked at the desk for the user of its namespace, and gets the answer as its status.
#pragma once

#include "operator/controller/agenda.hpp"
#include "operator/people/desk.hpp"

namespace giveway::controller {

class Requests {
 public:
  Requests(Context& context, const Jobs& jobs, const Directory& directory, Desk& desk)
      : context_(context), jobs_(jobs), directory_(directory), desk_(desk) {}

  void changed(const api::JobRequest& request);
  void removed(const std::string& uid);
  Time work();  // once the jobs are known; returns when to call it again, on the steady clock

 private:
  void ask(const api::JobRequest& request);

  Context& context_;
  const Jobs& jobs_;
  const Directory& directory_;
  Desk& desk_;
  std::map<std::string, api::JobRequest> requests_;  // by UID
  std::vector<std::string> arrivals_;
  Agenda expiries_;
  bool deleting_ = false;
};

}  // namespace giveway::controller
