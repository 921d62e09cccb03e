#include "input/documents.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <istream>
#include <utility>

#include "input/document_builder.hpp"
#include "input/file.hpp"
#include "input/yaml_scalars.hpp"

namespace giveway::input {
namespace {

using Json = nlohmann::json;

// The bytes as a stream that knows how far a parser has read.
class Source : public std::streambuf {
 public:
  explicit Source(std::string& bytes) : noted_(bytes.data()) {
    setg(bytes.data(), bytes.data(), bytes.data() + bytes.size());
  }

  int line() const { return line_; }

  // Call when the parser has produced a value. Returns the line that it has reached.
  int noteProgress() {
    if (gptr() > noted_) line_ += static_cast<int>(std::count(std::exchange(noted_, gptr()), gptr(), '\n'));
    return line_;
  }

 private:
  // yaml-cpp reads through this. It keeps about 300 bytes for each bracket until it knows that the bracket
  // does not begin a key, so how far it may read without producing a value is limited.
  std::streamsize xsgetn(char* buffer, std::streamsize size) override {
    if (gptr() - noted_ > kMebibyte)
      throw InputError("a value, or what stands in one pair of brackets, is longer than the limit of 1Mi");
    return std::streambuf::xsgetn(buffer, size);
  }

  char* noted_;
  int line_ = 1;
};

// Works from events, because YAML::LoadAll never returns from a stray comma, and keeps duplicate keys.
class YamlReader : public YAML::EventHandler {
 public:
  explicit YamlReader(std::string& bytes) : source_(bytes) {}

  std::vector<Document> read(const std::string& file) {
    try {
      std::istream stream(&source_);
      for (YAML::Parser parser(stream); parser.HandleNextDocument(*this);) {
      }
    } catch (const YAML::Exception& error) {
      throw InputError(fmt::format("{}, line {}: bad YAML: {}", file, error.mark.line + 1, error.msg));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}, line {}: bad YAML: {}", file, line_, error.what()));
    }
    return builder_.take();
  }

 private:
  int lineOf(const YAML::Mark& mark) {
    source_.noteProgress();
    return line_ = mark.line + 1;
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(documentStart_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "no object can begin here; separate objects with a line of ---");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    builder_.addScalar(lineOf(mark), nullptr, anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const int line = lineOf(mark);
    if (builder_.expectsKey() && tag == "?" && text == "<<") return builder_.addMergeKey();
    builder_.addScalar(line, valueOfScalar(tag, text), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    builder_.addAlias(lineOf(mark), anchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*unused*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*unused*/) override {
    builder_.open(lineOf(mark), Json::array(), anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*unused*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*unused*/) override {
    builder_.open(lineOf(mark), Json::object(), anchor);
  }
  void OnSequenceEnd() override { builder_.close(); }
  void OnMapEnd() override { builder_.close(); }

  Source source_;
  DocumentBuilder builder_;
  int line_ = 1;
  int documentStart_ = -1;
};

// JSON is nearly YAML, but yaml-cpp refuses its surrogate pairs, and objects that follow each other.
class JsonReader : public nlohmann::json_sax<Json> {
 public:
  explicit JsonReader(std::string& bytes) : source_(bytes) {}

  // Nothing if it is not JSON, and then flaw() says why.
  std::optional<std::vector<Document>> read(const std::string& file) {
    try {
      for (std::istream stream(&source_); !(stream >> std::ws).eof();) {
        if (Json::sax_parse(stream, this, Json::input_format_t::json, false)) continue;
        flaw_ = fmt::format("{}, line {}: bad JSON: {:.300}", file, source_.noteProgress(), flaw_);
        return std::nullopt;
      }
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}, line {}: bad JSON: {}", file, source_.line(), error.what()));
    }
    return builder_.take();
  }

  const std::string& flaw() const { return flaw_; }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*unused*/) override { return add(valueOfReal(value)); }
  bool string(std::string& value) override { return add(value); }
  bool key(std::string& value) override { return add(value); }
  bool binary(binary_t& /*unused*/) override { return false; }
  bool start_object(std::size_t /*unused*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*unused*/) override { return open(Json::array()); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    builder_.close();
    return true;
  }
  bool parse_error(std::size_t /*unused*/, const std::string& /*unused*/,
                   const Json::exception& error) override {
    flaw_ = error.what();
    flaw_.erase(0, flaw_.find(": ") + 2);  // drops the parser's position, which restarts with each object
    return false;
  }

 private:
  bool add(Json value) {
    builder_.addScalar(source_.noteProgress(), std::move(value));
    return true;
  }
  bool open(Json empty) {
    builder_.open(source_.noteProgress(), std::move(empty));
    return true;
  }

  Source source_;
  DocumentBuilder builder_;
  std::string flaw_;
};

// As kubectl does, this tries JSON first. Each parser deals with byte-order marks, and yaml-cpp with UTF-16.
std::vector<Document> parse(std::string& bytes, const std::string& file) {
  std::string jsonFlaw;
  {
    JsonReader json(bytes);
    if (auto documents = json.read(file)) return std::move(*documents);
    jsonFlaw = json.flaw();
  }
  try {
    return YamlReader(bytes).read(file);
  } catch (const InputError&) {
    if (file.ends_with(".json")) throw InputError(jsonFlaw);
    throw;
  }
}

void unpack(Document document, std::vector<Document>& documents) {
  Json& object = document.object;
  if (object.is_null()) return;
  const bool isList = object.contains("items") && object["items"].is_array() && object.contains("kind") &&
                      object["kind"].is_string() && object["kind"].get<std::string>().ends_with("List");
  if (!isList) return documents.push_back(std::move(document));
  const auto written = std::ranges::find(document.place.inner, "items", &Place::key);
  std::vector<Place> places =
      written != document.place.inner.end() ? std::move(written->inner) : std::vector<Place>();
  places.resize(object["items"].size(), {document.place.line});  // an alias has no places of its own
  for (std::size_t position = 0; position < places.size(); ++position)
    unpack({document.file, std::move(object["items"][position]), std::move(places[position])}, documents);
}

// `rest` begins with a field's path. Returns the line of the deepest value on that path.
int lineIn(const Place& place, std::string_view rest) {
  if (rest.starts_with('.')) rest.remove_prefix(1);
  const Place* nearest = nullptr;
  std::size_t longest = 0;
  for (std::size_t position = 0; position < place.inner.size(); ++position) {
    const Place& inner = place.inner[position];
    const std::string step = inner.key.empty() ? itemPath("", position) : inner.key;
    if (step.size() > longest && rest.starts_with(step) &&
        rest.find_first_of(" :.[", step.size()) == step.size())
      std::tie(nearest, longest) = std::pair(&inner, step.size());
  }
  return nearest != nullptr ? lineIn(*nearest, rest.substr(longest)) : place.line;
}

}  // namespace

std::string Document::locate(const std::string& complaint) const {
  return fmt::format("{}, line {}: {}", file, lineIn(place, complaint), complaint);
}

std::vector<Document> parseDocuments(std::string bytes, const std::string& file) {
  mendBareCarriageReturns(bytes);
  std::vector<Document> documents;
  for (Document& document : parse(bytes, file)) {
    document.file = file;
    unpack(std::move(document), documents);
  }
  return documents;
}

}  // namespace giveway::input
