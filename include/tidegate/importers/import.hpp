#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate::importers {

enum class Source { kong, spring, zuul, openapi };
inline constexpr auto source_names = std::to_array<std::string_view>({"kong", "spring", "zuul", "openapi"});

struct File {
  /// One that ends in ".properties" is read as such, and any other as YAML or JSON.
  std::string name;
  std::string text;
};

struct Request {
  std::vector<File> files;
  /// By default, what the files show.
  std::optional<Source> source = {};
  /// By default, where the original listens.
  std::string listen = {};
  /// Spring's active profiles, in place of those that the files name.
  std::vector<std::string> profiles = {};
  /// The backend of an OpenAPI file, in place of its servers.
  std::string upstream = {};
};

/// A line of the report.
struct Remark {
  enum class Level {
    /// It was not carried over, and its routes answer 501.
    closed,
    left_out,
    /// It was carried over, and there is something to know or to do.
    note,
  };

  /// As FILE:LINE: LEVEL: text.
  std::string line_of_report() const;

  Level level;
  std::string file;
  int line;
  std::string text;
};

struct Result {
  /// Whether everything was carried over.
  bool is_whole() const;

  Source source;
  std::string config;
  /// In the order of the files.
  std::vector<Remark> remarks;
  /// Those that must be set for the config to serve.
  std::set<std::string> variables;
  std::size_t routes = 0;
  std::size_t closed_routes = 0;
};

/// Turns another gateway's files into a config. It reads no variable and no other file. Throws
/// std::runtime_error, with the file and line, if one cannot be understood; and std::invalid_argument for an
/// option that does not fit the source.
Result import_config(const Request& request);

}  // namespace tidegate::importers
