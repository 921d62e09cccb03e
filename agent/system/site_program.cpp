#include "agent/system/site_program.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <array>

#include "text/terminal.hpp"
#include "text/words.hpp"

namespace giveway::agent {

void requireTrusted(const Path& program, const std::string& option) {
  struct stat facts{};
  checked(::stat(program.c_str(), &facts), option + ": cannot find " + program.string());
  if (!S_ISREG(facts.st_mode) || ::access(program.c_str(), X_OK) != 0)
    throw std::runtime_error(option + ": " + program.string() + " is not an executable file");
  if ((facts.st_uid != 0 && facts.st_uid != ::geteuid()) || (facts.st_mode & S_IWOTH) != 0 ||
      (facts.st_gid != 0 && facts.st_gid != ::getegid() && (facts.st_mode & S_IWGRP) != 0))
    throw std::runtime_error(option + ": another user can change " + program.string() +
                             "; change its owner and mode");
}

Transcript::Transcript()
    : file_(checked(::memfd_create("transcript", MFD_CLOEXEC), "cannot make room for a program's output")) {
  ::fcntl(file_.get(), F_SETFL, O_APPEND);
}

std::string Transcript::complaint(const std::string& subject, const std::string& how) const {
  std::array<char, 300> end{};
  const off_t size = ::lseek(file_.get(), 0, SEEK_END);
  const ssize_t length =
      ::pread(file_.get(), end.data(), end.size(), std::max<off_t>(size - std::ssize(end), 0));
  const Words lines = split({end.data(), static_cast<std::size_t>(std::max<ssize_t>(length, 0))}, "\r\n");
  std::string said = lines.empty() ? "" : printable(lines.back());
  if (said.ends_with('.')) said.pop_back();
  return subject + " " + how + (said.empty() ? "" : ", saying: " + said);
}

}  // namespace giveway::agent
