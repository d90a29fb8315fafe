#include <algorithm>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "hints.hpp"
#include "tidegate/base/text.hpp"
#include "tidegate/config/node.hpp"

namespace tidegate::config {

namespace {

Position position(const YAML::Mark& mark, std::uint32_t document) {
  return {document, std::max(mark.line, 0) + 1, std::max(mark.column, 0) + 1};
}

/// Builds Nodes from the parser's events. yaml-cpp's own tree is several times the size,
/// keeps repeated keys and ignores merges.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::uint32_t document, TreeSize& total, std::vector<Problem>& errors, bool is_foreign)
      : document_(document), size_(total), errors_(errors), is_foreign_(is_foreign) {}

  const std::vector<std::shared_ptr<const Node>>& roots() const { return roots_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // On some stray tokens the parser gives empty documents for ever.
    if (mark.pos == document_start_.pos)
      throw YAML::ParserException(mark, "the file has stray text outside its document");
    document_start_ = mark;
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open(Node::Kind::null, mark, "", anchor);
    close();
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Node& scalar = open(Node::Kind::scalar, mark, tag, anchor);
    scalar.text = value;
    scalar.is_plain = tag == "?";
    grow({0, value.size()}, mark);
    close();
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      throw YAML::ParserException(mark, "an alias cannot stand inside its own anchor");
    grow(found->second.size, mark);
    attach(found->second.node);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::list, mark, tag, anchor);
  }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::map, mark, tag, anchor);
  }

  void OnSequenceEnd() override { close(); }

  void OnMapEnd() override {
    pair_up(*open_.back().node);
    close();
  }

 private:
  struct Open {
    std::shared_ptr<Node> node;
    YAML::anchor_t anchor;
    TreeSize size_before;
  };
  struct Anchored {
    std::shared_ptr<const Node> node;
    TreeSize size;
  };

  void grow(TreeSize by, const YAML::Mark& mark) {
    size_.nodes += by.nodes;
    size_.text += by.text;
    if (size_.nodes > max_nodes || size_.text > max_expanded_text) {
      throw YAML::ParserException(
          mark,
          fmt::format("with any aliases expanded, the config holds more than {} values or {} MiB of text",
                      max_nodes, max_expanded_text >> 20));
    }
  }

  Node& open(Node::Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    if (!is_foreign_ && !roots_.empty() && kind != Node::Kind::null)
      throw YAML::ParserException(document_start_, "a second document starts here; a config is one document");
    if (open_.size() == max_depth)
      throw YAML::ParserException(mark, fmt::format("values are nested more than {} deep", max_depth));
    if (tag.size() > 1 && tag.starts_with('!') && !(is_foreign_ && kind != Node::Kind::scalar))
      throw YAML::ParserException(mark, "YAML reads a leading ! as a tag; put the value in quotes");
    open_.push_back({std::make_shared<Node>(Node{kind, position(mark, document_)}), anchor, size_});
    grow({1, 0}, mark);
    return *open_.back().node;
  }

  void close() {
    const Open done = std::move(open_.back());
    open_.pop_back();
    if (done.anchor != YAML::NullAnchor) {
      anchors_[done.anchor] = {done.node,
                               {size_.nodes - done.size_before.nodes, size_.text - done.size_before.text}};
    }
    attach(done.node);
  }

  void attach(std::shared_ptr<const Node> node) {
    if (!open_.empty()) {
      open_.back().node->items.push_back(std::move(node));
    } else if (node->kind != Node::Kind::null) {
      roots_.push_back(std::move(node));
    }
  }

  /// Turns a map's alternating keys and values into entries.
  void pair_up(Node& map) {
    auto items = std::move(map.items);
    for (std::size_t i = 0; is_foreign_ && i < items.size(); i += 2) items[i] = as_text_key(items[i]);
    std::unordered_set<std::string_view> seen;
    std::vector<std::shared_ptr<const Node>> merged;
    for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
      const Node& key = *items[i];
      const auto& value = items[i + 1];
      if (key.kind != Node::Kind::scalar) {
        throw YAML::ParserException(mark_of(key.at), "a key must be plain text");
      }
      if (key.text == "<<") {
        if (value->kind != Node::Kind::list) merged.push_back(value);
        merged.insert(merged.end(), value->items.begin(), value->items.end());
      } else if (seen.insert(key.text).second) {
        map.entries.push_back({key.text, key.at, value});
      } else {
        errors_.push_back({key.at, fmt::format("the key \"{}\" is repeated", key.text)});
      }
    }
    for (const auto& source : merged) {
      if (source->kind != Node::Kind::map)
        errors_.push_back({source->at, "<< merges a map, or a list of maps"});
      for (const Node::Entry& entry : source->entries) {
        if (seen.insert(entry.key).second) map.entries.push_back(entry);
      }
    }
  }

  /// Java's YAML reader takes `[/**]:` and `null:` for the text that they spell.
  static std::shared_ptr<const Node> as_text_key(const std::shared_ptr<const Node>& key) {
    if (key->kind != Node::Kind::null && key->items.size() != 1) return key;
    return std::make_shared<Node>(Node{Node::Kind::scalar, key->at,
                                       key->items.empty() ? "null" : "[" + key->items.front()->text + "]"});
  }

  static YAML::Mark mark_of(Position at) {
    YAML::Mark mark;
    mark.line = at.line - 1;
    mark.column = at.column - 1;
    return mark;
  }

  std::uint32_t document_;
  TreeSize& size_;
  std::vector<Problem>& errors_;
  bool is_foreign_;
  std::vector<Open> open_;
  std::unordered_map<YAML::anchor_t, Anchored> anchors_;
  std::vector<std::shared_ptr<const Node>> roots_;
  YAML::Mark document_start_ = YAML::Mark::null_mark();
};

/// Returns false if the syntax is broken.
bool feed(TreeBuilder& builder, std::string_view text, std::uint32_t document, std::vector<Problem>& errors) {
  text = without_bom(text);
  if (auto problem = find_bad_character(text)) {
    errors.push_back(std::move(*problem));
    return false;
  }
  // yaml-cpp notices an unclosed quote only when the input does not end in a newline.
  std::istringstream input(std::string(text) + (text.ends_with('\n') ? "#" : "\n#"));
  try {
    YAML::Parser parser(input);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    errors.push_back(explain_syntax_error(text, {position(error.mark, document), error.msg}));
    return false;
  }
  return true;
}

}  // namespace

std::shared_ptr<const Node> parse_yaml(std::string_view text, std::uint32_t document, TreeSize& total,
                                       std::vector<Problem>& errors) {
  TreeBuilder builder(document, total, errors, false);
  if (!feed(builder, text, document, errors)) return nullptr;
  return builder.roots().empty() ? std::make_shared<Node>(Node{Node::Kind::null, {document}})
                                 : builder.roots().front();
}

std::vector<std::shared_ptr<const Node>> parse_foreign_yaml(std::string_view text, std::uint32_t document,
                                                            TreeSize& total, std::vector<Problem>& errors) {
  TreeBuilder builder(document, total, errors, true);
  if (!feed(builder, text, document, errors)) return {};
  return builder.roots();
}

}  // namespace tidegate::config
