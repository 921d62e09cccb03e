#pragma once

#include <csignal>
#include <map>
#include <stop_token>
#include <thread>

namespace giveway::cli {

// While one exists, a signal that would end the program requests a stop instead, so that the command can
// undo what it began. A second Ctrl-C ends the program at once.
class Interrupt {
 public:
  Interrupt();
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  ~Interrupt();

  std::stop_token token() const { return stop_.get_token(); }
  static bool happened();
  static int exitCode();  // as a shell would report the signal

 private:
  std::stop_source stop_;
  std::map<int, struct sigaction> replaced_;
  std::thread relay_;
};

}  // namespace giveway::cli
