// Appends the beginnings and ends of a run's steps to its file, from which the agent reports them.
#pragma once

#include <fstream>

#include "agent/state/folders.hpp"
#include "agent/state/records.hpp"
#include "net/event_loop.hpp"

namespace giveway::agent {

class StepLog {
 public:
  // `onNews` comes soon after the first step in a while, and serves for the rest too.
  StepLog(net::EventLoop& loop, const RunFolder& folder, net::Callback onNews)
      : file_(folder.steps()), timer_(loop), onNews_(std::move(onNews)) {}

  std::int64_t bytes() const { return bytes_; }

  void add(const api::Step& step) {
    if (step.number >= kMostSteps) return;
    const std::string line = toJson(step) + "\n";
    if (!(std::ofstream(file_, std::ios::app) << line << std::flush)) return;
    bytes_ += std::ssize(line);
    if (std::exchange(hasNews_, true)) return;
    timer_.after(std::chrono::seconds{1}, [this] {
      hasNews_ = false;
      onNews_();
    });
  }

 private:
  static constexpr int kMostSteps = 10'000;

  Path file_;
  net::Timer timer_;
  net::Callback onNews_;
  std::int64_t bytes_ = 0;
  bool hasNews_ = false;
};

}  // namespace giveway::agent
