#include "operator/people/turns.hpp"
#include <utility>

namespace giveway::controller {
namespace {

constexpr std::size_t kLongestLine = 4096;
constexpr int kMostWritesOfOneUser = 2;
constexpr Duration kCompany = std::chrono::seconds{10};  // after another user's call
constexpr int kRebateWhenAlone = 4;

}  // namespace

bool Turns::add(const std::string& user, Work work) {
  std::deque<Work>& waiting = lines_[user].waiting;
  if (waiting.size() >= kLongestLine) return false;
  waiting.push_back(std::move(work));
  if (const std::string before = std::exchange(lastUser_, user); before != user && !before.empty())
    aloneFrom_ = clock_.steady() + kCompany;
  return true;
}

void Turns::charge(const std::string& user, Duration cost) {
  Time& paidAt = lines_[user].paidAt;
  const bool isAlone = user == lastUser_ && clock_.steady() >= aloneFrom_;
  paidAt = std::max(paidAt, clock_.steady()) + (isAlone ? cost / kRebateWhenAlone : cost);
}

void Turns::written(const std::string& user) {
  --lines_.at(user).writes;
  --writes_;
}

// Of those who could be served, the one with the least debt.
Turns::Line* Turns::nextLine() {
  Line* next = nullptr;
  for (auto& [user, line] : lines_) {
    const bool mayWrite = line.writes < kMostWritesOfOneUser && writes_ < Store::kMostForUsers;
    if (line.waiting.empty() || (line.waiting.front().writes && !mayWrite)) continue;
    if (next == nullptr || line.paidAt < next->paidAt) next = &line;
  }
  return next;
}

Time Turns::work() {
  const Time now = clock_.steady();
  std::erase_if(lines_, [&](const auto& entry) {
    return entry.second.waiting.empty() && entry.second.writes == 0 && entry.second.paidAt <= now;
  });
  if (Line* line = nextLine(); line != nullptr && line->paidAt - kCredit <= now) {
    const Work work = std::move(line->waiting.front());
    line->waiting.pop_front();
    line->writes += work.writes ? 1 : 0;
    writes_ += work.writes ? 1 : 0;
    work.run();
  }
  const Line* next = nextLine();
  return next != nullptr ? next->paidAt - kCredit : kNever;
}

}  // namespace giveway::controller
