#include "tidegate/config/node.hpp"

#include <algorithm>

namespace tidegate::config {

std::shared_ptr<const Node> with_defaults(const Node& own, const Node& defaults) {
  const auto merged = std::make_shared<Node>(own);
  if (own.kind != Node::Kind::map) return merged;
  for (const Node::Entry& entry : defaults.entries) {
    const auto found = std::ranges::find(merged->entries, entry.key, &Node::Entry::key);
    if (found == merged->entries.end()) {
      merged->entries.push_back({entry.key, entry.at, entry.value, true});
    } else {
      found->value = with_defaults(*found->value, *entry.value);
    }
  }
  return merged;
}

std::shared_ptr<const Node> map_of(std::string_view key, const Node& value) {
  const auto map = std::make_shared<Node>(Node{Node::Kind::map, value.at});
  map->entries.push_back({std::string(key), value.at, std::make_shared<Node>(value)});
  return map;
}

}  // namespace tidegate::config
