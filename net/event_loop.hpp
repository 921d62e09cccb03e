// One thread's loop. It hides Asio, whose headers are slow to compile.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace giveway::net {

using Callback = std::function<void()>;

class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  void run();  // until stop(); a callback's exception leaves through here
  void stop();
  void post(Callback callback);  // the only method that other threads may call
  void onSignal(int signal, Callback callback);

  struct Impl;
  Impl& impl() { return *impl_; }

 private:
  std::unique_ptr<Impl> impl_;
};

// Calls back once, unless it is cancelled, set again or destroyed first. The callback may do any of those.
class Timer {
 public:
  explicit Timer(EventLoop& loop);
  ~Timer();

  void after(std::chrono::milliseconds delay, Callback callback);
  void cancel();

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

enum class Readiness { Readable, Writable, Priority };

// Calls back for as long as a descriptor is ready. The callback may destroy the watch. The descriptor stays
// the caller's, and must outlive the watch.
class DescriptorWatch {
 public:
  DescriptorWatch(EventLoop& loop, int descriptor, Readiness readiness, Callback callback);
  ~DescriptorWatch();

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace giveway::net
