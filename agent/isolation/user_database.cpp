#include "agent/isolation/user_database.hpp"

#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <system_error>

namespace giveway::agent {
namespace {

// `query` is one of the C library's reentrant look-ups, and `take` copies what is wanted out of its buffer.
template <class Entry, class Key, class Take>
auto lookUpEntry(int (*query)(Key, Entry*, char*, std::size_t, Entry**), Key key, Take take)
    -> std::optional<std::invoke_result_t<Take, const Entry&>> {
  for (std::vector<char> buffer(16 << 10);; buffer.resize(buffer.size() * 4)) {
    Entry entry{};
    Entry* found = nullptr;
    const int error = query(key, &entry, buffer.data(), buffer.size(), &found);
    if (found != nullptr) return take(entry);
    if (error == 0 || error == ENOENT) return std::nullopt;
    if (error != ERANGE) throw std::system_error(error, std::generic_category(), "the user database fails");
  }
}

UserEntry copyOf(const passwd& entry) {
  return {entry.pw_name, entry.pw_uid, entry.pw_gid, entry.pw_dir, entry.pw_shell};
}

}  // namespace

std::optional<UserEntry> userWithId(std::uint32_t uid) { return lookUpEntry(::getpwuid_r, uid, copyOf); }

std::optional<UserEntry> userNamed(const std::string& login) {
  return lookUpEntry(::getpwnam_r, login.c_str(), copyOf);
}

std::optional<std::uint32_t> groupNamed(const std::string& name) {
  return lookUpEntry(::getgrnam_r, name.c_str(), [](const group& entry) { return entry.gr_gid; });
}

std::vector<std::uint32_t> groupsOf(const UserEntry& user) {
  int count = 256;
  std::vector<gid_t> groups;
  do {
    groups.resize(static_cast<std::size_t>(count));
  } while (::getgrouplist(user.login.c_str(), user.gid, groups.data(), &count) < 0);
  groups.resize(static_cast<std::size_t>(count));
  return groups;
}

api::Person personOf(const UserEntry& user) {
  api::Person person{user.login, user.uid, user.gid};
  for (const gid_t gid : groupsOf(user)) {
    if (auto name =
            lookUpEntry(::getgrgid_r, gid, [](const group& entry) { return std::string(entry.gr_name); }))
      person.groups.push_back(std::move(*name));
  }
  std::ranges::sort(person.groups);
  return person;
}

}  // namespace giveway::agent
