#include "agent/steps/wire.hpp"

#include <arpa/inet.h>

#include <cstring>
#include <stdexcept>
#include <string_view>

namespace giveway::agent::steps {
namespace {

// A number is four bytes. Text and a struct are a length and then bytes; a list is a count and then items.
void put(std::string& bytes, int number) {
  const std::uint32_t ordered = htonl(static_cast<std::uint32_t>(number));
  bytes.append(reinterpret_cast<const char*>(&ordered), sizeof ordered);
}

void put(std::string& bytes, const std::string& text) {
  put(bytes, static_cast<int>(text.size()));
  bytes += text;
}

template <class Item>
void put(std::string& bytes, std::vector<Item>& items) {
  put(bytes, static_cast<int>(items.size()));
  for (const Item& item : items) put(bytes, item);
}

template <class Struct>
auto put(std::string& bytes, Struct& value) -> decltype(value.members(), void()) {
  std::string inner;
  std::apply([&](auto&... member) { (put(inner, member), ...); }, value.members());
  put(bytes, inner);
}

std::string_view cut(std::string_view& bytes, std::size_t size) {
  const std::string_view front = bytes.substr(0, size);
  bytes = bytes.substr(size);  // throws if there is too little
  return front;
}

void take(std::string_view& bytes, int& number) {
  std::uint32_t ordered = 0;
  std::memcpy(&ordered, cut(bytes, sizeof ordered).data(), sizeof ordered);
  number = static_cast<int>(ntohl(ordered));
}

std::size_t takeSize(std::string_view& bytes) {
  int size = 0;
  take(bytes, size);
  return static_cast<std::uint32_t>(size);
}

void take(std::string_view& bytes, std::string& text) { text = cut(bytes, takeSize(bytes)); }

template <class Item>
void take(std::string_view& bytes, std::vector<Item>& items) {
  for (std::size_t left = takeSize(bytes); left > 0; --left) take(bytes, items.emplace_back());
}

template <class Struct>
auto take(std::string_view& bytes, Struct& value) -> decltype(value.members(), void()) {
  std::string_view inner = cut(bytes, takeSize(bytes));
  std::apply([&](auto&... member) { ((inner.empty() ? void() : take(inner, member)), ...); },
             value.members());
}

template <class... Bodies>
void takeBody(Kind kind, std::string_view& bytes, std::variant<std::monostate, Bodies...>& message) {
  ((kind == Bodies::kKind ? take(bytes, message.template emplace<Bodies>()) : void()), ...);
}

}  // namespace

std::string pack(Message message) {
  std::string bytes;
  std::visit(
      [&]<class Body>(Body& body) {
        if constexpr (!std::is_same_v<Body, std::monostate>) {
          put(bytes, static_cast<int>(Body::kKind));
          put(bytes, body);
        }
      },
      message);
  return bytes;
}

Message unpack(const std::string& bytes) {
  try {
    std::string_view rest = bytes;
    Message message;
    const auto kind = static_cast<Kind>(takeSize(rest));
    takeBody(kind, rest, message);
    return message;
  } catch (const std::out_of_range&) {
    return {};
  }
}

}  // namespace giveway::agent::steps
