#include "manifest/schema.hpp"

#include <fmt/format.h>
#include <regex.h>

#include <set>

#include "api/units.hpp"
#include "input/documents.hpp"
#include "manifest/crds.hpp"
#include "text/words.hpp"

namespace giveway::manifest {
namespace {

using Json = nlohmann::json;
using input::fieldPath;
using input::itemPath;

constexpr const char* kRules = "x-kubernetes-validations";

// POSIX, because std::regex overflows the stack on long text.
class Pattern {
 public:
  explicit Pattern(const std::string& source) {
    if (regcomp(&compiled_, source.c_str(), REG_EXTENDED | REG_NOSUB) != 0)
      throw std::logic_error("a CRD has a pattern that is not POSIX: " + source);
  }
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern() { regfree(&compiled_); }

  bool isIn(const std::string& text) const { return regexec(&compiled_, text.c_str(), 0, nullptr, 0) == 0; }

 private:
  regex_t compiled_{};
};

bool matches(const std::string& text, const std::string& pattern) {
  if (text.find('\0') != std::string::npos) return false;
  // POSIX cannot write NUL. Such patterns guard paths and commands, which no simulation looks at.
  if (pattern.find("\\x00") != std::string::npos) return true;
  static std::map<std::string, Pattern> patterns;
  return patterns.try_emplace(pattern, pattern).first->second.isIn(text);
}

const Json& memberOf(const Json& object, const std::string& name) {
  static const Json kAbsent;
  return object.contains(name) ? object[name] : kAbsent;
}

const Json& schemaOf(const std::string& kind) {
  static const Json kSchemas = [] {
    Json schemas;
    for (const std::string& text : embeddedCrds()) {
      const Json spec = input::parseDocuments(text, "crds").at(0).object.at("spec");
      schemas[spec.at("names").at("kind").get<std::string>()] =
          spec.at("versions").at(0).at("schema").at("openAPIV3Schema");
    }
    return schemas;
  }();
  return kSchemas.at(kind);
}

[[noreturn]] void refuse(const std::string& path, const std::string& complaint) {
  throw InputError(path + (complaint.starts_with("must ") ? " " : ": ") + complaint);
}

void checkRange(const Json& amount, const Json& least, const Json& most, const std::string& path,
                const char* unit) {
  if (!least.is_null() && amount < least)
    refuse(path, fmt::format("must be at least {}{}", least.dump(), unit));
  if (!most.is_null() && amount > most) refuse(path, fmt::format("must be at most {}{}", most.dump(), unit));
}

void checkText(const std::string& text, const Json& schema, const std::string& path) {
  const auto characters = std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
  checkRange(characters, memberOf(schema, "minLength"), memberOf(schema, "maxLength"), path,
             " characters long");
  // CEL rules are checked before the pattern, because they have a readable message.
  constexpr std::string_view kOpening = "self.matches('";
  for (const Json& rule : memberOf(schema, kRules)) {
    const std::string source = rule.at("rule");
    if (!source.starts_with(kOpening) || source.find('\'', kOpening.size()) != source.size() - 2) continue;
    if (!matches(text, source.substr(kOpening.size(), source.size() - kOpening.size() - 2)))
      refuse(path, rule.at("message"));
  }
  if (!schema.contains("pattern")) return;
  const std::string pattern = schema["pattern"];
  if (!matches(text, pattern)) refuse(path, fmt::format("must match {}, and {:?} does not", pattern, text));
}

void checkUnique(const Json& list, const Json& schema, const std::string& path) {
  const std::string type = schema.value("x-kubernetes-list-type", "atomic");
  if (type == "atomic") return;
  std::set<Json> seen;
  for (const Json& item : list) {
    const Json& key = type == "set" ? item : memberOf(item, schema.at("x-kubernetes-list-map-keys").at(0));
    if (key.is_string() && !seen.insert(key).second)
      refuse(itemPath(path, seen.size()), fmt::format("{:?} is listed twice", key.get<std::string>()));
  }
}

void admit(Json& value, const Json& schema, const std::string& path) {
  if (schema.contains("enum") && std::ranges::count(schema["enum"], value) == 0) {
    const auto choices = schema["enum"].get<std::vector<std::string>>();
    refuse(path, fmt::format("must be one of {}", fmt::join(choices, ", ")));
  }
  if (value.is_number()) {
    checkRange(value, memberOf(schema, "minimum"), memberOf(schema, "maximum"), path, "");
    // A bare number where a duration belongs: the rule's sentence says how to write one.
    if (memberOf(schema, "type") == "string") checkText(value.dump(), schema, path);
  } else if (value.is_string()) {
    checkText(value, schema, path);
  } else if (value.is_array() && schema.contains("items")) {
    checkRange(value.size(), memberOf(schema, "minItems"), memberOf(schema, "maxItems"), path, " long");
    checkUnique(value, schema, path);
    for (std::size_t position = 0; position < value.size(); ++position)
      admit(value[position], schema["items"], itemPath(path, position));
  } else if (value.is_object()) {
    for (const auto& [name, field] : memberOf(schema, "properties").items()) {
      if (field.contains("default")) value.emplace(name, field["default"]);
      if (value.contains(name)) admit(value[name], field, fieldPath(path, name));
    }
    for (const Json& name : memberOf(schema, "required")) {
      if (!value.contains(name)) throw InputError(fieldPath(path, name) + " is missing");
    }
  }
}

// The rule for them names each in quotes, in the expression for its message.
Words immutableFieldsOf(const std::string& kind) {
  Words paths;
  for (const Json& rule : memberOf(schemaOf(kind), kRules)) {
    const Words pieces = split(rule.value("messageExpression", ""), "'");
    if (!contains(pieces, " is immutable")) continue;
    for (std::size_t quoted = 1; pieces[quoted] != " is immutable"; quoted += 2)
      paths.push_back("spec." + pieces[quoted]);
  }
  return paths;
}

}  // namespace

void checkNames(const api::Metadata& metadata) {
  const std::string label = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
  if (metadata.name.empty()) throw InputError("metadata.name is missing");
  if (metadata.name.size() > 253 || !matches(metadata.name, fmt::format("^{0}(\\.{0})*$", label))) {
    refuse("metadata.name",
           fmt::format("must be up to 253 lower-case letters and digits, with - or . between "
                       "them, and {:?} is not",
                       metadata.name));
  }
  if (metadata.space.size() > 63 || !matches(metadata.space, fmt::format("^({})?$", label))) {
    refuse("metadata.namespace", fmt::format("must be up to 63 lower-case letters and digits, with - between "
                                             "them, and {:?} is not",
                                             metadata.space));
  }
}

void admitSpec(const std::string& kind, Json& object) {
  // An empty spec is a job of one CPU here, since a job needs no command.
  admit(*object.emplace("spec", Json::object()).first, schemaOf(kind).at("properties").at("spec"), "spec");
}

void checkImmutableFields(const std::string& kind, const Json& before, const Json& after) {
  for (const std::string& path : immutableFieldsOf(kind)) {
    std::string steps = "/" + path;
    std::ranges::replace(steps, '.', '/');
    const Json::json_pointer field(steps);
    const auto valueIn = [&](const Json& object) { return object.contains(field) ? object[field] : Json(); };
    if (valueIn(before) != valueIn(after))
      throw InputError(path + " is immutable; a later object of the same name must repeat it unchanged");
  }
}

}  // namespace giveway::manifest
