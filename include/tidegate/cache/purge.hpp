#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tidegate/cache/entry.hpp"

namespace tidegate::cache {

/// Which stored replies are to go.
struct Purge {
  enum class Kind { url, prefix, route, tag, all };
  static constexpr auto kind_names =
      std::to_array<std::string_view>({"url", "prefix", "route", "tag", "all"});

  /// A URL without a scheme and a host is a path on every host. Throws config::Invalid.
  static Purge parse(Kind kind, std::string_view value);

  /// Whether it takes what is stored there, whatever its tags.
  bool covers(std::string_view url, std::string_view key, std::string_view route) const;
  bool covers(const Entry& entry) const {
    return kind == Kind::tag ? entry.has_tag(text) : covers(entry.url, entry.key, entry.route);
  }

  Kind kind = Kind::all;
  std::string text;
  /// As `host_prefix` gives it, or empty text for all hosts.
  std::string host;
};

}  // namespace tidegate::cache
