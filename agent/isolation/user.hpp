// The user whom a job runs as.
#pragma once

#include <string>

#include "api/job.hpp"

namespace giveway::agent {

struct User {
  api::Owner owner;  // its home is filled in, if the node knows one
  std::string name;  // the uid, if the node knows no name
  std::string shell;
  bool mayUseSetuid = false;
};

User lookUp(const api::Owner& owner);  // throws if this process could not become that user
void become(const User& user);         // for good

// Likewise, but the program that it then runs has those of root's powers that rebuilding a process takes.
// None of them opens a file that the user could not.
void becomeWithPowersOverProcesses(const User& user);

}  // namespace giveway::agent
