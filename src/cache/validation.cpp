#include "tidegate/cache/validation.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/base/text.hpp"
#include "tidegate/base/time.hpp"
#include "tidegate/http/header_values.hpp"

namespace tidegate::cache {

namespace {

/// If-Range takes strong validators only.
bool meets_if_range(const http::Headers& request, const http::Headers& response) {
  const std::optional<std::string_view> validator = request.joined("If-Range");
  if (!validator) return true;
  if (validator->starts_with('"')) return validator == response.find("ETag");
  return validator == response.find("Last-Modified") &&
         parse_http_date(*validator).value_or(INT64_MAX) < parse_http_date(response.get(http::Field::date));
}

}  // namespace

void remove_conditions(http::Headers& request) {
  for (const std::string_view name : {"If-None-Match", "If-Modified-Since", "If-Range", "Range"})
    http::remove_with_lookalikes(request, name);
}

bool add_validators(const http::Headers& stored, http::Headers& request) {
  const std::optional<std::string_view> tag = stored.find("ETag");
  const std::optional<std::string_view> modified = stored.find("Last-Modified");
  if (tag) request.add("If-None-Match", *tag);
  if (modified) request.add("If-Modified-Since", *modified);
  return tag || modified;
}

bool update_from(const http::Headers& not_modified, http::Headers& stored) {
  const std::optional<std::string_view> tag = not_modified.find("ETag");
  const std::optional<std::string_view> stored_tag = stored.find("ETag");
  if (tag && stored_tag && http::opaque_tag(*tag) != http::opaque_tag(*stored_tag)) return false;
  const auto describes_bytes = [](const http::Header& header) {
    return header.field == http::Field::content_length || iequals(header.name, "Content-Encoding") ||
           iequals(header.name, "Content-Range");
  };
  for (const http::Header& header : not_modified) {
    if (!describes_bytes(header)) stored.remove(header.name);
  }
  for (const http::Header& header : not_modified) {
    if (!describes_bytes(header)) stored.add(header.name, header.value);
  }
  return true;
}

bool is_not_modified(const http::Headers& request, const http::Response& response) {
  if (response.status / 100 != 2) return false;
  if (const std::optional<std::string_view> tags = request.joined("If-None-Match")) {
    const std::optional<std::string_view> own = response.headers.find("ETag");
    for (std::string_view rest = *tags; !rest.empty();) {
      const std::string_view tag = http::take_item(rest);
      if (tag == "*" || (own && http::opaque_tag(tag) == http::opaque_tag(*own))) return true;
    }
    return false;
  }
  const std::optional<Micros> since = parse_http_date(request.joined("If-Modified-Since").value_or(""));
  const std::optional<Micros> modified = parse_http_date(
      response.headers.find("Last-Modified").value_or(response.headers.get(http::Field::date)));
  return since && modified && *modified <= *since;
}

void make_not_modified(http::Response& response) {
  response.status = 304;
  response.phrase = {};
  response.body.reset();
  response.length.reset();
  for (const std::string_view name :
       {"Content-Length", "Content-Type", "Content-Encoding", "Content-Language"})
    response.headers.remove(name);
}

std::optional<ByteRange> range_of(const http::Headers& request, const http::Response& response) {
  std::string_view rest = request.joined("Range").value_or("");
  if (response.status != 200 || response.length.value_or(0) == 0 ||
      !iequals(take_until(rest, '='), "bytes") || !contains(rest, "-") ||
      !meets_if_range(request, response.headers))
    return std::nullopt;
  const std::uint64_t length = response.length.value_or(0);
  const std::string_view from = trim(take_until(rest, '-'));
  const std::optional<std::uint64_t> first = http::parse_digits(from);
  const std::optional<std::uint64_t> last = rest.empty() && first ? UINT64_MAX : http::parse_digits(rest);
  if (!last) return std::nullopt;
  if (from.empty()) return ByteRange{length - std::min(*last, length), std::min(*last, length)};
  if (!first || *last < *first) return std::nullopt;
  return *first < length ? ByteRange{*first, std::min(*last, length - 1) - *first + 1} : ByteRange{};
}

void make_partial(http::Response& response, ByteRange range) {
  const std::string part =
      range.size == 0 ? "*" : fmt::format("{}-{}", range.first, range.first + range.size - 1);
  response.status = range.size == 0 ? 416 : 206;
  response.phrase = {};
  response.headers.remove("Content-Length");
  response.headers.set("Content-Range", fmt::format("bytes {}/{}", part, response.length.value_or(0)));
  response.length = range.size;
  if (range.size > 0) return;
  // A cache further on must not take the refusal for the reply.
  for (const std::string_view name : {"Cache-Control", "CDN-Cache-Control", "Expires", "Content-Encoding"})
    response.headers.remove(name);
}

}  // namespace tidegate::cache
