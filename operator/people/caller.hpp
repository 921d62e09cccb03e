// Who asks, and how they are told no.
#pragma once

#include "api/calls.hpp"

namespace giveway::controller {

struct Caller {
  api::User user;
  // The kernel or the API server has said who it is. Anyone else sees only what everyone does.
  bool isProven = false;
  std::optional<api::Person> person;  // if a login node vouches
  bool hasKubeconfig = false;         // and asks at the port, where no job can be changed
  bool isAdministrator = false;

  bool owns(const std::string& space) const { return isAdministrator || (isProven && space == user.space); }
  bool owns(const api::Job& job) const { return owns(job.metadata.space); }
};

class Refusal : public std::runtime_error {
 public:
  Refusal(int status, const std::string& sentence) : std::runtime_error(sentence), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

}  // namespace giveway::controller
