#include "input/documents.hpp"
#include "tests/fuzz/fuzz.hpp"

// Whatever was read can be sent as JSON, and reads the same from that.
void giveway::fuzz::parse(const std::string& text) {
  for (const input::Document& document : input::parseDocuments(text, "f"))
    require(input::parseDocuments(document.object.dump(), "f").at(0).object == document.object);
}
