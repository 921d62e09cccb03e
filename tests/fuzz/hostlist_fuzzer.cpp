#include "api/hostlist.hpp"
#include "tests/fuzz/fuzz.hpp"

void giveway::fuzz::parse(const std::string& text) {
  const std::vector<std::string> names = api::expandHostlist(text);
  require(api::expandHostlist(api::compressHostlist(names)) == names);
}
