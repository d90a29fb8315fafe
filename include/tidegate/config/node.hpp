#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate::config {

struct Position {
  auto operator<=>(const Position&) const = default;  // NOLINT(modernize-use-nullptr)

  /// Which of the config's documents. The main file is the first.
  std::uint32_t document = 0;
  int line = 1;
  int column = 1;
};

/// A YAML value with its place in the file. Merges are done, and aliases share their node.
struct Node {
  enum class Kind { null, scalar, list, map };

  struct Entry {
    std::string key;
    Position at;
    std::shared_ptr<const Node> value;
    /// It comes from a block of defaults.
    bool inherited = false;
  };

  const Entry* find(std::string_view key) const {
    for (const Entry& entry : entries) {
      if (entry.key == key) return &entry;
    }
    return nullptr;
  }

  Kind kind = Kind::null;

  Position at;
  std::string text;
  std::vector<std::shared_ptr<const Node>> items;
  std::vector<Entry> entries;
  /// Whether a scalar has no quotes and no tag, so that YAML takes it for a number or a boolean if it can.
  bool is_plain = false;
};

struct Problem {
  Position at;
  std::string message;
};

inline constexpr std::size_t max_file_size = 32 * 1024 * 1024;
inline constexpr std::size_t max_nodes = 4'000'000;
inline constexpr std::size_t max_expanded_text = 4 * max_file_size;
inline constexpr std::size_t max_depth = 64;

/// What documents hold, with their aliases expanded.
struct TreeSize {
  std::size_t nodes = 0;
  std::size_t text = 0;
};

/// Parses one YAML document, and adds it to `total`. Returns null if its syntax is broken; lesser faults only
/// add to `errors`. An empty document is a null value.
std::shared_ptr<const Node> parse_yaml(std::string_view text, std::uint32_t document, TreeSize& total,
                                       std::vector<Problem>& errors);

/// The same for another program's file, which may have several documents, and tags and keys that a config
/// may not. Empty documents are left out.
std::vector<std::shared_ptr<const Node>> parse_foreign_yaml(std::string_view text, std::uint32_t document,
                                                            TreeSize& total, std::vector<Problem>& errors);

/// A map with the entries of `defaults` that it lacks, at every depth. Any other value stays as it is.
std::shared_ptr<const Node> with_defaults(const Node& own, const Node& defaults);

/// The map {key: value}.
std::shared_ptr<const Node> map_of(std::string_view key, const Node& value);

}  // namespace tidegate::config
