#include "tidegate/upstream/sticky.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/format.h>
#include <openssl/hmac.h>

#include "tidegate/base/hash.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/net/openssl.hpp"

namespace tidegate::upstream {

namespace {

// The value is parts with dots between them. Each is a tag for an upstream, and then a token.
constexpr std::size_t tag_size = 8;
constexpr std::size_t part_size = tag_size + 16;
constexpr std::size_t max_parts = 16;

std::string tag_of(std::string_view upstream) {
  return fmt::format("{:08x}", hash64(upstream) >> 32);
}

bool is_part(std::string_view part) {
  return part.size() == part_size && std::ranges::all_of(part, [](char c) { return hex_value(c) >= 0; });
}

std::string checked_cookie_name(std::string_view name) {
  if (!http::is_token(name)) throw config::Invalid(fmt::format("\"{}\" is no cookie name", name));
  for (const std::string_view word : {"true", "yes", "on"}) {
    if (iequals(name, word)) throw config::Invalid("takes a cookie's name, or {} for the defaults");
  }
  return std::string(name);
}

std::string checked_cookie_path(std::string_view path) {
  if (!path.starts_with('/') || contains(path, ";") || std::ranges::any_of(path, is_control))
    throw config::Invalid("must start with a slash, and hold no semicolon");
  return std::string(path);
}

}  // namespace

void StickyOptions::describe(config::Fields& fields) {
  using namespace config;
  fields.add("cookie", cookie, Checked(checked_cookie_name),
             "The cookie's name. By default, each upstream has its own.");
  fields.add("ttl", ttl, Optional{Span{1s}}, "How long a browser keeps it. By default, for its session.");
  fields.add("path", path, Checked(checked_cookie_path), "The cookie's Path.");
  fields.add("secret", secret, Secret{},
             "Keeps a client from testing guesses at an address against the cookie.");
  if (fields.checking() && istarts_with(cookie, "__Host-") && path != "/")
    fields.error("path", "must be /, or browsers drop a __Host- cookie");
}

std::string StickyOptions::cookie_of(std::string_view upstream) const {
  return cookie.empty() ? "tidegate-" + tag_of(upstream) : cookie;
}

std::uint64_t StickyOptions::token_of(std::string_view upstream, std::string_view endpoint) const {
  const std::string text = fmt::format("{}\n{}", upstream, endpoint);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), net::unsigned_bytes(text), text.size(),
       digest.data(), nullptr);
  std::uint64_t token = 0;
  for (std::size_t i = 0; i < sizeof token; ++i) token = token << 8 | digest[i];
  return token;
}

std::optional<std::uint64_t> StickyOptions::read(const http::Request& request,
                                                 std::string_view upstream) const {
  const std::string tag = tag_of(upstream);
  for (std::string_view rest = http::cookie_value(request.headers, cookie_of(upstream)).value_or("");
       !rest.empty();) {
    const std::string_view part = take_until(rest, '.');
    if (!part.starts_with(tag) || !is_part(part)) continue;
    std::uint64_t token = 0;
    std::from_chars(part.data() + tag_size, part.data() + part.size(), token, 16);
    return token;
  }
  return std::nullopt;
}

void StickyOptions::pin(http::Exchange& exchange, std::string_view upstream, std::uint64_t token) const {
  const http::Headers& sent = exchange.request.headers;
  const std::string tag = tag_of(upstream);
  const std::string name = cookie_of(upstream);
  std::string line = fmt::format("{}={}{:016x}", name, tag, token);
  std::size_t parts = 1;
  for (std::string_view rest = http::cookie_value(sent, name).value_or("");
       !rest.empty() && parts < max_parts;) {
    const std::string_view part = take_until(rest, '.');
    if (part.starts_with(tag) || !is_part(part)) continue;
    line.append(".").append(part);
    ++parts;
  }
  line += fmt::format("; Path={}; HttpOnly; SameSite=Lax", path);
  if (ttl) line += fmt::format("; Max-Age={}", seconds_rounded_up(to_micros(*ttl)));
  if (exchange.info.tls || exchange.request.is_forwarded_as_https()) line += "; Secure";
  exchange.response.headers.add("Set-Cookie", line);
}

}  // namespace tidegate::upstream
