#include "operator/store/chronicle.hpp"

#include "log/log.hpp"

namespace giveway::controller {
namespace {

constexpr std::size_t kLargestBatch = 2000;
constexpr Duration kGathering{200};  // so that a commit serves many entries, and comes after a job's start
constexpr Duration kHistoryRetryDelay{1000};
constexpr Duration kLongestWrite{3000};
constexpr Duration kLongestRead{10'000};
const Database::Failure kSlowness{"it is slow to answer"};

}  // namespace

void Chronicle::add(history::Entry entry, std::function<void()> onStored) {
  if (waiting() >= kMostWaiting && (!onStored || !std::holds_alternative<history::JobEnd>(entry))) {
    if (dropped_++ % kMostWaiting == 0)
      log::error("too many records wait for the history; new ones are dropped");
    return;
  }
  if (waiting() == 0) nextWrite_ = std::max(nextWrite_, clock_.steady() + kGathering);
  entries_.push_back(std::move(entry));
  ++added_;
  if (onStored) callbacks_.emplace_back(added_, std::move(onStored));
}

void Chronicle::read(Database::Lane lane, Database::Work work, Database::Done done) {
  const auto begin = [this, lane, work = std::move(work), done = std::move(done)] {
    lane == Database::Lane::Reads ? submitRead(work, done) : database_.submit(lane, work, done);
  };
  waiting() == 0 ? begin() : reads_.push_back({added_, clock_.steady() + kLongestWrite, begin});
}

// Behind one that is overdue, more would only pile up.
void Chronicle::submitRead(const Database::Work& work, const Database::Done& done) {
  if (!underWay_.empty() && !underWay_.front().done) return done(kSlowness);
  underWay_.push_back({clock_.steady() + kLongestRead, done});
  database_.submit(Database::Lane::Reads, work, [this](const std::optional<Database::Failure>& failure) {
    const Database::Done waiting = std::move(underWay_.front().done);
    underWay_.pop_front();
    if (waiting) waiting(failure);
  });
}

Time Chronicle::giveUpSlowReads() {
  for (std::size_t position = 0; position < underWay_.size(); ++position) {
    if (underWay_[position].deadline > clock_.steady()) return underWay_[position].deadline;
    if (const Database::Done waiting = std::exchange(underWay_[position].done, nullptr)) waiting(kSlowness);
  }
  return kNever;
}

std::string Chronicle::trouble() const {
  const bool isSlow = writingSince_ && clock_.steady() >= *writingSince_ + kLongestWrite;
  return failure_.empty() && isSlow ? "it is slow to take records" : failure_;
}

Time Chronicle::work(const api::Witness& witness) {
  const Time now = clock_.steady();
  for (; !reads_.empty() &&
         (reads_.front().after <= stored_ || reads_.front().deadline <= now || !trouble().empty());
       reads_.pop_front())
    reads_.front().begin();
  const Time wake = std::min(giveUpSlowReads(), reads_.empty() ? kNever : reads_.front().deadline);
  if (writingSince_ || (waiting() == 0 && witness.idLimit <= storedIdLimit_)) return wake;
  if (now < nextWrite_ && reads_.empty()) return std::min(wake, nextWrite_);
  write(witness);
  return wake;
}

void Chronicle::write(const api::Witness& witness) {
  if (!batch_) {
    const auto end = entries_.begin() + static_cast<std::ptrdiff_t>(std::min(entries_.size(), kLargestBatch));
    batch_ = std::make_shared<std::vector<history::Entry>>(std::make_move_iterator(entries_.begin()),
                                                           std::make_move_iterator(end));
    entries_.erase(entries_.begin(), end);
  }
  writingSince_ = clock_.steady();
  database_.submit(
      Database::Lane::Writes, [batch = batch_, witness](history::Book& book) { book.write(*batch, witness); },
      [this, idLimit = witness.idLimit](const std::optional<Database::Failure>& failure) {
        writingSince_.reset();
        const std::string before = std::exchange(failure_, failure ? failure->words : "");
        if (failure && before != failure_)
          log::warning("cannot write to the history; records wait, and scheduling goes on",
                       {{"error", failure_}});
        if (!failure && !before.empty()) log::info("the history takes records again");
        nextWrite_ = clock_.steady() + (failure                           ? kHistoryRetryDelay
                                        : entries_.size() < kLargestBatch ? kGathering
                                                                          : Duration{});
        if (failure) return;
        stored_ += std::ssize(*std::exchange(batch_, nullptr));
        storedIdLimit_ = idLimit;
        for (; !callbacks_.empty() && callbacks_.front().first <= stored_; callbacks_.pop_front())
          callbacks_.front().second();
      });
}

}  // namespace giveway::controller
