#include "agent/steps/wire.hpp"
#include "api/protocol.hpp"
#include "tests/fuzz/fuzz.hpp"

void giveway::fuzz::parse(const std::string& text) {
  agent::steps::pack(agent::steps::unpack(text));
  api::encode(api::decode(text));
}
