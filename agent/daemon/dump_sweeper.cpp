#include "agent/daemon/dump_sweeper.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "agent/checkpoint/store.hpp"
#include "log/log.hpp"

namespace giveway::agent {
namespace {

constexpr auto kShortestPause = std::chrono::seconds{1};
constexpr auto kLongestPause = std::chrono::minutes{5};

}  // namespace

// The thread is never joined, because it may be stuck on the file server.
struct DumpSweeper::Shared : std::enable_shared_from_this<Shared> {
  explicit Shared(net::EventLoop& eventLoop) : loop(eventLoop) {}

  net::EventLoop& loop;
  std::string folder;
  std::string id;
  std::function<void()> onChange;
  std::mutex mutex;
  std::condition_variable changed;
  bool isOver = false;
  bool isWanted = false;
  std::string installation;
  std::vector<std::string> needless;
  std::vector<std::string> dumps;

  void run() {
    for (std::unique_lock lock(mutex); !isOver;) {
      changed.wait_for(lock, kLongestPause, [this] { return isOver || isWanted; });
      if (isOver || installation.empty()) continue;
      sweep(lock);
      changed.wait_for(lock, kShortestPause, [this] { return isOver; });
    }
  }

  void sweep(std::unique_lock<std::mutex>& lock) {
    isWanted = false;
    const auto [ours, toRemove] = std::pair(installation, std::exchange(needless, {}));
    std::vector<std::string> found = dumps;
    lock.unlock();
    try {
      const DumpStore store(folder, id);
      for (const std::string& name : toRemove) store.remove(name);
      found = store.namesOf(ours);
    } catch (const std::exception& error) {
      log::warning("cannot list the dumps", {{"error", error.what()}});
    }
    lock.lock();
    if (isOver || std::exchange(dumps, found) == found) return;
    loop.post([self = shared_from_this()] {
      if (self->onChange) self->onChange();
    });
  }
};

DumpSweeper::DumpSweeper(net::EventLoop& loop, const std::string& folder, const std::string& id,
                         std::function<void()> onChange)
    : shared_(std::make_shared<Shared>(loop)) {
  std::tie(shared_->folder, shared_->id, shared_->onChange) = std::tuple(folder, id, std::move(onChange));
  std::thread([shared = shared_] { shared->run(); }).detach();
}

DumpSweeper::~DumpSweeper() {
  const std::lock_guard lock(shared_->mutex);
  shared_->isOver = true;
  shared_->onChange = nullptr;
  shared_->changed.notify_all();
}

void DumpSweeper::sweep(const std::string& installation, const std::vector<std::string>& needless) {
  const std::lock_guard lock(shared_->mutex);
  shared_->installation = installation;
  shared_->needless = needless;
  shared_->isWanted = true;
  shared_->changed.notify_all();
}

std::vector<std::string> DumpSweeper::dumps() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->dumps;
}

}  // namespace giveway::agent
