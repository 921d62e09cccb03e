#include "api/calls.hpp"
#include "tests/fuzz/fuzz.hpp"

void giveway::fuzz::parse(const std::string& text) {
  const std::string packed = api::pack(api::decodeView(text));
  require(api::pack(api::decodeView(packed)) == packed);
}
