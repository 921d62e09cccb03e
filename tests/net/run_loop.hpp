#pragma once

#include <functional>
#include <stdexcept>

#include "net/event_loop.hpp"

namespace giveway::test {

// Throws if the condition has not come true after twenty seconds.
inline void runUntil(net::EventLoop& loop, const std::function<bool()>& condition) {
  net::Timer deadline(loop);
  deadline.after(std::chrono::seconds(20), [] { throw std::runtime_error("the condition never came true"); });
  net::Timer nextLook(loop);
  while (!condition()) {
    nextLook.after(std::chrono::milliseconds(1), [&] { loop.stop(); });
    loop.run();
  }
}

}  // namespace giveway::test
