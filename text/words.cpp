#include "text/words.hpp"

#include <cctype>
#include <charconv>
#include <cstdlib>
#include <iostream>
#include <random>

#include <csignal>
#include <cstring>
#include "text/terminal.hpp"

namespace giveway {

Words split(std::string_view text, std::string_view separators) {
  Words pieces;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, text.find_first_of(separators));
    if (!piece.empty()) pieces.emplace_back(piece);
    text.remove_prefix(std::min(piece.size() + 1, text.size()));
  }
  return pieces;
}

std::string join(const Words& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) text.append(&word == words.data() ? "" : separator).append(word);
  return text;
}

std::string lowercase(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::string uppercase(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return text;
}

std::string valueOr(const std::string& text, std::string_view ifEmpty) {
  return text.empty() ? std::string(ifEmpty) : text;
}

std::optional<std::int64_t> wholeNumber(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || text.starts_with('-')) return std::nullopt;
  return value;
}

std::string randomLetters(std::size_t count) {
  constexpr std::string_view kLetters = "bcdfghjklmnpqrstvwxz2456789";
  std::random_device random;
  std::string text(count, ' ');
  for (char& letter : text) letter = kLetters[random() % kLetters.size()];
  return text;
}

std::optional<int> signalNumbered(std::string_view name) {
  if (name.starts_with("SIG")) name.remove_prefix(3);
  for (int number = 1; number < SIGRTMIN; ++number) {
    if (const char* known = ::sigabbrev_np(number); known != nullptr && name == known) return number;
  }
  return std::nullopt;
}

std::string environmentVariable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void say(std::string_view program, std::string_view message) {
  for (const std::string& line : split(message, "\n"))
    std::cerr << std::string(program).append(": ").append(printable(line)).append("\n");
}

}  // namespace giveway
