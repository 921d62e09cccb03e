#include "net/event_loop_impl.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <string>
#include <system_error>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace giveway::net {
namespace {

void awaitSignal(asio::signal_set& signals, const std::shared_ptr<Callback>& callback) {
  signals.async_wait([&signals, callback](const ErrorCode& error, int) {
    if (error) return;
    awaitSignal(signals, callback);
    (*callback)();
  });
}

std::uint32_t epollEventsFor(Readiness readiness) {
  if (readiness == Readiness::Readable) return EPOLLIN;
  return readiness == Readiness::Writable ? EPOLLOUT : EPOLLPRI;
}

}  // namespace

EventLoop::EventLoop() : impl_(std::make_unique<Impl>()) {}
EventLoop::~EventLoop() = default;

void EventLoop::run() {
  const auto keepRunning = asio::make_work_guard(impl_->context);
  impl_->context.run();
  impl_->context.restart();
}

void EventLoop::stop() { impl_->context.stop(); }

void EventLoop::post(Callback callback) { asio::post(impl_->context, std::move(callback)); }

void EventLoop::onSignal(int signal, Callback callback) {
  awaitSignal(impl_->signals.emplace_back(impl_->context, signal),
              std::make_shared<Callback>(std::move(callback)));
  // Asio leaves out SA_RESTART, so any blocking call in the program could fail with EINTR.
  struct sigaction action = {};
  ::sigaction(signal, nullptr, &action);
  action.sa_flags |= SA_RESTART;
  ::sigaction(signal, &action, nullptr);
}

struct Timer::Impl {
  explicit Impl(EventLoop& loop) : timer(loop.impl().context) {}

  asio::steady_timer timer;
  Callback callback;
  std::uint64_t setting = 0;  // Asio cannot cancel a wait that has already expired, so each one is numbered
};

Timer::Timer(EventLoop& loop) : impl_(std::make_shared<Impl>(loop)) {}
Timer::~Timer() = default;

void Timer::after(std::chrono::milliseconds delay, Callback callback) {
  constexpr std::chrono::milliseconds longest = std::chrono::years(100);  // fits the clock's nanoseconds
  impl_->timer.expires_after(std::clamp(delay, std::chrono::milliseconds(0), longest));
  impl_->timer.async_wait([weak = std::weak_ptr(impl_), setting = ++impl_->setting](const ErrorCode&) {
    const auto self = weak.lock();
    if (self && self->setting == setting) std::exchange(self->callback, nullptr)();
  });
  impl_->callback = std::move(callback);
}

void Timer::cancel() {
  ++impl_->setting;
  impl_->timer.cancel();
  impl_->callback = nullptr;
}

// Asio waits on a level-triggered epoll set that holds only the caller's descriptor. Given the descriptor
// itself, it would report edges, make it non-blocking, and refuse a second watch on it.
struct DescriptorWatch::Impl : std::enable_shared_from_this<Impl> {
  Impl(EventLoop& loop, Callback onReady) : epoll(loop.impl().context), callback(std::move(onReady)) {}

  void await() {
    epoll.async_wait(asio::posix::descriptor_base::wait_read, [weak = weak_from_this()](const ErrorCode&) {
      const auto self = weak.lock();
      if (!self) return;
      self->await();
      epoll_event event = {};
      if (::epoll_wait(self->epoll.native_handle(), &event, 1, 0) == 1) self->callback();
    });
  }

  asio::posix::stream_descriptor epoll;
  Callback callback;
};

DescriptorWatch::DescriptorWatch(EventLoop& loop, int descriptor, Readiness readiness, Callback callback)
    : impl_(std::make_shared<Impl>(loop, std::move(callback))) {
  const auto check = [descriptor](int result) {
    if (result >= 0) return result;
    const int error = errno;
    throw std::system_error(error, std::generic_category(),
                            "cannot watch descriptor " + std::to_string(descriptor));
  };
  impl_->epoll.assign(check(::epoll_create1(EPOLL_CLOEXEC)));
  epoll_event event = {.events = epollEventsFor(readiness)};
  check(::epoll_ctl(impl_->epoll.native_handle(), EPOLL_CTL_ADD, descriptor, &event));
  impl_->await();
}

DescriptorWatch::~DescriptorWatch() = default;

}  // namespace giveway::net
