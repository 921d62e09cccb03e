// The real Controller, in a scene that a test sets by hand. Its API server is empty, and takes every write.
#pragma once

#include <list>

#include "operator/controller/controller.hpp"
#include "operator/history/book.hpp"
#include "tests/unit/builders.hpp"

namespace giveway::test {

struct StagedOperator : controller::Store, controller::Database, controller::Clock {
  Time wall() const override { return now; }
  Time steady() const override { return now; }
  void submit(controller::Request request, std::function<void(const controller::Answer&)> done) override {
    const int status = request.verb == controller::Verb::Get ? controller::kNotFound : 200;
    (request.object.name == slowObject ? held : open).emplace_back([=](int refusal) {
      done({{refusal != 0 ? refusal : status}, "2"});
    });
    requests.push_back(std::move(request));
  }

  void followPodsOn(const std::string& /*node*/, bool /*follows*/) override {}
  void submit(Lane lane, Work work, Done done) override {
    if (lane == Lane::Reads && historyIsSlowToRead) {
      finishRead = [=, this] { submit(Lane::Writes, work, done); };
      return;
    }
    if (!historyIsAway) work(book);
    open.emplace_back([done, isAway = historyIsAway](int /*refusal*/) {
      done(isAway ? std::optional(Failure{"it is away"}) : std::nullopt);
    });
  }

  void run(Duration length = std::chrono::seconds{2}) {
    for (const Time end = now + length; now < end; now += Duration{100}) {
      controller.work();
      for (const auto& answer : std::exchange(open, {})) answer(0);
    }
  }

  Time now = moment(1000);
  bool historyIsAway = false;
  bool historyIsSlowToRead = false;
  std::function<void()> finishRead;
  std::string slowObject = "none";  // the answers about it are held
  history::Book book{"sqlite::memory:"};
  std::vector<controller::Request> requests;
  std::list<std::function<void(int)>> open;
  std::list<std::function<void(int)>> held;
  controller::Metrics metrics;
  controller::Controller controller{{.space = "system", .candidate = {"only"}}, *this, *this, *this, metrics};
};

}  // namespace giveway::test
