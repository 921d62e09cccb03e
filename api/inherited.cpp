#include "api/inherited.hpp"

#include <algorithm>

namespace giveway::api {

std::string packVariables(const Variables& variables) {
  std::string bytes;
  for (const auto& [name, value] : variables) bytes.append(name).append("=").append(value).push_back('\0');
  return bytes;
}

Variables unpackVariables(std::string_view bytes) {
  Variables variables;
  while (!bytes.empty()) {
    const std::string_view entry = bytes.substr(0, bytes.find('\0'));
    bytes.remove_prefix(std::min(entry.size() + 1, bytes.size()));
    if (const std::size_t equals = entry.find('='); equals != entry.npos)
      variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return variables;
}

}  // namespace giveway::api
