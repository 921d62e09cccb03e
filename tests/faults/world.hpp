// Virtual time and one source of chance, so that a seed replays exactly.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "api/units.hpp"
#include "tests/unit/dice.hpp"

namespace giveway::faults {

using Action = std::function<void()>;

struct Violation : std::logic_error {
  using std::logic_error::logic_error;
};

class World {
 public:
  explicit World(std::uint32_t seed) : dice(seed) {}

  Duration now() const { return now_; }
  Time wall() const { return Time{std::chrono::days{20'000}} + now_; }
  void at(Duration time, Action action) { agenda_.emplace(std::max(time, now_), std::move(action)); }
  void after(Duration delay, Action action) { at(now_ + delay, std::move(action)); }

  void step() {
    auto next = agenda_.extract(agenda_.begin());
    now_ = next.key();
    next.mapped()();
  }

  Duration between(int least, int most) { return Duration{dice.between(least, most)}; }
  bool mishap(int oneIn) { return isStormy && dice.oneIn(oneIn); }
  Duration latency() { return mishap(30) ? between(50, 2500) : between(1, 8); }
  void note(const std::string& text) { story.push_back(std::to_string(now_.count()) + " " + text); }

  test::Dice dice;
  bool isStormy = true;
  std::vector<std::string> story;

 private:
  Duration now_{};
  std::multimap<Duration, Action> agenda_;
};

// One life of a process. What is posted to it waits while it is paused, and is dropped once it has died.
class Life {
 public:
  explicit Life(World& world) : world_(world) {}
  ~Life() { state_->alive = false; }

  void pause(Duration length) {
    state_->paused = true;
    world_.after(length, [state = state_] {
      state->paused = false;
      for (const Action& action : std::exchange(state->backlog, {})) run(*state, action);
    });
  }

  using Mailbox = std::function<void(const Action&)>;
  Mailbox mailbox() const {
    return [state = state_](const Action& action) { run(*state, action); };
  }
  void after(Duration delay, Action action) const {
    world_.after(delay, [state = state_, action = std::move(action)] { run(*state, action); });
  }

 private:
  struct State {
    bool alive = true;
    bool paused = false;
    std::vector<Action> backlog;
  };

  static void run(State& state, const Action& action) {
    if (state.alive) state.paused ? state.backlog.push_back(action) : action();
  }

  World& world_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// Delivers late, but in order, as a TCP connection or a watch does.
class Lane {
 public:
  void carry(World& world, Duration notBefore, Action action) {
    clearAt_ = std::max({clearAt_, notBefore, world.now() + world.latency()});
    world.at(clearAt_, std::move(action));
  }

 private:
  Duration clearAt_{};
};

}  // namespace giveway::faults
