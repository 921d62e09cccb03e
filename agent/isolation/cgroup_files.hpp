// The files of a cgroup, in either version.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "agent/system/posix.hpp"

namespace giveway::agent {

void makeCgroup(const Path& folder);  // its parent must exist; an existing cgroup is fine
void setControl(const Path& file, const std::string& value);

// The number after `key` in lines of "key number", or with no key the first number. 0 if there is none.
std::int64_t numberIn(const std::string& text, const std::string& key = "");

// Keeps each file open from its first use, so that a shortage of descriptors cannot keep a run from being
// frozen or killed.
class ControlFiles {
 public:
  void open(const Path& file, int flags);
  std::string read(const Path& file);  // empty if the cgroup has no such file, or is gone
  void write(const Path& file, const std::string& value);

 private:
  std::map<Path, Descriptor> files_;
};

}  // namespace giveway::agent
