// Writes to the history, in batches and in order. While its database is away, entries wait here.
#pragma once

#include <deque>

#include "operator/history/book.hpp"
#include "operator/ports.hpp"

namespace giveway::controller {

class Chronicle {
 public:
  static constexpr std::size_t kMostWaiting = 100'000;

  Chronicle(Database& database, const Clock& clock) : database_(database), clock_(clock) {}

  // Past kMostWaiting it is dropped, unless it is the end of a job whose object waits for `onStored`.
  void add(history::Entry entry, std::function<void()> onStored = {});
  // It sees all that was added before, unless that cannot be written soon. After a failure `work` may still
  // run.
  void read(Database::Lane lane, Database::Work work, Database::Done done);

  Time work(const api::Witness& witness);  // returns when to call it again, on the steady clock

  std::string trouble() const;  // empty while it keeps up
  std::size_t waiting() const { return static_cast<std::size_t>(added_ - stored_); }
  std::int64_t dropped() const { return dropped_; }

 private:
  struct Read {
    std::int64_t after;  // this many entries are stored
    Time deadline;
    std::function<void()> begin;
  };

  struct ReadUnderWay {
    Time deadline;
    Database::Done done;  // none once it is overdue
  };

  void submitRead(const Database::Work& work, const Database::Done& done);
  Time giveUpSlowReads();
  void write(const api::Witness& witness);

  Database& database_;
  const Clock& clock_;
  std::deque<history::Entry> entries_;
  std::shared_ptr<std::vector<history::Entry>> batch_;  // it is tried until it is stored
  std::deque<std::pair<std::int64_t, std::function<void()>>> callbacks_;
  std::deque<Read> reads_;
  std::deque<ReadUnderWay> underWay_;
  std::int64_t added_ = 0;
  std::int64_t stored_ = 0;
  std::int64_t dropped_ = 0;
  std::int64_t storedIdLimit_ = 0;
  std::optional<Time> writingSince_;
  Time nextWrite_{};
  std::string failure_;
};

}  // namespace giveway::controller
