#pragma once

#include <span>
#include <string>
#include <vector>

#include "model.hpp"

namespace tidegate::importers {

/// Which part of the model a line of the config comes from.
struct LineOwner {
  enum class Kind { none, listener, section, consumer, defaults, upstream, route, filter };

  Kind kind = Kind::none;
  /// Among those of its kind. For a filter, of a route that has it.
  std::size_t index = 0;
  /// The key within it. Empty for its first line.
  std::string key = {};
  /// Among that route's.
  std::size_t filter = 0;
};

struct Written {
  std::string text;
  /// The first is that of line 1.
  std::vector<LineOwner> owners;
};

/// `files` are for the comments, which say where each note is from.
Written write_config(const Model& model, std::span<const File> files, std::string_view heading);

Remark remark_of(const Note& note, std::span<const File> files);

}  // namespace tidegate::importers
