#include <algorithm>

#include <fmt/format.h>

#include "spring_properties.hpp"

namespace tidegate::importers {

using config::Node;

namespace {

class Merger {
 public:
  void merge(Value& target, const Node& node) {
    if (node.kind == Node::Kind::map) {
      for (const Node::Entry& entry : node.entries) merge(descend(target, entry), *entry.value);
      return;
    }
    if (target.kind == Value::Kind::list || node.kind == Node::Kind::list) target.clear();
    for (const auto& item : node.items) merge(target.add_item(item->at), *item);
    // To Spring, a null and an empty list are empty text.
    target.set_text(node.text);
  }

 private:
  /// Follows a key such as `a.b[0].c` or `cors.[/**]`.
  Value& descend(Value& from, const Node::Entry& entry) {
    Value* value = &from;
    std::size_t depth = 0;
    for (std::string_view rest = entry.key; !rest.empty();) {
      if (++depth > config::max_depth)
        throw Broken(entry.at, fmt::format("a key has more than {} parts", config::max_depth));
      const bool is_bracketed = rest.starts_with('[') && contains(rest, "]");
      const std::size_t end =
          is_bracketed ? rest.find(']') + 1 : std::min(rest.find_first_of(".[", 1), rest.size());
      const std::string_view part = is_bracketed ? rest.substr(1, end - 2) : rest.substr(0, end);
      rest.remove_prefix(end + (rest.substr(end).starts_with('.') ? 1 : 0));
      const auto index = is_bracketed ? parse_number<std::size_t>(part) : std::nullopt;
      value = index ? &item_of(*value, *index, entry.at) : &value->add_member(part, entry.at);
    }
    value->at = entry.at;
    return *value;
  }

  Value& item_of(Value& list, std::size_t index, Origin at) {
    if (lists_.insert(list.path()).second) list.clear();
    while (list.kind != Value::Kind::list || list.children().size() <= index) {
      if (++items_ > max_items) throw Broken(at, fmt::format("the lists have more than {} items", max_items));
      list.add_item(at);
    }
    Value& item = *list.children()[index];
    if (!item) item.at = at;
    return item;
  }

  static constexpr std::size_t max_items = 500'000;

  /// Those that this document has begun by an index.
  TextSet lists_;
  std::size_t items_ = 0;
};

}  // namespace

void merge_properties(Value& root, const Node& document) {
  Merger().merge(root, document);
}

}  // namespace tidegate::importers
