#include "agent/isolation/cgroup_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sstream>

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

std::int64_t numberIn(const std::string& text, const std::string& key) {
  std::istringstream words(text);
  for (std::string word; !key.empty() && word != key && words >> word;) {
  }
  std::int64_t number = 0;
  words >> number;
  return number;
}

void ControlFiles::open(const Path& file, int flags) {
  if (!files_.contains(file)) files_.emplace(file, openFile(file, flags));
}

std::string ControlFiles::read(const Path& file) {
  try {
    open(file, O_RDONLY);
    const int descriptor = files_.at(file).get();
    checked(::lseek(descriptor, 0, SEEK_SET), "cannot rewind " + file.string());
    return readAll(descriptor);
  } catch (const std::system_error& error) {
    if (error.code().value() != ENOENT && error.code().value() != ENODEV) throw;
    return {};
  }
}

void ControlFiles::write(const Path& file, const std::string& value) {
  open(file, O_WRONLY);
  checked(TEMP_FAILURE_RETRY(::write(files_.at(file).get(), value.data(), value.size())),
          "cannot write " + value + " to " + file.string());
}

}  // namespace giveway::agent
