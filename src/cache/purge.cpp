#include "tidegate/cache/purge.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/base/text.hpp"
#include "tidegate/config/reader.hpp"
#include "tidegate/http/target.hpp"

namespace tidegate::cache {

Purge Purge::parse(Kind kind, std::string_view value) {
  constexpr std::size_t max_size = 8192;
  if (kind == Kind::all) return {};
  value = trim(value);
  if (value.empty() || value.size() > max_size || std::ranges::any_of(value, is_control))
    throw config::Invalid(fmt::format("\"{}\" takes from 1 to {} bytes, with no control character",
                                      kind_names[static_cast<std::size_t>(kind)], max_size));
  if (kind == Kind::route || kind == Kind::tag) return {kind, std::string(value)};

  if (!value.starts_with('/') && !contains(value, "://"))
    throw config::Invalid("takes a URL, or a path that starts with /");
  if (kind == Kind::prefix && value.ends_with('*'))
    throw config::Invalid("a prefix is plain text, and needs no *");
  const http::Url url =
      http::Url::parse(value.starts_with('/') ? fmt::format("http://host{}", value) : std::string(value));
  const http::Request request{.target = url.target};
  Arena arena;
  const std::optional<http::Path> path = http::normalize_path(request.path(), arena);
  if (!path) throw config::Invalid("the path is malformed");
  std::string text = url_of(path->matched, request.query(), {});
  if (kind == Kind::prefix && url.target.ends_with('?') && !text.ends_with('?')) text += '?';
  return {kind, std::move(text), value.starts_with('/') ? "" : host_prefix(url.authority)};
}

bool Purge::covers(std::string_view url, std::string_view key, std::string_view route) const {
  if (kind == Kind::url || kind == Kind::prefix)
    return key.starts_with(host) && (kind == Kind::url ? url == text : url.starts_with(text));
  return kind == Kind::all || (kind == Kind::route && route == text);
}

}  // namespace tidegate::cache
