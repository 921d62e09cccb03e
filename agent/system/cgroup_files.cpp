#include "agent/system/cgroup_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

namespace giveway::agent {

void makeCgroup(const Path& folder) {
  if (::mkdir(folder.c_str(), 0755) < 0 && errno != EEXIST)
    checked(-1, "cannot make the cgroup " + folder.string());
  // A version 1 cpuset takes no process until it has CPUs and memory nodes.
  if (!std::filesystem::exists(folder / "cpuset.effective_cpus")) return;
  for (const char* name : {"cpuset.cpus", "cpuset.mems"}) {
    if (readFile(folder / name) == "\n") setControl(folder / name, readFile(folder.parent_path() / name));
  }
}

void setControl(const Path& file, const std::string& value) {
  checked(::write(openFile(file, O_WRONLY).get(), value.data(), value.size()),
          "cannot write " + value + " to " + file.string());
}

std::int64_t readControl(const Path& file, const std::string& key) {
  std::ifstream text(file);
  for (std::string word; !key.empty() && word != key && text >> word;) {
  }
  std::int64_t number = 0;
  text >> number;
  return number;
}

}  // namespace giveway::agent
