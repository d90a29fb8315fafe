#include "tidegate/http/target.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <fmt/format.h>

#include "tidegate/config/reader.hpp"
#include "tidegate/net/address.hpp"

namespace tidegate::http {

namespace {

constexpr bool is_unreserved(char c) {
  return is_alnum(c) || c == '-' || c == '.' || c == '_' || c == '~';
}

/// For a path that starts with a slash.
bool needs_normalizing(std::string_view path) {
  static constexpr std::array<bool, 256> is_plain = [] {
    std::array<bool, 256> table{};
    for (char c = 0; c < 0x7f; ++c) table[c] = !contains("%\\#./", {&c, 1});
    return table;
  }();
  for (std::size_t i = 1; i < path.size(); ++i) {
    const char c = path[i];
    if (!is_plain[static_cast<unsigned char>(c)] && ((c != '.' && c != '/') || path[i - 1] == '/'))
      return true;
  }
  return false;
}

/// One spelling for each way to write the segment. Nothing if it is malformed.
std::optional<std::string> canonical_segment(std::string_view segment) {
  std::string out;
  while (!segment.empty()) {
    const bool escaped = segment.front() == '%';
    const int byte = escaped ? escaped_byte(segment) : static_cast<unsigned char>(segment.front());
    if (byte <= 0 || (!escaped && byte == '#')) return std::nullopt;
    if (byte >= 0x80 || (escaped && !is_unreserved(static_cast<char>(byte)))) {
      out += fmt::format("%{:02X}", byte);
    } else {
      out += static_cast<char>(byte);
    }
    segment.remove_prefix(escaped ? 3 : 1);
  }
  return out;
}

/// Whether a backend that decodes slashes, takes a backslash for one, or cuts at ";" would find a "..".
bool hides_parent(std::string_view segment, Arena& arena) {
  if (!contains(segment, "..")) return false;
  std::string decoded(percent_decode(segment, arena));
  std::ranges::replace(decoded, '\\', '/');
  for (std::string_view rest = decoded; !rest.empty();) {
    std::string_view part = take_until(rest, '/');
    if (take_until(part, ';') == "..") return true;
  }
  return false;
}

}  // namespace

int escaped_byte(std::string_view text) {
  if (text.size() < 3 || text[0] != '%' || hex_value(text[1]) < 0 || hex_value(text[2]) < 0) return -1;
  return hex_value(text[1]) * 16 + hex_value(text[2]);
}

std::optional<Path> normalize_path(std::string_view path, Arena& arena) {
  if (!path.starts_with('/')) return std::nullopt;
  if (!needs_normalizing(path)) return Path{path, path};
  std::vector<std::pair<std::string_view, std::string>> segments;
  for (std::size_t start = 1; start <= path.size();) {
    const std::string_view raw = path.substr(start, path.find('/', start) - start);
    start += raw.size() + 1;
    auto canonical = canonical_segment(raw);
    if (!canonical) return std::nullopt;
    if (*canonical == "." || *canonical == "..") {
      if (*canonical == ".." && !segments.empty()) segments.pop_back();
      if (start > path.size()) segments.emplace_back();
    } else if (hides_parent(*canonical, arena)) {
      return std::nullopt;
    } else {
      segments.emplace_back(raw, std::move(*canonical));
    }
  }
  std::string forwarded;
  std::string matched;
  for (const auto& segment : segments) {
    forwarded.append("/").append(segment.first);
    matched.append(matched.ends_with('/') ? "" : "/").append(segment.second);
  }
  return Path{arena.keep(forwarded), arena.keep(matched)};
}

std::string_view host_name(std::string_view authority, Arena& arena) {
  std::string_view host =
      authority.substr(0, authority.starts_with('[') ? authority.find(']') + 1 : authority.find(':'));
  if (host.ends_with('.')) host.remove_suffix(1);
  return std::ranges::all_of(host, [](char c) { return c == to_lower(c); }) ? host
                                                                            : arena.keep(lowercase(host));
}

bool is_authority(std::string_view text) {
  std::size_t end = 0;
  if (text.starts_with('[')) {
    end = text.find(']') + 1;
    if (end == 0 || !net::Ip::from(text.substr(1, end - 2))) return false;
  } else {
    while (end < text.size() && is_unreserved(text[end])) ++end;
  }
  return end == text.size() || (text[end] == ':' && std::ranges::all_of(text.substr(end + 1), is_digit));
}

std::string_view percent_decode(std::string_view text, Arena& arena, bool plus_is_space) {
  if (text.find_first_of("%+") == std::string_view::npos) return text;
  char* const decoded = arena.allocate(text.size());
  std::size_t size = 0;
  while (!text.empty()) {
    const int byte = escaped_byte(text);
    const char plain = plus_is_space && text.front() == '+' ? ' ' : text.front();
    decoded[size++] = byte >= 0 ? static_cast<char>(byte) : plain;
    text.remove_prefix(byte >= 0 ? 3 : 1);
  }
  return {decoded, size};
}

std::string percent_encode(std::string_view text) {
  std::string out;
  for (const char c : text)
    out += is_unreserved(c) ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  return out;
}

std::string escape_path(std::string_view path) {
  std::string out;
  for (const char c : path) {
    const bool plain = c > ' ' && c < 0x7f;
    out += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return out;
}

std::optional<std::string_view> query_value(std::string_view query, std::string_view name, Arena& arena) {
  while (!query.empty()) {
    std::string_view pair = take_until(query, '&');
    if (percent_decode(take_until(pair, '='), arena, true) == name) return percent_decode(pair, arena, true);
  }
  return std::nullopt;
}

namespace {

/// `edit` gives what takes the place of each pair of the name, or empty text to drop it.
std::string_view edit_query(std::string_view target, std::string_view name, Arena& arena, const auto& edit) {
  std::string_view query = target;
  const std::string_view path = take_until(query, '?');
  if (!query_value(query, name, arena)) return target;
  std::string out(path);
  while (!query.empty()) {
    const std::string_view pair = take_until(query, '&');
    const std::string_view key = pair.substr(0, pair.find('='));
    const bool named = percent_decode(key, arena, true) == name;
    const std::string_view edited = named ? edit(key, pair) : pair;
    if (named && edited.empty()) continue;
    out += out.size() == path.size() ? '?' : '&';
    out += edited;
  }
  return arena.keep(out);
}

}  // namespace

std::string_view replace_query_value(std::string_view target, std::string_view name,
                                     std::optional<std::string_view> value, Arena& arena) {
  return edit_query(target, name, arena, [&](std::string_view key, std::string_view /*pair*/) {
    return value ? arena.join({key, "=", *value}) : std::string_view();
  });
}

std::string_view keep_first_query_value(std::string_view target, std::string_view name, Arena& arena) {
  int seen = 0;
  return edit_query(target, name, arena, [&](std::string_view /*key*/, std::string_view pair) {
    return seen++ == 0 ? pair : std::string_view();
  });
}

std::optional<std::string_view> cookie_value(const Headers& headers, std::string_view name) {
  for (const Header& header : headers) {
    if (header.field != Field::cookie) continue;
    for (std::string_view rest = header.value; !rest.empty();) {
      std::string_view pair = take_until(rest, ';');
      if (trim(take_until(pair, '=')) == name) return trim(pair);
    }
  }
  return std::nullopt;
}

void remove_cookie(Headers& headers, std::string_view name, std::optional<std::string_view> kept) {
  std::string others;
  bool removes_any = false;
  for (const Header& header : headers) {
    for (std::string_view rest = header.field == Field::cookie ? header.value : ""; !rest.empty();) {
      const std::string_view pair = trim(take_until(rest, ';'));
      std::string_view value = pair;
      const bool is_removed = trim(take_until(value, '=')) == name && trim(value) != kept;
      removes_any |= is_removed;
      if (!is_removed && !pair.empty()) others.append(others.empty() ? "" : "; ").append(pair);
    }
  }
  if (removes_any) others.empty() ? headers.remove("Cookie") : headers.set("Cookie", others);
}

// Boost.URL refuses queries such as ?a[]=1, which real clients send and `explain` must take.
Url Url::parse(std::string_view text) {
  Url url;
  url.tls = istarts_with(text, "https://");
  if (!url.tls && !istarts_with(text, "http://"))
    throw config::Invalid("a URL starts with http:// or https://");
  text.remove_prefix(text.find('/') + 2);
  text = text.substr(0, text.find('#'));
  url.authority = text.substr(0, text.find_first_of("/?"));
  if (contains(url.authority, "@")) throw config::Invalid("a user or password in the URL is not supported");
  const auto address = net::HostPort::parse(url.authority, url.tls ? 443 : 80);
  if (address.host.empty()) throw config::Invalid("the URL has no host");
  url.host = address.host;
  url.port = address.port;
  url.target = escape_path(text.substr(url.authority.size()));
  if (!url.target.starts_with('/')) url.target.insert(0, "/");
  return url;
}

Url Url::resolve(std::string_view reference) const {
  const std::string scheme = tls ? "https:" : "http:";
  if (reference.starts_with("//")) return Url::parse(scheme + std::string(reference));
  if (contains(reference.substr(0, reference.find_first_of("/?")), ":")) return Url::parse(reference);
  std::string path = target.substr(0, target.find('?'));
  if (!reference.starts_with('?')) path.resize(reference.starts_with('/') ? 0 : path.rfind('/') + 1);
  Url url = Url::parse(fmt::format("{}//{}{}{}", scheme, authority, path, reference));
  Arena arena;
  const std::size_t path_size = std::min(url.target.find('?'), url.target.size());
  if (const auto normal = normalize_path(std::string_view(url.target).substr(0, path_size), arena))
    url.target = std::string(normal->forwarded) + url.target.substr(path_size);
  return url;
}

}  // namespace tidegate::http
