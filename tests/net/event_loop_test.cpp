#include "net/event_loop.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <optional>
#include <thread>

#include <gtest/gtest.h>

#include "tests/net/run_loop.hpp"

namespace giveway::net {
namespace {

using namespace std::chrono_literals;
using test::runUntil;

void runWhatIsDue(EventLoop& loop) {
  Timer later(loop);
  later.after(2ms, [&] { loop.stop(); });
  loop.run();
}

TEST(EventLoop, RunsWhatAnotherThreadPostsAndLetsItsExceptionOut) {
  EventLoop loop;
  const std::jthread other([&] { loop.post([] { throw std::domain_error("posted"); }); });
  EXPECT_THROW(loop.run(), std::domain_error);
}

TEST(EventLoop, HearsASignalEveryTime) {
  EventLoop loop;
  int heard = 0;
  loop.onSignal(SIGUSR1, [&] { ++heard; });
  for (int sent = 1; sent <= 2; ++sent) {
    ASSERT_EQ(std::raise(SIGUSR1), 0);
    runUntil(loop, [&] { return heard >= sent; });
  }
  EXPECT_EQ(heard, 2);
}

TEST(Timer, StaysSilentOnceCancelledSetAgainOrDestroyedEvenIfDue) {
  EventLoop loop;
  Timer first(loop);
  Timer cancelled(loop);
  Timer setAgain(loop);
  std::optional<Timer> destroyed(loop);
  int calls = 0;
  first.after(0ms, [&] {
    cancelled.cancel();
    setAgain.after(std::chrono::milliseconds::max(), [&] { ++calls; });
    destroyed.reset();
  });
  for (Timer* timer : {&cancelled, &setAgain, &*destroyed}) timer->after(0ms, [&] { ++calls; });
  runWhatIsDue(loop);
  EXPECT_FALSE(destroyed);
  EXPECT_EQ(calls, 0);
}

TEST(DescriptorWatch, CallsForAsLongAsThereIsMoreToReadAndLeavesThePipeBlocking) {
  EventLoop loop;
  std::array<int, 2> pipe = {};
  ASSERT_EQ(::pipe(pipe.data()), 0);
  ASSERT_EQ(::write(pipe[1], "abc", 3), 3);
  ::close(pipe[1]);
  std::string text;
  std::optional<DescriptorWatch> watch;
  watch.emplace(loop, pipe[0], Readiness::Readable, [&] {
    char byte = 0;
    if (::read(pipe[0], &byte, 1) == 1) {
      text += byte;
    } else {
      watch.reset();
    }
  });
  runUntil(loop, [&] { return !watch; });
  EXPECT_EQ(text, "abc");
  EXPECT_EQ(::fcntl(pipe[0], F_GETFL) & O_NONBLOCK, 0);
  ::close(pipe[0]);
}

TEST(DescriptorWatch, DoesNotReportWhatAnotherCallbackHasTaken) {
  EventLoop loop;
  const int event = ::eventfd(1, EFD_NONBLOCK);
  int calls = 0;
  {
    const auto take = [&] {
      eventfd_t value = 0;
      ::eventfd_read(event, &value);
      ++calls;
    };
    const DescriptorWatch one(loop, event, Readiness::Readable, take);
    const DescriptorWatch other(loop, event, Readiness::Readable, take);
    runWhatIsDue(loop);
  }
  EXPECT_EQ(calls, 1);
  ::close(event);
}

}  // namespace
}  // namespace giveway::net
