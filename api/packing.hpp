// A binary form of any struct that codec.hpp can write, for long lists: it is read many times as fast as
// JSON. Members go by position, so both sides must have the same Layout of the type. For source files only.
#pragma once

#include <bit>

#include "api/codec.hpp"

namespace giveway::api {

template <class T>
concept IsWrapped = requires(T member) { member.value; } && std::is_reference_v<decltype(T::value)>;
template <class T>
concept IsWhole = std::is_integral_v<T> || std::is_enum_v<T>;
template <class T>
concept HasSpellings = requires(T value) { spellings(value); };

class Packer {
 public:
  template <class T>
  void operator()(std::string_view /*name*/, const T& member, Presence /*presence*/ = Presence::Optional) {
    put(member);
  }
  void skip(std::string_view /*name*/) {}

  template <class T>
  void put(const T& value) {
    if constexpr (IsWrapped<T>) {
      put(value.value);
    } else if constexpr (IsWhole<T>) {
      auto rest = static_cast<std::uint64_t>(value);
      for (; rest >= 0x80; rest >>= 7) bytes_ += static_cast<char>(rest | 0x80);
      bytes_ += static_cast<char>(rest);
    } else {
      fields(*this, const_cast<T&>(value));  // one list of members serves both directions
    }
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class T>
  void put(const std::vector<T>& values) {
    put(values.size());
    for (const T& value : values) put(value);
  }
  template <class T>
  void put(const std::map<std::string, T>& values) {
    put(values.size());
    for (const auto& [name, value] : values) {
      put(name);
      put(value);
    }
  }
  void put(const std::string& value) {
    put(value.size());
    if (!value.empty()) bytes_ += value;
  }
  void put(double value) { put(std::bit_cast<std::uint64_t>(value)); }
  void put(Duration value) { put(value.count()); }
  void put(Time value) { put(value.time_since_epoch()); }
  void put(Bytes value) { put(value.count); }
  void put(const NamedAmounts& value) { put(value.all()); }
  void put(const Ulimit& value) { put(value.text); }

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// Throws InputError.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  template <class T>
  void operator()(std::string_view /*name*/, T&& member, Presence /*presence*/ = Presence::Optional) {
    into(member);
  }
  void skip(std::string_view /*name*/) {}

  template <class T>
  void into(T& value) {
    if constexpr (IsWrapped<T>) {
      into(value.value);
    } else if constexpr (HasSpellings<T>) {
      value = static_cast<T>(atMost(spellings(value).size() - 1));
    } else if constexpr (IsWhole<T>) {
      value = static_cast<T>(whole());
    } else {
      fields(*this, value);
    }
  }
  template <class T>
  void into(std::optional<T>& value) {
    whole() != 0 ? into(value.emplace()) : value.reset();
  }
  template <class T>
  void into(std::vector<T>& values) {
    constexpr std::size_t kMostReserved = 4096;  // a damaged size must not take all memory
    const std::size_t size = atMost(rest_.size());
    values.clear();
    values.reserve(std::min(size, kMostReserved));
    while (values.size() < size) into(values.emplace_back());
  }
  template <class T>
  void into(std::map<std::string, T>& values) {
    for (std::size_t left = atMost(rest_.size()); left > 0; --left) {
      std::string name;
      into(name);
      into(values[name]);
    }
  }
  void into(std::string& value) {
    const std::size_t size = whole();
    require(size <= rest_.size());
    size == 0 ? value.clear() : void(value = rest_.substr(0, size));
    rest_.remove_prefix(size);
  }
  void into(double& value) { value = std::bit_cast<double>(whole()); }
  void into(Duration& value) { value = Duration{static_cast<std::int64_t>(whole())}; }
  void into(Time& value) { value = Time{Duration{static_cast<std::int64_t>(whole())}}; }
  void into(Bytes& value) { into(value.count); }
  void into(NamedAmounts& value) {
    NamedAmounts::Map amounts;
    into(amounts);
    if (!amounts.empty()) value = NamedAmounts(std::move(amounts));
  }
  void into(Ulimit& value) { into(value.text); }

 private:
  static void require(bool holds) {
    if (!holds) throw InputError("it is cut short or damaged");
  }
  std::uint64_t whole() {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      require(!rest_.empty() && shift < 64);
      const auto byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
  }
  std::size_t atMost(std::size_t most) {
    const std::uint64_t value = whole();
    require(value <= most);
    return value;
  }

  std::string_view rest_;
};

// A digest of the names and kinds of a type's members, all the way down.
class Layout {
 public:
  template <class T>
  void operator()(std::string_view name, const T& member, Presence /*presence*/ = Presence::Optional) {
    mix(name);
    add(member);
  }
  void skip(std::string_view /*name*/) {}

  template <class T>
  void add(const T& value) {
    if constexpr (IsWrapped<T>) {
      add(value.value);
    } else if constexpr (HasSpellings<T>) {
      for (const std::string_view name : spellings(value)) mix(name);
    } else if constexpr (requires { value.has_value(); }) {
      mix("optional");
      add(typename T::value_type{});
    } else if constexpr (requires { typename T::mapped_type; }) {
      mix("map");
      add(typename T::mapped_type{});
    } else if constexpr (requires(T copy) { copy.emplace_back(); }) {
      mix("list");
      add(typename T::value_type{});
    } else if constexpr (requires(T copy) { fields(*this, copy); }) {
      fields(*this, const_cast<T&>(value));
      mix("end");
    } else {
      mix(std::is_same_v<T, std::string> ? "text" : std::is_same_v<T, double> ? "real" : "other");
    }
  }

  std::uint32_t digest() const { return digest_; }

 private:
  void mix(std::string_view word) {  // FNV-1a
    for (const char letter : word) digest_ = (digest_ ^ static_cast<unsigned char>(letter)) * 16'777'619U;
  }

  std::uint32_t digest_ = 2'166'136'261U;
};

}  // namespace giveway::api
