// Amounts of what nodes have and jobs need. CPUs, memory, GPUs and swap are plain numbers, because the
// scheduler adds and compares them millions of times. Anything else goes by name and costs nothing while
// absent.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tuple>

#include <string_view>
#include "api/units.hpp"

namespace giveway {

// A name that is not listed has the amount 0.
class NamedAmounts {
 public:
  using Map = std::map<std::string, std::int64_t>;
  using Operation = std::int64_t (*)(std::int64_t, std::int64_t);

  NamedAmounts() = default;
  explicit NamedAmounts(Map amounts);

  bool empty() const { return amounts_ == nullptr; }
  const Map& all() const;
  std::int64_t of(const std::string& name) const;
  NamedAmounts combinedWith(const NamedAmounts& other, Operation operation) const;
  NamedAmounts times(std::int64_t factor) const;
  bool fitsIn(const NamedAmounts& room) const;

  bool operator==(const NamedAmounts& other) const {
    return amounts_ == other.amounts_ || all() == other.all();
  }
  std::strong_ordering operator<=>(const NamedAmounts& other) const {
    return amounts_ == other.amounts_ ? std::strong_ordering::equal : all() <=> other.all();
  }

 private:
  std::shared_ptr<const Map> amounts_;
};

struct Resources {
  std::int64_t cpus = 0;
  std::int64_t memory = 0;  // bytes
  std::int64_t gpus = 0;
  NamedAmounts extra;
  std::int64_t swap = 0;  // bytes; no job asks for it, but a frozen one may be put there

  bool operator==(const Resources&) const = default;
  auto key() const { return std::tuple(cpus, memory, gpus, extra, swap); }  // an order for maps, not of size

  Resources& operator+=(const Resources& other) {
    return combine(other, [](std::int64_t a, std::int64_t b) { return a + b; });
  }
  Resources& operator-=(const Resources& other) {
    return combine(other, [](std::int64_t a, std::int64_t b) { return a - b; });
  }
  Resources& capAt(const Resources& other) {
    return combine(other, [](std::int64_t a, std::int64_t b) { return std::min(a, b); });
  }
  Resources& raiseTo(const Resources& other) {
    return combine(other, [](std::int64_t a, std::int64_t b) { return std::max(a, b); });
  }

  friend Resources operator+(Resources a, const Resources& b) { return std::move(a += b); }
  friend Resources operator-(Resources a, const Resources& b) { return std::move(a -= b); }
  Resources operator*(std::int64_t n) const {
    return {cpus * n, memory * n, gpus * n, extra.empty() ? extra : extra.times(n), swap * n};
  }
  Resources cappedAt(Resources other) const { return std::move(other.capAt(*this)); }

  bool fitsIn(const Resources& room) const {
    return cpus <= room.cpus && memory <= room.memory && gpus <= room.gpus && swap <= room.swap &&
           ((extra.empty() && room.extra.empty()) || extra.fitsIn(room.extra));
  }
  std::int64_t timesIn(const Resources& room) const;  // how often it fits

  // What stays of a request when its job is frozen.
  Resources frozenAt(std::int64_t keptMemory) const { return {0, keptMemory, gpus, extra}; }

 private:
  template <class Operation>
  Resources& combine(const Resources& other, Operation operation) {
    cpus = operation(cpus, other.cpus);
    memory = operation(memory, other.memory);
    gpus = operation(gpus, other.gpus);
    swap = operation(swap, other.swap);
    if (!extra.empty() || !other.extra.empty()) [[unlikely]]
      extra = extra.combinedWith(other.extra, operation);
    return *this;
  }
};

// A node with several types of GPU counts each among its extras, by this and the type's name.
inline constexpr std::string_view kGpuPrefix = "gpu:";

std::string describe(const Resources& resources);  // "32 CPUs, 50Gi and 1 GPU"

}  // namespace giveway
