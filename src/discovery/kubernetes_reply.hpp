#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <boost/json/value.hpp>

#include "tidegate/discovery/resource_watch.hpp"

namespace tidegate::discovery {

/// A list or an event, with text in place of what is nested too deeply. Null if it is not JSON.
boost::json::value parse_objects(std::string_view text);

std::string_view version_of(const boost::json::value& object);

/// One page of a list.
struct ObjectPage {
  /// Throws std::runtime_error.
  ObjectPage(std::string_view text, const Collection& collection);

  std::vector<boost::json::value> objects;
  std::string version;
  /// Empty on the last page.
  std::string next;
};

/// One line of a watch.
struct WatchEvent {
  /// The status by which a server says that it has forgotten the version that a watch starts from.
  static constexpr int gone = 410;

  enum class Type { changed, deleted, bookmark, expired };

  /// Throws std::runtime_error, or a Refusal for the server's own error.
  explicit WatchEvent(std::string_view line);

  Type type = Type::expired;
  /// It has a version, unless the watch has expired.
  boost::json::value object;
};

}  // namespace tidegate::discovery
