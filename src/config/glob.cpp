#include "tidegate/config/glob.hpp"

#include <algorithm>
#include <array>
#include <span>

#include <fmt/format.h>
#include <fnmatch.h>

#include "tidegate/config/reader.hpp"

namespace tidegate::config {

namespace fs = std::filesystem;

namespace {

bool is_hidden_or_leftover(std::string_view name) {
  static constexpr auto endings =
      std::to_array<std::string_view>({"~", "#", ".swp", ".swo", ".bak", ".orig", ".rej", ".tmp"});
  return name.starts_with('.') ||
         std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

class Expansion {
 public:
  void descend(const fs::path& path, std::span<const fs::path> parts) {
    std::error_code error;
    if (parts.empty()) {
      // A link that leads nowhere counts, so that reading it reports it.
      if (fs::exists(fs::symlink_status(path, error)) && !fs::is_directory(path, error))
        matches.files.push_back(path);
      if (error == std::errc::permission_denied) throw unlistable(path.parent_path(), error);
      return;
    }
    const std::string& part = parts.front().native();
    if (!Glob::has_wildcard(part)) {
      if (parts.size() == 1) matches.folders.push_back(path);
      return descend(path / part, parts.subspan(1));
    }
    if (part == "**") descend(path, parts.subspan(1));
    for (const fs::directory_entry& entry : list(path)) {
      const std::string name = entry.path().filename();
      if (is_hidden_or_leftover(name) || ::fnmatch(part.c_str(), name.c_str(), 0) != 0) continue;
      if (part != "**") {
        descend(path / name, parts.subspan(1));
      } else if (entry.is_directory(error) && !entry.is_symlink(error)) {
        descend(path / name, parts);
      }
    }
  }

  Glob::Matches matches;

 private:
  static Invalid unlistable(const fs::path& folder, std::error_code error) {
    return Invalid(fmt::format("cannot list {}: {}", folder.string(), error.message()));
  }

  std::vector<fs::directory_entry> list(const fs::path& folder) {
    std::vector<fs::directory_entry> entries;
    std::error_code error;
    for (fs::directory_iterator at(folder / ".", error); !error && at != fs::directory_iterator();
         at.increment(error)) {
      if (++visited_ > Glob::max_entries_visited)
        throw Invalid(fmt::format("searches more than {} names", Glob::max_entries_visited));
      entries.push_back(*at);
    }
    if (error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory) return {};
    if (error) throw unlistable(folder, error);
    matches.folders.push_back(folder);
    return entries;
  }

  std::size_t visited_ = 0;
};

}  // namespace

Glob::Matches Glob::expand() const {
  if (pattern.find('\0') != std::string::npos) throw Invalid("holds a NUL character");
  const fs::path whole(pattern);
  std::vector<fs::path> parts(whole.begin(), whole.end());
  if (!parts.empty() && parts.back() == "**") parts.emplace_back("*");
  Expansion expansion;
  expansion.descend(folder, parts);
  std::vector<fs::path>& files = expansion.matches.files;
  std::ranges::sort(files, {}, [](const fs::path& file) -> const std::string& { return file.native(); });
  files.erase(std::unique(files.begin(), files.end()), files.end());
  if (files.size() > max_files) throw Invalid(fmt::format("matches more than {} files", max_files));
  return std::move(expansion.matches);
}

}  // namespace tidegate::config
