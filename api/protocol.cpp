#include "api/protocol.hpp"

#include "api/calls.hpp"
#include "api/protocol_fields.hpp"

namespace giveway::api {

// A packed view follows the JSON as it is.
std::string encode(const Message& message) {
  const auto* answer = std::get_if<RelayedAnswer>(&message);
  if (answer == nullptr || !isPacked(answer->body)) return variantToText(message);
  return variantToText(Message(RelayedAnswer{answer->request, answer->status})) + answer->body;
}

Message decode(const std::string& text) {
  const std::size_t end = std::min(text.find('\0'), text.size());
  Message message;
  variantFromJson(parseJson(std::string_view(text).substr(0, end)), message);
  if (auto* answer = std::get_if<RelayedAnswer>(&message)) answer->body.append(text, end);
  return message;
}

}  // namespace giveway::api
