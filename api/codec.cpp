#include "api/codec.hpp"

#include <fmt/format.h>

#include <span>

namespace giveway::api {
namespace {

// Deeper documents parse, and then overflow the stack when they are copied.
constexpr int kDeepestNesting = 64;

// The parser's own callback could tell the depth, but makes it quadratic in the length of a list.
void checkNesting(std::string_view text) {
  int depth = 0;
  bool isInString = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\') ++at;
    if (letter == '"') isInString = !isInString;
    if (isInString) continue;
    depth +=
        static_cast<int>(letter == '[' || letter == '{') - static_cast<int>(letter == ']' || letter == '}');
    if (depth > kDeepestNesting + 1)
      throw InputError(fmt::format("JSON is nested over {} deep", kDeepestNesting));
  }
}

}  // namespace

Json parseJson(std::string_view text) {
  checkNesting(text);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("bad JSON: {}", error.what()));
  }
}

template <class Parse>
auto Reader::parsed(Parse parse) {
  const std::string text = json_.is_string() ? json_.get<std::string>() : json_.dump();
  try {
    return parse(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path(), error.what()));
  }
}

void Reader::into(bool& value) {
  expect(json_.is_boolean(), "true or false");
  value = json_.get<bool>();
}

void Reader::into(double& value) {
  expect(json_.is_number(), "a number");
  value = json_.get<double>();
}

void Reader::into(std::string& value) {
  expect(json_.is_string(), "text; put it in quotes");
  value = json_.get<std::string>();
}

void Reader::into(JobId& value) { value = JobId{integer(0, std::numeric_limits<std::int64_t>::max())}; }
void Reader::into(Duration& value) { value = parsed(parseDuration); }
void Reader::into(Time& value) { value = parsed(parseTime); }
void Reader::into(Bytes& value) { value = parsed(parseQuantity); }
void Reader::into(Millis member) { member.value = Duration{integer(0, kNever.time_since_epoch().count())}; }
void Reader::into(Quantity member) { member.value = parsed(parseQuantity).count; }
void Reader::into(IntOrString member) {
  member.value = parsed([](const std::string& text) { return text; });
}

std::string Reader::path() const {
  if (parent_ == nullptr) return "";
  const std::string above = parent_->path();
  if (const auto* position = std::get_if<std::size_t>(&step_)) return fmt::format("{}[{}]", above, *position);
  return fmt::format("{}{}{}", above, above.empty() ? "" : ".", std::get<std::string_view>(step_));
}

const Json* Reader::take(std::string_view name, Presence presence) {
  if (unknown_ == UnknownFields::Refuse) known_.push_back(name);
  const auto found = found_ < json_.size() ? json_.find(name) : json_.end();
  found_ += found != json_.end() ? 1 : 0;
  if (found != json_.end() && !found->is_null()) return &*found;
  if (presence == Presence::Required) throw InputError(child(json_, name).path() + " is missing");
  return nullptr;
}

void Reader::expect(bool holds, std::string_view what) const {
  if (!holds)
    throw InputError(fmt::format("{} must be {}", parent_ == nullptr ? "the object" : path(), what));
}

void Reader::refuseUnknownFields() const {
  if (unknown_ == UnknownFields::Ignore) return;
  for (auto item = json_.begin(); item != json_.end(); ++item) {
    if (std::ranges::find(known_, item.key()) == known_.end()) {
      throw InputError(fmt::format("{} is no known field", child(*item, item.key()).path()));
    }
  }
}

std::int64_t Reader::integer(std::int64_t least, std::int64_t most) const {
  expect(json_.is_number_integer(), "a whole number");
  const auto value = json_.get<std::int64_t>();
  if (value < least || value > most) expect(false, fmt::format("from {} to {}", least, most));
  return value;
}

std::size_t Reader::positionIn(const std::string_view* names, std::size_t count) const {
  const std::span choices(names, count);
  const auto found =
      json_.is_string() ? std::ranges::find(choices, json_.get_ref<const std::string&>()) : choices.end();
  if (found == choices.end()) expect(false, fmt::format("one of {}", fmt::join(choices, ", ")));
  return static_cast<std::size_t>(found - choices.begin());
}

void Writer::put(bool value) { text_ += value ? "true" : "false"; }
void Writer::put(double value) { text_ += Json(value).dump(); }

void Writer::put(const std::string& value) {
  const auto isPlain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  if (std::ranges::all_of(value, isPlain)) {  // nearly all are, and a serializer is slow to set up
    text_ += '"';
    text_ += value;
    text_ += '"';
    return;
  }
  text_ += Json(value).dump(-1, ' ', false, Json::error_handler_t::replace);
}

void Writer::separate() {
  if (text_.back() != '{' && text_.back() != '[') text_ += ',';
}

void Writer::key(const std::string& name) {
  separate();
  put(name);
  text_ += ':';
}

void Writer::plainKey(std::string_view name) {
  separate();
  text_ += '"';
  text_ += name;
  text_ += "\":";
}

}  // namespace giveway::api
