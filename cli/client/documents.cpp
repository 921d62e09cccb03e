#include "cli/client/documents.hpp"

#include <yaml-cpp/emitter.h>
#include <nlohmann/json.hpp>

#include "api/json.hpp"
#include "text/terminal.hpp"
#include "text/words.hpp"

namespace giveway::cli {
namespace {

using nlohmann::json;

const char* kindOf(const api::Job& /*unused*/) { return "PreemptibleJob"; }
const char* kindOf(const api::Node& /*unused*/) { return "ComputeNode"; }
const char* kindOf(const api::Account& /*unused*/) { return "Account"; }

template <class Object>
json jsonOf(const Object& object) {
  json document = api::parseJson(api::write(object));
  document["apiVersion"] = api::kApiVersion;
  document["kind"] = kindOf(object);
  return document;
}

// yaml-cpp would leave 12, on and null bare, and they would be read back as other things than text.
void emitText(YAML::Emitter& out, const std::string& text) {
  const bool isWord =
      !text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0 &&
      !contains({"y", "n", "yes", "no", "on", "off", "true", "false", "null"}, lowercase(text));
  const std::string visible = join(split(text, "\n\t"), "");
  if (printable(visible) != visible) {
    out << YAML::EscapeNonAscii << YAML::DoubleQuoted;
  } else if (text.starts_with("#!") && text.ends_with('\n') && !text.ends_with("\n\n")) {
    out << YAML::Literal;
  } else if (!isWord && !text.starts_with('/')) {
    out << YAML::DoubleQuoted;
  }
  out << text;
}

void emit(YAML::Emitter& out, const json& value) {
  if (value.is_string()) {
    emitText(out, value.get_ref<const std::string&>());
  } else if (value.is_object()) {
    out << (value.empty() ? YAML::Flow : YAML::Block) << YAML::BeginMap;
    for (auto member = value.begin(); member != value.end(); ++member) {
      emitText(out, member.key());
      emit(out, *member);
    }
    out << YAML::EndMap;
  } else if (value.is_array()) {
    out << (value.empty() ? YAML::Flow : YAML::Block) << YAML::BeginSeq;
    for (const json& item : value) emit(out, item);
    out << YAML::EndSeq;
  } else {
    out << value.dump();
  }
}

}  // namespace

std::string documentOf(const api::Job& job) { return jsonOf(job).dump(); }

std::string manifestOf(const api::Job& job) {
  json document = jsonOf(job);
  document.erase("status");
  return document.dump();
}

template <class Object>
std::string listOf(const std::vector<Object>& objects) {
  json items = json::array();
  for (const Object& object : objects) items.push_back(jsonOf(object));
  return R"({"apiVersion":"v1","kind":"List","items":)" + items.dump() + "}";
}

template std::string listOf(const std::vector<api::Job>&);
template std::string listOf(const std::vector<api::Node>&);
template std::string listOf(const std::vector<api::Account>&);

std::string reformat(const std::string& text, const std::string& format) {
  const json document = api::parseJson(text);
  if (format == "json") return document.dump(2, ' ', true) + "\n";
  YAML::Emitter out;
  emit(out, document);
  return std::string(out.c_str()) + "\n";
}

}  // namespace giveway::cli
