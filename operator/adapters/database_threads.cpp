#include "operator/adapters/database_threads.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "operator/history/book.hpp"

namespace giveway::controller {

struct DatabaseThreads::Worker {
  std::string url;
  net::EventLoop* loop = nullptr;  // none once the operator has stopped
  std::mutex mutex;
  std::condition_variable wakeUp;
  std::deque<std::pair<Work, Done>> waiting;
  std::optional<history::Book> book;

  std::optional<Failure> attempt(const Work& work) {
    try {
      work(book ? *book : book.emplace(url));
      return std::nullopt;
    } catch (const std::exception& error) {
      book.reset();
      const std::string words = error.what();
      // SOCI goes on to quote the statement and its values, which may be anybody's.
      return Failure{words.substr(0, std::min(words.find(" while "), words.find('\n'))),
                     dynamic_cast<const InputError*>(&error) != nullptr};
    }
  }

  void serve() {
    for (std::unique_lock lock(mutex);
         wakeUp.wait(lock, [this] { return !waiting.empty() || loop == nullptr; }), loop != nullptr;) {
      auto [work, done] = std::move(waiting.front());
      waiting.pop_front();
      lock.unlock();
      // The server may have closed an idle connection, and all work can be done twice.
      const bool wasConnected = book.has_value();
      std::optional<Failure> failure = attempt(work);
      if (failure && wasConnected && !failure->isAskersFault) failure = attempt(work);
      lock.lock();
      if (loop != nullptr)
        loop->post([work = std::move(work), done = std::move(done), failure] { done(failure); });
    }
  }
};

DatabaseThreads::DatabaseThreads(net::EventLoop& loop, const std::string& url, net::Callback onNews)
    : onNews_(std::move(onNews)) {
  for (std::shared_ptr<Worker>& worker : workers_) {
    worker = std::make_shared<Worker>(url, &loop);
    std::thread([worker, isForReports = &worker == &workers_.back()] {
      if (isForReports) ::setpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()), 10);
      worker->serve();
    }).detach();
  }
}

DatabaseThreads::~DatabaseThreads() {
  for (const std::shared_ptr<Worker>& worker : workers_) {
    const std::lock_guard lock(worker->mutex);
    worker->loop = nullptr;
    worker->wakeUp.notify_one();
  }
}

void DatabaseThreads::submit(Lane lane, Work work, Done done) {
  Worker& worker = *workers_.at(static_cast<std::size_t>(lane));
  const std::lock_guard lock(worker.mutex);
  worker.waiting.emplace_back(std::move(work),
                              [this, done = std::move(done)](const std::optional<Failure>& failure) {
                                done(failure);
                                onNews_();
                              });
  worker.wakeUp.notify_one();
}

}  // namespace giveway::controller
