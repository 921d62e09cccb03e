// Small things done to text in many commands.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace giveway {

using Words = std::vector<std::string>;

Words split(std::string_view text, std::string_view separators);  // without empty pieces
std::string join(const Words& words, std::string_view separator);
std::string lowercase(std::string text);
std::string uppercase(std::string text);
std::string valueOr(const std::string& text, std::string_view ifEmpty);

std::optional<std::int64_t> wholeNumber(std::string_view text);  // nothing but digits

// Lower-case letters and digits that spell no word, as in the names that Kubernetes generates.
std::string randomLetters(std::size_t count);

std::optional<int> signalNumbered(std::string_view name);  // TERM or SIGTERM

std::string environmentVariable(const char* name);  // empty if it is not set

inline bool contains(const Words& words, std::string_view word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// On standard error, with the program's name before each line.
void say(std::string_view program, std::string_view message);

}  // namespace giveway
