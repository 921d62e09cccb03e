// YAML or JSON as kubectl reads it, within limits on nesting and expansion.
#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <vector>

namespace giveway::input {

// Where a value was written, and the same for what it holds.
struct Place {
  int line = 0;
  std::string key;  // empty for an item of a list
  std::vector<Place> inner;
};

struct Document {
  std::string file;
  nlohmann::json object;
  Place place;

  // Prefixes a complaint with the file and line. The complaint must begin with the path of a field.
  std::string locate(const std::string& complaint) const;
};

// Empty documents and null fields are dropped, and Kubernetes' Lists are unpacked. Throws InputError.
std::vector<Document> parseDocuments(std::string bytes, const std::string& file);

// How complaints name a field: spec.members[0].uid
inline std::string fieldPath(const std::string& parent, const std::string& name) {
  return parent.empty() ? name : parent + "." + name;
}

inline std::string itemPath(const std::string& list, std::size_t position) {
  return list + "[" + std::to_string(position) + "]";
}

}  // namespace giveway::input
