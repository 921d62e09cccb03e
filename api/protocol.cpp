#include "api/protocol.hpp"

#include "api/protocol_fields.hpp"

namespace giveway::api {

std::string encode(const Message& message) { return variantToText(message); }

Message decode(const std::string& text) {
  Message message;
  variantFromJson(parseJson(text), message);
  return message;
}

}  // namespace giveway::api
