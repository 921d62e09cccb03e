#include "api/base64.hpp"

#include <openssl/evp.h>

#include "api/units.hpp"

namespace giveway::api {
namespace {

int convert(int (*direction)(unsigned char*, const unsigned char*, int), const std::string& from,
            std::string& to) {
  return direction(reinterpret_cast<unsigned char*>(to.data()),
                   reinterpret_cast<const unsigned char*>(from.data()), static_cast<int>(from.size()));
}

}  // namespace

std::string toBase64(const std::string& bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  convert(EVP_EncodeBlock, bytes, text);
  return text;
}

std::string fromBase64(const std::string& text) {
  std::string bytes(text.size(), '\0');
  const int padding = text.ends_with("==") ? 2 : static_cast<int>(text.ends_with('='));
  const int size = convert(EVP_DecodeBlock, text, bytes) - padding;
  if (size < 0) throw InputError("it is not base64");
  bytes.resize(static_cast<std::size_t>(size));
  return bytes;
}

}  // namespace giveway::api
