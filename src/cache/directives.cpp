#include "tidegate/cache/directives.hpp"

#include <algorithm>

#include "tidegate/base/text.hpp"
#include "tidegate/http/field_syntax.hpp"
#include "tidegate/http/header_values.hpp"

namespace tidegate::cache {

namespace {

constexpr auto spans = std::to_array<std::pair<std::string_view, std::optional<Duration> Directives::*>>({
    {"max-age", &Directives::max_age},
    {"s-maxage", &Directives::s_maxage},
    {"stale-while-revalidate", &Directives::stale_while_revalidate},
    {"stale-if-error", &Directives::stale_if_error},
    {"max-stale", &Directives::max_stale},
    {"min-fresh", &Directives::min_fresh},
});

// One that names headers, as private="X" does, is taken to hold for the whole reply.
constexpr auto flags = std::to_array<std::pair<std::string_view, bool Directives::*>>({
    {"no-store", &Directives::no_store},
    {"no-cache", &Directives::no_cache},
    {"private", &Directives::is_private},
    {"public", &Directives::is_public},
    {"must-revalidate", &Directives::must_revalidate},
    {"proxy-revalidate", &Directives::proxy_revalidate},
    {"must-understand", &Directives::must_understand},
    {"only-if-cached", &Directives::only_if_cached},
});

std::string_view unquoted(std::string_view text) {
  return text.size() >= 2 && text.starts_with('"') && text.ends_with('"') ? text.substr(1, text.size() - 2)
                                                                          : text;
}

/// Whether it has the keys of a Structured Fields dictionary, and integers where seconds belong.
bool is_dictionary(std::string_view value) {
  if (value.empty()) return false;
  while (!value.empty()) {
    std::string_view item = http::take_item(value);
    std::string_view member = take_until(item, ';');
    const std::string_view key = take_until(member, '=');
    const auto fits_key = [](char c) {
      return (is_alnum(c) && c == to_lower(c)) || contains("_-.*", {&c, 1});
    };
    if (key.empty() || !std::ranges::all_of(key, fits_key)) return false;
    if (std::ranges::any_of(spans, [&](const auto& span) { return span.first == key; }) &&
        !parse_seconds(member))
      return false;
  }
  return true;
}

}  // namespace

std::optional<Duration> parse_seconds(std::string_view text) {
  const std::optional<std::uint64_t> seconds = http::parse_digits(text);
  if (!seconds) return std::nullopt;
  return std::chrono::seconds(std::min<std::uint64_t>(*seconds, longest_span.count()));
}

Directives Directives::parse(std::string_view value) {
  Directives directives;
  while (!value.empty()) {
    const std::string_view item = http::take_item(value);
    const std::size_t name_end = http::token_length(item);
    const std::string_view name = item.substr(0, name_end);
    std::string_view rest = item.substr(name_end);
    for (const auto& [known, flag] : flags) directives.*flag |= iequals(name, known);
    for (const auto& [known, span] : spans) {
      if (!iequals(name, known)) continue;
      Duration seconds = rest.empty() && span == &Directives::max_stale ? Duration(longest_span) : Duration();
      if (rest.starts_with('='))
        seconds = parse_seconds(unquoted(rest.substr(1, rest.find(';') - 1))).value_or(0s);
      directives.*span = std::min(seconds, (directives.*span).value_or(seconds));
    }
    // "max-age=60; private" is malformed, and its meaning is plain.
    for (take_until(rest, ';'); !rest.empty();) {
      const std::string_view word = trim(take_until(rest, ';'));
      directives.no_store |=
          iequals(word, "no-store") || iequals(word, "private") || iequals(word, "no-cache");
    }
  }
  return directives;
}

Directives Directives::of_response(const http::Headers& headers) {
  const std::string_view targeted = headers.joined("CDN-Cache-Control").value_or("");
  if (is_dictionary(targeted)) {
    Directives directives = parse(targeted);
    directives.is_targeted = true;
    return directives;
  }
  const std::optional<std::string_view> value = headers.joined("Cache-Control");
  return parse(value.value_or(http::lists_token(headers, "Pragma", "no-cache") ? "no-cache" : ""));
}

}  // namespace tidegate::cache
