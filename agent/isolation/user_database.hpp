// The node's users and groups, by the C library, and so by LDAP or SSSD where it has those. Any call may be
// slow, and throws std::system_error if the database fails to answer. Safe on any thread.
#pragma once

#include "api/cluster.hpp"

namespace giveway::agent {

struct UserEntry {
  std::string login;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::string home;
  std::string shell;
};

std::optional<UserEntry> userWithId(std::uint32_t uid);
std::optional<UserEntry> userNamed(const std::string& login);
std::optional<std::uint32_t> groupNamed(const std::string& name);
std::vector<std::uint32_t> groupsOf(const UserEntry& user);  // the primary one too
api::Person personOf(const UserEntry& user);

}  // namespace giveway::agent
