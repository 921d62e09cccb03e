// Reads and writes any struct for which `fields(visitor, value)` lists the members. For source files only:
// it is slow to compile.
#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>

#include "api/json.hpp"
#include "api/names.hpp"
#include "api/resources.hpp"

namespace giveway::api {

using Json = nlohmann::json;

// How a member is written, where its type alone does not say.
template <class T>
struct As {
  T& value;
};
struct Millis : As<Duration> {};
struct Quantity : As<std::int64_t> {};
struct QuantityIfAny : Quantity {
  bool empty() const { return value == 0; }
};
struct UnixId : As<std::uint32_t> {
  bool empty() const { return value == 0; }
};
struct IfAny : As<int> {
  bool empty() const { return value == 0; }
};
struct LongIfAny : As<std::int64_t> {
  bool empty() const { return value == 0; }
};
struct IntOrString : As<std::string> {};
struct Shown : As<bool> {};  // written even when false

enum class Presence { Optional, Required };

class Reader {
 public:
  Reader(const Json& json, UnknownFields unknown) : json_(json), unknown_(unknown) {}

  template <class T>
  void operator()(std::string_view name, T&& member, Presence presence = Presence::Optional) {
    if (const Json* value = take(name, presence)) child(*value, name).into(member);
  }

  void skip(std::string_view name) { take(name, Presence::Optional); }

  template <class T>
  void into(T& value) {
    if constexpr (std::is_enum_v<T>) {
      const auto names = spellings(value);
      value = static_cast<T>(positionIn(names.data(), names.size()));
    } else if constexpr (std::is_integral_v<T>) {
      value = static_cast<T>(integer(std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
    } else {
      expect(json_.is_object(), "a set of fields");
      fields(*this, value);
      refuseUnknownFields();
    }
  }
  template <class T>
  void into(std::optional<T>& value) {
    into(value.emplace());
  }
  template <class T>
  void into(std::vector<T>& values) {
    expect(json_.is_array(), "a list");
    values.reserve(json_.size());
    for (const Json& item : json_) child(item, values.size()).appendTo(values);
  }
  template <class T>
  void into(std::map<std::string, T>& values) {
    expect(json_.is_object(), "a map");
    for (auto item = json_.begin(); item != json_.end(); ++item)
      child(*item, item.key()).into(values[item.key()]);
  }
  void into(bool& value);
  void into(double& value);
  void into(std::string& value);
  void into(JobId& value);
  void into(Duration& value);
  void into(Time& value);
  void into(Bytes& value);
  void into(NamedAmounts& value) {
    NamedAmounts::Map amounts;
    into(amounts);
    value = NamedAmounts(std::move(amounts));
  }
  void into(Millis member);
  void into(Quantity member);
  void into(QuantityIfAny member) { into(Quantity{member}); }
  void into(IntOrString member);
  void into(UnixId member) { into(member.value); }
  void into(IfAny member) { into(member.value); }
  void into(LongIfAny member) { into(member.value); }
  void into(Shown member) { into(member.value); }
  void into(Ulimit& value) { into(IntOrString{{value.text}}); }

 private:
  template <class T>
  void appendTo(std::vector<T>& values) {
    into(values.emplace_back());
  }
  using Step = std::variant<std::string_view, std::size_t>;  // a member's name, or a position in a list

  Reader child(const Json& value, Step step) const {
    Reader reader(value, unknown_);
    std::tie(reader.parent_, reader.step_) = std::pair(this, step);
    return reader;
  }
  std::string path() const;  // only an error needs it
  const Json* take(std::string_view name, Presence presence);
  void expect(bool holds, std::string_view what) const;
  void refuseUnknownFields() const;
  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  std::size_t positionIn(const std::string_view* names, std::size_t count) const;
  template <class Parse>
  auto parsed(Parse parse);

  const Json& json_;
  UnknownFields unknown_;
  const Reader* parent_ = nullptr;
  Step step_;
  std::size_t found_ = 0;  // of its members
  std::vector<std::string_view> known_;
};

// Appends text, which is several times quicker than building a document first.
class Writer {
 public:
  template <class T>
  void operator()(std::string_view name, const T& member, Presence presence = Presence::Optional) {
    if (presence == Presence::Optional && isAbsent(member)) return;
    plainKey(name);
    put(member);
  }
  void skip(const char* /*unused*/) {}

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      put(std::string(nameOf(value)));
    } else if constexpr (std::is_integral_v<T>) {
      text_ += std::to_string(value);
    } else {
      text_ += '{';
      fields(*this, const_cast<T&>(value));  // one list of members serves both directions
      text_ += '}';
    }
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(*value);
  }
  template <class T>
  void put(const std::vector<T>& values) {
    text_ += '[';
    for (const T& value : values) {
      separate();
      put(value);
    }
    text_ += ']';
  }
  template <class T>
  void put(const std::map<std::string, T>& values) {
    text_ += '{';
    for (const auto& [name, value] : values) {
      key(name);
      put(value);
    }
    text_ += '}';
  }
  void put(bool value);
  void put(double value);
  void put(const std::string& value);
  void put(JobId value) { put(number(value)); }
  void put(Duration value) { put(formatDuration(value)); }
  void put(Time value) { put(formatTime(value)); }
  void put(Bytes value) { put(formatQuantity(value)); }
  void put(const NamedAmounts& value) { put(value.all()); }
  void put(Millis member) { put(member.value.count()); }
  void put(Quantity member) { put(Bytes{member.value}); }
  void put(QuantityIfAny member) { put(Bytes{member.value}); }
  void put(IntOrString member) { put(member.value); }
  void put(UnixId member) { put(member.value); }
  void put(IfAny member) { put(member.value); }
  void put(LongIfAny member) { put(member.value); }
  void put(Shown member) { put(member.value); }
  void put(const Ulimit& value) { put(value.text); }

  std::string take() { return std::move(text_); }

 private:
  template <class T>
  static bool isAbsent(const T& member) {
    if constexpr (requires { member.has_value(); }) {
      return !member.has_value();
    } else if constexpr (requires { member.empty(); }) {
      return member.empty();
    } else if constexpr (std::is_same_v<T, bool>) {
      return !member;
    } else {
      return false;
    }
  }
  void separate();
  void key(const std::string& name);
  void plainKey(std::string_view name);

  std::string text_;
};

template <class T>
T fromJson(const Json& json, UnknownFields unknown = UnknownFields::Ignore) {
  T value{};
  Reader(json, unknown).into(value);
  return value;
}

template <class T>
std::string toText(const T& value) {
  Writer writer;
  writer.put(value);
  return writer.take();
}

// A variant of structs that each have a kType. The first alternative stands for any unknown type.
template <class... Ts>
std::string variantToText(const std::variant<Ts...>& message) {
  return std::visit(
      []<class T>(const T& body) {
        return std::string(R"({"type":")") + T::kType + R"(","body":)" + toText(body) + "}";
      },
      message);
}

template <class... Ts>
void variantFromJson(const Json& json, std::variant<Ts...>& message) {
  if (!json.contains("type") || !json.contains("body")) throw InputError("a message needs a type and a body");
  const std::string type = json["type"].is_string() ? json["type"].get<std::string>() : "";
  static_cast<void>(((type == Ts::kType && (message = fromJson<Ts>(json["body"]), true)) || ...));
}

}  // namespace giveway::api
