// Text for a person at a terminal.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace giveway {

// Control characters and bytes that are no UTF-8 become escapes such as \x1b, so that text stays text.
std::string printable(std::string_view text);

using Table = std::vector<std::vector<std::string>>;

// Columns are aligned on the left, and every cell is made printable.
std::string formatTable(const Table& rows);

// A line on standard error, if that is a terminal, from when the work has taken a second until it ends.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(std::size_t done, std::size_t total, std::string_view what);

 private:
  bool onTerminal_;
  bool shown_ = false;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace giveway
