// Makes documents from a parser's events, and refuses what would take too much memory. Complaints are
// InputErrors about the value that was last handed in.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "input/documents.hpp"

namespace giveway::input {

class DocumentBuilder {
 public:
  using Anchor = std::size_t;  // 0 for none

  bool expectsKey() const {
    return !open_.empty() && open_.back().node.value.is_object() && !open_.back().key;
  }

  void addScalar(int line, nlohmann::json value, Anchor anchor = 0);  // a key, where one is expected
  void addMergeKey();                                                 // <<
  void addAlias(int line, Anchor anchor);
  void open(int line, nlohmann::json empty, Anchor anchor = 0);
  void close();

  std::vector<Document> take() { return std::move(documents_); }

 private:
  // A value, and what a copy of it costs.
  struct Node {
    nlohmann::json value;
    std::size_t values = 1;
    std::size_t bytes = 0;
    std::size_t height = 0;
  };

  struct Collection {
    Node node;
    Place place;
    Anchor anchor = 0;
    std::optional<Place> key;  // that awaits its value
    bool merges = false;       // that key is <<
    std::set<std::string> inherited;
  };

  void takeKey(int line, const nlohmann::json& name);
  void add(Node node, Place place, Anchor anchor);
  void merge(nlohmann::json sources);
  void countValues(std::size_t more);
  void countCopyOf(const Node& node);
  std::string pathOfOpen() const;

  std::vector<Document> documents_;
  std::vector<Collection> open_;
  std::map<Anchor, Node> anchors_;
  std::size_t values_ = 0;
  std::size_t copiedBytes_ = 0;
};

}  // namespace giveway::input
