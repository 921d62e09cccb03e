// Who uses how much, and when, on each of many lanes. It knows nothing of jobs: a span carries its user's
// tag.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "api/resources.hpp"

namespace giveway::scheduler {

// The beginning of a span that is under way. Such a span lasts until it is removed, even past its end.
inline constexpr Time kUnderWay = Time::min();

template <class Tag>
class Timeline {
 public:
  struct Span {
    Time begin;
    Time end;
    Resources amount;
    Tag tag;
  };

  Time now() const { return now_; }
  void advanceTo(Time now) { now_ = now; }
  void addLane() {
    lanes_.emplace_back();
    touch(lanes_.size() - 1);
  }

  void add(std::size_t lane, const Span& span) {
    touch(lane);
    lanes_[lane].spans.push_back(span);
    if (span.begin == kUnderWay) lanes_[lane].underWay += span.amount;
  }

  template <class Match>
  void remove(std::size_t lane, Match matches) {
    const std::size_t removed = std::erase_if(lanes_[lane].spans, [&](const Span& span) {
      if (!matches(span.tag)) return false;
      if (span.begin == kUnderWay) lanes_[lane].underWay -= span.amount;
      return true;
    });
    if (removed > 0) touch(lane);
  }

  // Where a span that matches has the same times and amount, it only takes the new tag, which is no change.
  template <class Match>
  void renew(std::size_t lane, const Span& span, Match matches) {
    for (Span& old : lanes_[lane].spans) {
      if (!matches(old.tag) || old.begin != span.begin || old.end != span.end || old.amount != span.amount)
        continue;
      old.tag = span.tag;
      return;
    }
    add(lane, span);
  }

  const std::vector<Span>& spans(std::size_t lane) const { return lanes_[lane].spans; }
  const Resources& underWay(std::size_t lane) const { return lanes_[lane].underWay; }

  // Counts the lane as changed, so that whatever was worked out from it is worked out again.
  void touch(std::size_t lane) {
    if (changes_.size() >= 2 * lanes_.size()) {
      changes_.erase(changes_.begin(), changes_.begin() + std::ssize(lanes_));
      forgotten_ += lanes_.size();
    }
    changes_.push_back(lane);
    lanes_[lane].changedAt = changeCount();
  }
  void touchAll() {
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) touch(lane);
  }
  std::size_t changeCount() const { return forgotten_ + changes_.size(); }
  bool hasChangedSince(std::size_t count, std::size_t lane) const { return lanes_[lane].changedAt > count; }

  // The lanes that have changed since changeCount() was `count`, each once.
  std::vector<std::size_t> changedSince(std::size_t count) const {
    std::vector<std::size_t> changed;
    for (std::size_t lane = 0; count < forgotten_ && lane < lanes_.size(); ++lane) {
      if (hasChangedSince(count, lane)) changed.push_back(lane);
    }
    for (; count >= forgotten_ && count < changeCount(); ++count) {
      const std::size_t lane = changes_[count - forgotten_];
      if (lanes_[lane].changedAt == count + 1) changed.push_back(lane);
    }
    return changed;
  }

  // An overdue span is expected to take as long again, so that nobody waits for ever on one that is stuck.
  Time reckonedEnd(Time end) const { return end > now_ ? end : now_ + std::max(now_ - end, Duration{1}); }
  Time endOf(const Span& span) const { return span.begin == kUnderWay ? reckonedEnd(span.end) : span.end; }
  bool covers(const Span& span, Time at) const { return span.begin <= at && at < endOf(span); }

  // The first moment from `from` on at which `search.attempt` gives a result, and that result. A Search has:
  //   size(), lane(site)     the lanes to look at
  //   moments(span, note)    notes the moments, other than its end, at which a span may weigh less
  //   measure(site, at)      takes stock of one lane
  //   promising()            whether the stock last taken is worth an attempt
  // Only lanes on which something changes are measured again. `alsoAt` are moments that no lane shows.
  template <class Search>
  auto earliestFit(Time from, Search& search, const std::vector<Time>& alsoAt = {}) const
      -> decltype(search.attempt(from)) {
    std::vector<std::pair<Time, std::size_t>> moments;
    for (const Time at : alsoAt) {
      if (at > from && at < kNever && search.size() > 0) moments.emplace_back(at, 0);
    }
    for (std::size_t site = 0; site < search.size(); ++site) {
      const auto note = [&](Time at) {
        if (at > from && at < kNever) moments.emplace_back(at, site);
      };
      for (const Span& span : spans(search.lane(site))) {
        note(endOf(span));
        search.moments(span, note);
      }
      search.measure(site, from);
    }
    std::ranges::make_heap(moments, std::greater{});
    for (Time at = from;;) {
      if (search.promising()) {
        if (auto result = search.attempt(at)) return result;
        // A later start also runs into later plans, and no moment is noted for that.
        for (std::size_t site = 0; site < search.size(); ++site) search.measure(site, at);
      }
      if (moments.empty()) return {};
      at = moments.front().first;
      while (!moments.empty() && moments.front().first == at) {
        search.measure(moments.front().second, at);
        std::ranges::pop_heap(moments, std::greater{});
        moments.pop_back();
      }
    }
  }

 private:
  struct Lane {
    std::vector<Span> spans;
    Resources underWay;
    std::size_t changedAt = 0;
  };

  Time now_{};
  std::vector<std::size_t> changes_;
  std::size_t forgotten_ = 0;
  std::vector<Lane> lanes_;
};

}  // namespace giveway::scheduler
