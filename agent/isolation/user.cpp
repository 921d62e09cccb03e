#include "agent/isolation/user.hpp"

#include <grp.h>
#include <linux/keyctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fmt/format.h>
#include <linux/capability.h>

#include "agent/isolation/user_database.hpp"
#include "agent/system/posix.hpp"

#include <array>

namespace giveway::agent {

namespace {

// A login node has named this user. What that gives here is for this node's own database to say, so that a
// captured login node gains neither a system account nor a group.
void takeIdsFromDatabase(api::Owner& owner, const std::optional<UserEntry>& entry) {
  if (!entry || entry->login != owner.login)
    throw std::runtime_error(
        fmt::format("this node's user database has no user {} with uid {}", owner.login, owner.uid));
  if (entry->gid == 0)
    throw std::runtime_error("jobs never run in root's group, which is the primary one of " + owner.login);
  owner.gid = entry->gid;
  owner.groups = groupsOf(*entry);
  if (!owner.memberGroup.empty() && std::ranges::count(owner.groups, groupNamed(owner.memberGroup)) == 0) {
    throw std::runtime_error(fmt::format("this node's user database does not have {} in the group {}",
                                         owner.login, owner.memberGroup));
  }
  std::erase(owner.groups, 0);
}

}  // namespace

User lookUp(const api::Owner& owner) {
  // To the kernel, -1 means "leave it as it is".
  const auto isRoot = [](std::uint32_t id) { return id == 0 || id == static_cast<std::uint32_t>(-1); };
  if (isRoot(owner.uid) || owner.gid == static_cast<gid_t>(-1))
    throw std::runtime_error("jobs never run as root");
  if (::geteuid() != 0 && ::geteuid() != owner.uid) {
    throw std::runtime_error(fmt::format(
        "the agent is not root, so it runs jobs as uid {} only, and not as uid {}", ::geteuid(), owner.uid));
  }
  User user{owner, std::to_string(owner.uid), "/bin/sh"};
  const std::optional<UserEntry> entry = userWithId(owner.uid);
  if (!owner.login.empty()) takeIdsFromDatabase(user.owner, entry);
  if (entry) {
    user.name = entry->login;
    user.shell = entry->shell;
    if (owner.home.empty()) user.owner.home = entry->home;
  }
  return user;
}

void become(const User& user) {
  if (!user.mayUseSetuid) checked(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "cannot forbid setuid programs");
  if (::geteuid() != 0) return;
  // Whoever inherits the agent's session keyring can read its keys. A kernel may have no keyrings.
  ::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr);
  const api::Owner& owner = user.owner;
  const std::string failure = fmt::format("cannot become uid {}", owner.uid);
  checked(::setgroups(owner.groups.size(), owner.groups.data()), failure);
  checked(::setresgid(owner.gid, owner.gid, owner.gid), failure);
  checked(::setresuid(owner.uid, owner.uid, owner.uid), failure);
  // Until an exec this process has the agent's secrets in its memory, whatever fs.suid_dumpable says.
  checked(::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), failure);
}

void becomeWithPowersOverProcesses(const User& user) {
  const std::string failure = "cannot keep the powers for a restore";
  constexpr std::array kPowers{CAP_SETGID,       CAP_SETPCAP,    CAP_NET_ADMIN,         CAP_IPC_LOCK,
                               CAP_SYS_CHROOT,   CAP_SYS_PTRACE, CAP_SYS_ADMIN,         CAP_SYS_NICE,
                               CAP_SYS_RESOURCE, CAP_SYS_TIME,   CAP_CHECKPOINT_RESTORE};
  checked(::prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0), failure);
  become(user);
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  for (const int power : kPowers) {
    __user_cap_data_struct& set = sets.at(CAP_TO_INDEX(power));
    set.effective = set.permitted = set.inheritable |= CAP_TO_MASK(power);
  }
  checked(::syscall(SYS_capset, &header, sets.data()), failure);
  for (const int power : kPowers)
    checked(::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, power, 0, 0), failure);
}

}  // namespace giveway::agent
