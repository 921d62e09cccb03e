#include "text/terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace giveway {
namespace {

using namespace std::chrono_literals;

constexpr const char* kClearLine = "\r\x1b[K";
constexpr std::size_t kColumnGap = 3;

}  // namespace

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; }))
    return std::string(text);
  std::string result;
  while (!text.empty()) {
    // fmt would escape quotes and backslashes too, and they do no harm.
    const std::string_view piece = text.substr(0, text.find_first_of("\"\\"));
    const std::string quoted = fmt::format("{:?}", piece);
    result.append(quoted, 1, quoted.size() - 2).append(text.substr(piece.size(), 1));
    text.remove_prefix(std::min(piece.size() + 1, text.size()));
  }
  return result;
}

std::string formatTable(const Table& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], printable(row[column]).size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column)
      line += fmt::format("{:{}}", printable(row[column]), widths[column] + kColumnGap);
    text.append(line, 0, line.find_last_not_of(' ') + 1).push_back('\n');
  }
  return text;
}

Progress::Progress() : onTerminal_(isatty(STDERR_FILENO) == 1), due_(std::chrono::steady_clock::now() + 1s) {}

Progress::~Progress() {
  if (shown_) std::fputs(kClearLine, stderr);
}

void Progress::show(std::size_t done, std::size_t total, std::string_view what) {
  if (!onTerminal_ || std::chrono::steady_clock::now() < due_) return;
  due_ = std::chrono::steady_clock::now() + 200ms;
  shown_ = true;
  fmt::print(stderr, "{}{} of {} {}", kClearLine, done, total, what);
}

}  // namespace giveway
