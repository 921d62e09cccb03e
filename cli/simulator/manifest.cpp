#include "cli/simulator/manifest.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <cerrno>
#include <cmath>
#include <optional>
#include <set>
#include <sstream>

#include "api/units.hpp"

namespace giveway::simulator {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kDeepestNesting = 64;
// Aliases of aliases grow exponentially.
constexpr std::size_t kMostAliasedBytes = 16 * kMebibyte;

std::optional<Json> numberIn(std::string text) {
  if (text.find_first_of("+-.0123456789") != 0) return std::nullopt;
  std::erase(text, '_');
  char* end = nullptr;
  errno = 0;
  const std::int64_t whole = std::strtoll(text.c_str(), &end, 0);
  if (*end == '\0' && errno == 0) return whole;
  const double real = std::strtod(text.c_str(), &end);
  if (*end != '\0' || !std::isfinite(real)) return std::nullopt;
  return real == std::trunc(real) && std::abs(real) < 0x1p62 ? Json(std::llround(real)) : Json(real);
}

// Kubernetes reads YAML 1.1, in which `no` is false and 010 is 8.
Json typed(const std::string& text) {
  static const std::set<std::string> kTrue{"y",  "Y",  "yes",  "Yes",  "YES", "on",
                                           "On", "ON", "true", "True", "TRUE"};
  static const std::set<std::string> kFalse{"n",   "N",   "no",    "No",    "NO",   "off",
                                            "Off", "OFF", "false", "False", "FALSE"};
  if (kTrue.contains(text) || kFalse.contains(text)) return kTrue.contains(text);
  return numberIn(text).value_or(Json(text));
}

// Works from events, because YAML::LoadAll never returns from a stray comma, and keeps duplicate keys.
class Builder : public YAML::EventHandler {
 public:
  Manifest take() { return std::move(document_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(documentStart_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "no object can begin here; separate objects with a line of ---");
    document_ = {};
    anchors_.clear();
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { addLeaf(mark, nullptr, anchor); }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const bool isText = expectsKey() || tag == "!" || tag == "tag:yaml.org,2002:str";
    addLeaf(mark, isText ? Json(text) : typed(text), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw YAML::ParserException(mark, "an alias stands inside its own anchor");
    aliasedBytes_ += found->second.dump(-1, ' ', false, Json::error_handler_t::replace).size();
    if (aliasedBytes_ > kMostAliasedBytes) throw YAML::ParserException(mark, "aliases add over 16Mi of text");
    addLeaf(mark, found->second, YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*unused*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*unused*/) override {
    open(mark, Json::array(), anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*unused*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*unused*/) override {
    open(mark, Json::object(), anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    Json value;
    std::string path;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::optional<std::string> key;  // that awaits its value
  };

  bool expectsKey() const { return !open_.empty() && open_.back().value.is_object() && !open_.back().key; }

  std::string notePath(const YAML::Mark& mark) {
    std::string path;
    if (!open_.empty()) {
      const Collection& parent = open_.back();
      path = parent.key ? fieldPath(parent.path, *parent.key) : itemPath(parent.path, parent.value.size());
    }
    document_.lines.try_emplace(path, mark.line + 1);
    return path;
  }

  void addLeaf(const YAML::Mark& mark, Json value, YAML::anchor_t anchor) {
    if (!expectsKey()) {
      notePath(mark);
      return add(std::move(value), anchor);
    }
    if (!value.is_string()) throw YAML::ParserException(mark, "the name of a field must be text");
    const std::string& key = open_.back().key.emplace(value.get<std::string>());
    const std::string path = notePath(mark);
    if (open_.back().value.contains(key)) {
      const char* hint = open_.size() == 1 ? "; separate objects with a line of ---" : "";
      throw YAML::ParserException(mark, fmt::format("{} is given twice{}", path, hint));
    }
  }

  void open(const YAML::Mark& mark, Json empty, YAML::anchor_t anchor) {
    if (expectsKey()) throw YAML::ParserException(mark, "the name of a field must be text");
    if (open_.size() == kDeepestNesting) throw YAML::ParserException(mark, "this is nested too deep");
    open_.push_back({std::move(empty), notePath(mark), anchor});
  }

  void close() {
    Collection closed = std::move(open_.back());
    open_.pop_back();
    if (closed.value.contains("<<")) mergeInherited(closed.value);
    add(std::move(closed.value), closed.anchor);
  }

  static void mergeInherited(Json& map) {
    const Json sources = map["<<"].is_array() ? map["<<"] : Json::array({map["<<"]});
    if (!std::ranges::all_of(sources, &Json::is_object)) return;  // it is then an unknown field
    map.erase("<<");
    for (const Json& source : sources) map.insert(source.begin(), source.end());
  }

  void add(Json value, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = value;
    if (open_.empty()) {
      document_.object = std::move(value);
    } else if (const auto key = std::exchange(open_.back().key, std::nullopt)) {
      if (!value.is_null()) open_.back().value[*key] = std::move(value);
    } else {
      open_.back().value.push_back(std::move(value));
    }
  }

  Manifest document_;
  int documentStart_ = -1;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Json> anchors_;
  std::size_t aliasedBytes_ = 0;
};

void unpack(Manifest document, std::vector<Manifest>& manifests) {
  Json& object = document.object;
  if (object.is_null()) return;
  const bool isList = object.contains("items") && object["items"].is_array() && object.contains("kind") &&
                      object["kind"].is_string() && object["kind"].get<std::string>().ends_with("List");
  if (!isList) return manifests.push_back(std::move(document));
  for (std::size_t position = 0; position < object["items"].size(); ++position) {
    const std::string prefix = itemPath("items", position);
    Manifest item{document.file, std::move(object["items"][position]), {{"", document.lines.at("")}}};
    for (auto line = document.lines.lower_bound(prefix);
         line != document.lines.end() && line->first.starts_with(prefix); ++line)
      item.lines[line->first.substr(std::min(prefix.size() + 1, line->first.size()))] = line->second;
    unpack(std::move(item), manifests);
  }
}

}  // namespace

std::string Manifest::locate(const std::string& complaint) const {
  int nearest = 0;
  for (const auto& [path, line] : lines) {  // a field sorts after those that hold it
    if (path.empty() ||
        (complaint.starts_with(path) && complaint.find_first_of(" :.[", path.size()) == path.size()))
      nearest = line;
  }
  return fmt::format("{}, line {}: {}", file, nearest, complaint);
}

std::vector<Manifest> parseManifests(const std::string& text, const std::string& file) {
  std::vector<Manifest> manifests;
  std::istringstream stream(text);
  try {
    YAML::Parser parser(stream);
    for (Builder builder; parser.HandleNextDocument(builder);) {
      Manifest document = builder.take();
      document.file = file;
      unpack(std::move(document), manifests);
    }
  } catch (const YAML::Exception& error) {
    throw InputError(fmt::format("{}, line {}: bad YAML: {}", file, error.mark.line + 1, error.msg));
  }
  return manifests;
}

}  // namespace giveway::simulator
