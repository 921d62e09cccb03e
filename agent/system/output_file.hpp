// Opens the files that jobs and steps write their output to.
#pragma once

#include <functional>
#include <string>

#include "agent/system/posix.hpp"

namespace giveway::agent {

Descriptor openToAppend(const Path& file);  // it makes missing folders

bool isSpecial(const Path& file);  // such as /dev/null or a pipe, which is never emptied, moved or numbered

// Beside what a link leads to, so that the link goes on leading to the latest.
Path fileOfAttempt(const Path& file, int attempt);
void keepAsAttempt(const Path& file, int attempt);  // unless it is empty

// Removes FILE.attempt-1, FILE.attempt-2 and the like, which would pass for the new job's own.
void removeNumbered(const Path& file, const std::string& kind, int first);

// Whether two array tasks with this pattern for a name may have one file.
bool tasksMayShare(const std::string& pattern);

// Calls `startAfresh` unless another task of the array has written to the file, or is about to. They may be
// on any node, so they note that in a hidden file beside it.
void ifFirstInArray(const Path& file, const std::string& array, const std::string& task,
                    const std::function<void()>& startAfresh);

}  // namespace giveway::agent
