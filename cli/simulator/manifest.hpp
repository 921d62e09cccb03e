// YAML or JSON text as the objects that kubectl would send, each knowing where its fields were written.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

namespace giveway::simulator {

struct Manifest {
  std::string file;
  nlohmann::json object;
  std::map<std::string, int> lines;  // by path, such as spec.members[0].uid; the object's own is empty

  // Puts the file, and the line of the field with which the complaint begins, before it.
  std::string locate(const std::string& complaint) const;
};

// Lists are unpacked; empty documents and null fields are dropped. Throws InputError.
std::vector<Manifest> parseManifests(const std::string& text, const std::string& file);

inline std::string fieldPath(const std::string& parent, const std::string& name) {
  return parent.empty() ? name : parent + "." + name;
}

inline std::string itemPath(const std::string& list, std::size_t position) {
  return list + "[" + std::to_string(position) + "]";
}

}  // namespace giveway::simulator
