// Random choices that are the same with every standard library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace giveway::test {

class Dice {
 public:
  explicit Dice(std::uint32_t seed) : engine_(seed) {}

  int between(int least, int most) {
    return least + static_cast<int>(engine_() % static_cast<std::uint32_t>(most - least + 1));
  }
  bool oneIn(int count) { return between(1, count) == 1; }
  template <class T>
  T oneOf(std::initializer_list<T> choices) {
    return among(choices);
  }
  template <class Range>
  auto among(const Range& choices) -> decltype(*choices.begin()) {
    return *std::next(choices.begin(), between(0, static_cast<int>(choices.size()) - 1));
  }

 private:
  std::mt19937 engine_;
};

}  // namespace giveway::test
