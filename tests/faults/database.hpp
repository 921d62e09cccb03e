// The real history in SQLite's memory, behind a connection that is slow, away, and loses answers.
#pragma once

#include "operator/history/book.hpp"
#include "operator/ports.hpp"
#include "tests/faults/world.hpp"

namespace giveway::faults {

class Database {
 public:
  explicit Database(World& world) : world_(world) {}

  void submit(Lane& lane, const controller::Database::Work& work, const controller::Database::Done& done) {
    lane.carry(world_, {}, [=, this] {
      const bool isThere = world_.now() >= backAt_ && !world_.mishap(40);
      if (isThere) work(book);
      const bool isAnswered = isThere && !world_.mishap(40);
      done(isAnswered ? std::nullopt : std::optional(controller::Database::Failure{"it is away"}));
    });
  }

  void goAway(Duration length) { backAt_ = std::max(backAt_, world_.now() + length); }
  bool wasAwaySince(Duration time) const { return backAt_ > time; }

  history::Book book{"sqlite::memory:"};

 private:
  World& world_;
  Duration backAt_{};
};

}  // namespace giveway::faults
