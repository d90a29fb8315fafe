#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tidegate/http/message.hpp"

namespace tidegate::http {

/// A path in the two forms that the gateway uses.
struct Path {
  /// Dot segments resolved, and every other byte as sent. The upstream gets this.
  std::string_view forwarded;
  /// Also with unreserved escapes decoded and repeated slashes taken as one. Routes see this.
  std::string_view matched;
};

/// Nothing if the path is malformed, or hides a ".." that a backend might act on. New text goes into `arena`.
std::optional<Path> normalize_path(std::string_view path, Arena& arena);

inline std::string_view without_final_slash(std::string_view text) {
  if (text.ends_with('/')) text.remove_suffix(1);
  return text;
}

inline std::string with_first_slash(std::string path) {
  return path.starts_with('/') ? std::move(path) : "/" + path;
}

/// The host without its port and final dot, in lower case.
std::string_view host_name(std::string_view authority, Arena& arena);
bool is_authority(std::string_view text);

/// The byte that the escape at the start of the text stands for, or -1.
int escaped_byte(std::string_view text);

/// Malformed escapes stay as they are.
std::string_view percent_decode(std::string_view text, Arena& arena, bool plus_is_space = false);

/// Escapes all but the unreserved characters.
std::string percent_encode(std::string_view text);

/// Escapes what cannot stand in a path, as in a config's "/café".
std::string escape_path(std::string_view path);

/// The first value of the name, decoded.
std::optional<std::string_view> query_value(std::string_view query, std::string_view name, Arena& arena);

/// The target with each value of a query parameter replaced, or with the parameter gone if `value` is absent.
std::string_view replace_query_value(std::string_view target, std::string_view name,
                                     std::optional<std::string_view> value, Arena& arena);

/// The target without the later values of a query parameter.
std::string_view keep_first_query_value(std::string_view target, std::string_view name, Arena& arena);

std::optional<std::string_view> cookie_value(const Headers& headers, std::string_view name);

/// Removes each cookie of the name, but for those whose value is `kept`.
void remove_cookie(Headers& headers, std::string_view name, std::optional<std::string_view> kept = {});

/// An http:// or https:// URL from a config or a command line.
struct Url {
  /// Throws config::Invalid.
  static Url parse(std::string_view text);
  /// Where a link or a Location leads from here. Throws config::Invalid.
  Url resolve(std::string_view reference) const;
  std::string text() const { return (tls ? "https://" : "http://") + authority + target; }

  bool tls = false;
  std::string authority;
  std::string host;
  std::uint16_t port = 0;
  std::string target;
};

}  // namespace tidegate::http
