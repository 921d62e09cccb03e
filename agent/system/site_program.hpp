// What the site's prolog, epilog and health check have in common.
#pragma once

#include <string>

#include "agent/system/posix.hpp"

namespace giveway::agent {

// It runs with the agent's rights, so no other user may be able to change it. Throws std::runtime_error.
void requireTrusted(const Path& program, const std::string& option);

// Takes a program's output and errors.
class Transcript {
 public:
  Transcript();
  int descriptor() const { return file_.get(); }

  // "its prolog exited with code 1, saying: /scratch is not mounted", with the last line that it printed.
  std::string complaint(const std::string& subject, const std::string& how) const;

 private:
  Descriptor file_;
};

}  // namespace giveway::agent
