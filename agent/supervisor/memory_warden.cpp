#include "agent/supervisor/memory_warden.hpp"

#include <cstdlib>

namespace giveway::agent {
namespace {

// For what the kernel's counters lag by, and for the pages of its program when it is thawed to exit.
constexpr std::int64_t kMargin = 32 * kMebibyte;
// The kernel writes more than it is asked to while it waits for the disk, so steps get smaller near the end.
constexpr std::int64_t kSmallestStep = 2 * kMebibyte;
constexpr std::int64_t kLargestStep = 128 * kMebibyte;
constexpr Duration kLongestStandstill = std::chrono::seconds{5};
constexpr Duration kPauseBetweenSteps{20};  // it also lets a preemptor start first
constexpr Duration kProgressPace{250};

bool differsMuch(Bytes a, Bytes b) {
  return std::abs(a.count - b.count) > std::max(a.count / 32, 8 * kMebibyte) ||
         (a.count == 0) != (b.count == 0);
}

}  // namespace

MemoryWarden::MemoryWarden(MemoryCgroup& cgroup, Bytes request)
    : cgroup_(cgroup), request_(request.count), use_(useFrom({})) {}

api::MemoryUse MemoryWarden::useFrom(const MemoryReading& reading) const {
  const std::int64_t kept = std::min(reading.used + kMargin, request_);
  return {.used = {reading.used},
          .kept = {kept},
          .pinned = {std::min(reading.used - reading.swappable + kMargin, kept)},
          .swapped = {reading.swapped}};
}

// A fall counts once two samples show it. A job that is exiting would otherwise look worth freezing.
void MemoryWarden::sample() {
  const MemoryReading before = std::exchange(lastSample_, cgroup_.read());
  peak_ = std::max(peak_, Bytes{lastSample_.resident});
  const api::MemoryUse found = useFrom(before.used > lastSample_.used ? before : lastSample_);
  if (differsMuch(found.kept, use_.kept) || differsMuch(found.used, use_.used) ||
      differsMuch(found.pinned, use_.pinned) || differsMuch(found.swapped, use_.swapped))
    shown_ = use_ = found;
}

std::optional<Duration> MemoryWarden::hold(std::optional<Bytes> keep, Bytes grant, Duration now) {
  const bool isNewOrder = !isHolding_ || keep != keep_ || grant > use_.kept;
  if (!isNewOrder && isDone_) return std::nullopt;
  const MemoryReading reading = cgroup_.read();
  // Others may have been given what it does not keep, so that rises only by a grant.
  const std::int64_t most = isHolding_ ? std::max(use_.kept, grant).count : request_;
  use_ = useFrom(reading);
  const std::int64_t target = std::min(keep.value_or(use_.kept).count, most);
  // Its clean page cache counts as gone at once: the kernel drops that whenever another job needs the room.
  use_.kept = {std::min(std::max(target, reading.used), most)};
  use_.pinned = std::min(use_.pinned, use_.kept);

  // Pages that are written and not yet dropped count against both limits, so this one is set anew each time.
  const bool swaps = keep && (reading.used > target || reading.swapped > 0);
  cgroup_.allowSwap(swaps ? reading.swapped + std::max<std::int64_t>(reading.used - target, 0) + kMargin : 0);
  if (isNewOrder) {
    std::tie(isHolding_, keep_, leastCharged_, progressAt_, isDone_) =
        std::tuple(true, keep, reading.charged, now, false);
    shown_ = use_;
    if (reading.charged > target)
      return now + kPauseBetweenSteps;  // its answer goes out before anything is reclaimed
  }
  if (reading.charged < leastCharged_ - kMebibyte)
    std::tie(leastCharged_, progressAt_) = std::pair(reading.charged, now);
  const bool hasStalled = reading.charged > target && now > progressAt_ + kLongestStandstill;
  if (hasStalled) {
    use_.kept = {std::min(std::max(use_.kept.count, reading.charged), request_)};
    use_.stalled = keep.has_value();
  }
  const bool isThere = hasStalled || reading.charged <= target;
  const std::int64_t step =
      swaps ? std::clamp((reading.charged - target) / 16, kSmallestStep, kLargestStep) : kLargestStep;
  cgroup_.squeezeTo(isThere ? use_.kept.count : std::max(target, reading.charged - step));
  isDone_ = isThere && (keep || reading.unwritten < kMargin);  // once that is written, it keeps less
  if (isDone_ || now >= shownAt_ + kProgressPace) std::tie(shown_, shownAt_) = std::pair(use_, now);
  return isDone_ ? std::nullopt : std::optional(now + (isThere ? kProgressPace : kPauseBetweenSteps));
}

void MemoryWarden::releaseToExit(Bytes grant) {
  if (!isHolding_) return;
  use_.kept = std::max(use_.kept, grant);
  shown_ = use_;
  cgroup_.limitTo(use_.kept.count);
}

void MemoryWarden::release() {
  if (!isHolding_) return;
  cgroup_.limitTo(request_);
  cgroup_.allowSwap(0);
  isHolding_ = false;
  lastSample_ = cgroup_.read();
  use_ = useFrom(lastSample_);
  use_.kept = {std::min(use_.kept.count + lastSample_.swapped, request_)};  // it is likely to fetch that back
  shown_ = use_;
}

}  // namespace giveway::agent
