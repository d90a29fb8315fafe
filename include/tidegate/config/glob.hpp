#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate::config {

/// A pattern for files. `*`, `?` and `[...]` stand within a name, and `**` for any depth of folders.
struct Glob {
  static constexpr std::size_t max_files = 10'000;
  static constexpr std::size_t max_entries_visited = 200'000;

  struct Matches {
    /// Sorted, and without dot files or editors' leftovers.
    std::vector<std::filesystem::path> files;
    /// Where a new match would show.
    std::vector<std::filesystem::path> folders;
  };

  static bool has_wildcard(std::string_view text) {
    return text.find_first_of("*?[") != std::string_view::npos;
  }

  /// Throws Invalid if a folder that exists cannot be listed, since its files would go missing in silence.
  Matches expand() const;

  /// Where a relative pattern starts. Its own name is never taken for a pattern.
  std::filesystem::path folder;
  std::string pattern;
};

}  // namespace tidegate::config
