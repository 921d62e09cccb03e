// Takes users' calls in turns. Each call costs its user some time, and a user who is too far in debt waits.
// So a flood slows only whoever sends it. While nobody else calls, a user pays a quarter.
#pragma once

#include <deque>
#include <map>

#include "operator/ports.hpp"

namespace giveway::controller {

class Turns {
 public:
  static constexpr Duration kCredit = std::chrono::seconds{4};

  struct Work {
    std::function<void()> run;
    bool writes = false;  // it holds one of a few places, until written() is called
  };

  explicit Turns(const Clock& clock) : clock_(clock) {}

  bool add(const std::string& user, Work work);  // false if that user's line is full
  void charge(const std::string& user, Duration cost);
  void written(const std::string& user);

  // Runs at most one call, so that decisions come between any two. Returns when to call it again, on the
  // steady clock.
  Time work();

 private:
  struct Line {
    std::deque<Work> waiting;
    Time paidAt{};  // when its debt will be gone
    int writes = 0;
  };

  Line* nextLine();

  const Clock& clock_;
  std::map<std::string, Line> lines_;
  int writes_ = 0;
  std::string lastUser_;  // to make a call
  Time aloneFrom_{};      // for that one
};

}  // namespace giveway::controller
