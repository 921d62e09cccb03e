#include "input/document_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "api/units.hpp"

namespace giveway::input {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kDeepestNesting = 64;
constexpr std::size_t kLongestKey = 32768;      // in managedFields, a key holds a whole value of a list
constexpr std::size_t kMostValues = 3'000'000;  // a scenario of 100,000 jobs has about two million
constexpr std::size_t kMostCopiedBytes = 16 * kMebibyte;

void requireDepth(std::size_t depth) {
  if (depth > kDeepestNesting)
    throw InputError(fmt::format("this is nested too deep: the limit is {} levels", kDeepestNesting));
}

std::size_t bytesOf(const Json& scalar) {
  return scalar.is_string() ? scalar.get_ref<const std::string&>().size() : 0;
}

}  // namespace

void DocumentBuilder::addScalar(int line, Json value, Anchor anchor) {
  const std::size_t bytes = bytesOf(value);
  Node node{.value = std::move(value), .bytes = bytes};
  if (!expectsKey()) {
    countValues(1);
    return add(std::move(node), {line}, anchor);
  }
  takeKey(line, node.value);
  if (anchor != 0) anchors_[anchor] = std::move(node);
}

void DocumentBuilder::addMergeKey() {
  open_.back().key.emplace();
  open_.back().merges = true;
}

void DocumentBuilder::addAlias(int line, Anchor anchor) {
  const auto found = anchors_.find(anchor);
  if (found == anchors_.end()) throw InputError("an alias stands inside its own anchor");
  requireDepth(open_.size() + found->second.height);
  countCopyOf(found->second);
  if (expectsKey()) return takeKey(line, found->second.value);
  add(found->second, {line}, 0);
}

void DocumentBuilder::open(int line, Json empty, Anchor anchor) {
  if (expectsKey()) throw InputError("the name of a field must be text");
  requireDepth(open_.size() + 1);
  countValues(1);
  open_.push_back({{.value = std::move(empty), .height = 1}, {line}, anchor});
}

void DocumentBuilder::close() {
  Collection closed = std::move(open_.back());
  open_.pop_back();
  add(std::move(closed.node), std::move(closed.place), closed.anchor);
}

// As with kubectl, the key `010` is "8", and `on` is "true".
void DocumentBuilder::takeKey(int line, const Json& name) {
  if (name.is_structured() || name.is_null()) throw InputError("the name of a field must be text");
  if (bytesOf(name) > kLongestKey)
    throw InputError(fmt::format("the name of a field is longer than the limit of {} bytes", kLongestKey));
  Collection& map = open_.back();
  const std::string& key =
      map.key.emplace(line, name.is_string() ? name.get<std::string>() : name.dump()).key;
  if (map.inherited.erase(key) > 0) map.node.value.erase(key);
  if (!map.node.value.contains(key)) return;
  const char* hint = open_.size() == 1 ? "; separate objects with a line of ---" : "";
  throw InputError(fmt::format("{} is given twice{}", pathOfOpen(), hint));
}

void DocumentBuilder::add(Node node, Place place, Anchor anchor) {
  if (anchor != 0) {
    countCopyOf(node);
    anchors_[anchor] = node;
  }
  if (open_.empty()) {
    if (!node.value.is_null())
      documents_.push_back({.object = std::move(node.value), .place = std::move(place)});
    return anchors_.clear();
  }
  Collection& parent = open_.back();
  parent.node.values += node.values;
  parent.node.bytes += node.bytes;
  parent.node.height = std::max(parent.node.height, node.height + 1);
  const std::optional<Place> key = std::exchange(parent.key, std::nullopt);
  if (std::exchange(parent.merges, false)) return merge(std::move(node.value));
  if (!key) {
    parent.node.value.push_back(std::move(node.value));
    return parent.place.inner.push_back(std::move(place));
  }
  if (node.value.is_null()) return;
  parent.node.bytes += key->key.size();
  parent.node.value[key->key] = std::move(node.value);
  parent.place.inner.push_back({key->line, key->key, std::move(place.inner)});
}

// As with kubectl, a merge (<<) overrides the fields above it, and those below override the merge. Of several
// sources, the first wins.
void DocumentBuilder::merge(Json sources) {
  if (!sources.is_array()) sources = Json::array({std::move(sources)});
  Collection& map = open_.back();
  for (auto source = sources.rbegin(); source != sources.rend(); ++source) {
    if (!source->is_object()) throw InputError("<< takes a set of fields, or a list of them");
    for (auto field = source->begin(); field != source->end(); ++field) {
      map.node.value[field.key()] = std::move(*field);
      map.inherited.insert(field.key());
    }
  }
}

void DocumentBuilder::countValues(std::size_t more) {
  values_ += more;
  if (values_ > kMostValues)
    throw InputError(
        fmt::format("it holds more than the limit of {} values, with those that aliases add", kMostValues));
}

// Aliases of aliases grow exponentially.
void DocumentBuilder::countCopyOf(const Node& node) {
  countValues(node.values);
  copiedBytes_ += node.bytes;
  if (copiedBytes_ > kMostCopiedBytes) throw InputError("aliases add more than the limit of 16Mi of text");
}

std::string DocumentBuilder::pathOfOpen() const {
  std::string path;
  for (const Collection& holder : open_)
    path = holder.key ? fieldPath(path, holder.key->key) : itemPath(path, holder.node.value.size());
  return path;
}

}  // namespace giveway::input
