#include "agent/system/output_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <sstream>

#include "agent/system/file_pattern.hpp"

namespace giveway::agent {

Descriptor openToAppend(const Path& file) {
  std::error_code error;
  if (file.has_parent_path()) std::filesystem::create_directories(file.parent_path(), error);
  if (error) throw std::system_error(error, "cannot make the output folder " + file.parent_path().string());
  return openFile(file, O_WRONLY | O_CREAT | O_APPEND, 0666);
}

bool isSpecial(const Path& file) {
  std::error_code absent;
  return std::filesystem::is_other(file, absent) || file.parent_path() == "/dev" ||
         file.parent_path() == "/dev/fd";
}

Path fileOfAttempt(const Path& file, int attempt) {
  return std::filesystem::weakly_canonical(file) += ".attempt-" + std::to_string(attempt);
}

void keepAsAttempt(const Path& file, int attempt) {
  if (std::filesystem::is_empty(file)) return;
  const Path kept = fileOfAttempt(file, attempt);
  checked(::rename(std::filesystem::canonical(file).c_str(), kept.c_str()),
          "cannot keep the earlier output as " + kept.string());
}

void removeNumbered(const Path& file, const std::string& kind, int first) {
  for (int number = first;
       ::unlink((file.string() + "." + kind + "-" + std::to_string(number)).c_str()) == 0;)
    ++number;
}

bool tasksMayShare(const std::string& pattern) {
  return expandPattern(pattern, {{'a', ""}, {'j', ""}, {'J', ""}}) == expandPattern(pattern, {});
}

// The hidden file has at most two lines for each array: the first task to write, and a second, which shows
// that the output is shared.
void ifFirstInArray(const Path& file, const std::string& array, const std::string& task,
                    const std::function<void()>& startAfresh) {
  const Path name = file.parent_path() / ("." + file.filename().string() + ".giveway");
  const Descriptor notes(::open(name.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666));
  // Without the lock the output is left as it is: keeping old lines is better than losing another task's.
  if (!notes || TEMP_FAILURE_RETRY(::flock(notes.get(), LOCK_EX)) < 0) return;
  int own = 0;
  int others = 0;
  std::istringstream lines(readAll(notes.get()));
  for (std::string ofArray, ofTask; lines >> ofArray >> ofTask;) {
    if (ofArray == array) ++(ofTask == task ? own : others);
  }
  if (others == 0) startAfresh();
  if (own == 0 && others < 2) writeAll(notes.get(), array + " " + task + "\n");
}

}  // namespace giveway::agent
