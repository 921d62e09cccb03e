#include "api/calls.hpp"
#include "tests/fuzz/fuzz.hpp"

void giveway::fuzz::parse(const std::string& text) { api::encode(api::decodeQuestion(text)); }
