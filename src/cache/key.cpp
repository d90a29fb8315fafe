#include "tidegate/cache/key.hpp"

#include <algorithm>

#include <fnmatch.h>

#include "tidegate/base/text.hpp"
#include "tidegate/http/header_values.hpp"
#include "tidegate/http/target.hpp"

namespace tidegate::cache {

using http::Field;

namespace {

bool is_ignored(std::string_view parameter, std::span<const std::string> patterns,
                std::string_view credential) {
  // Some backends split at a semicolon, and would find a parameter that the key lacks.
  if (contains(parameter, ";")) return false;
  const std::string name(take_until(parameter, '='));
  return (!credential.empty() && name == credential) ||
         std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return name == pattern ||
                  (contains(pattern, "*") && ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0);
         });
}

void append_url(std::string& out, std::string_view path, std::string_view query,
                std::span<const std::string> ignored, std::string_view credential = {}) {
  out += path;
  if (query.empty()) return;
  if (ignored.empty() && credential.empty()) {
    out.append("?").append(query);
    return;
  }
  for (char separator = '?'; !query.empty();) {
    const std::string_view parameter = take_until(query, '&');
    if (!is_ignored(parameter, ignored, credential))
      out.append(1, std::exchange(separator, '&')).append(parameter);
  }
}

void append_host(std::string& out, std::string_view authority) {
  if (authority.ends_with(":80") || authority.ends_with(":443"))
    authority = authority.substr(0, authority.rfind(':'));
  const std::size_t start = out.size();
  out.append(authority).push_back('\n');
  std::transform(out.data() + start, out.data() + out.size(), out.data() + start, to_lower);
}

/// Backends take these for the request's URL or method, and seldom name them in Vary.
bool restates_request(const http::Header& header) {
  constexpr auto overrides =
      std::to_array<std::string_view>({"X-Host", "X-Original-URL", "X-Rewrite-URL", "X-HTTP-Method",
                                       "X-HTTP-Method-Override", "X-Method-Override"});
  if (header.field == Field::forwarded_other) return !iequals(header.name, "X-Real-IP");
  return header.field == Field::other && to_lower(header.name.front()) == 'x' &&
         std::ranges::any_of(overrides,
                             [&](std::string_view name) { return http::is_lookalike(header.name, name); });
}

/// Without the addresses, which would give each client a key of its own.
void append_forwarded(std::string& out, std::string_view value) {
  while (!value.empty()) {
    for (std::string_view element = http::take_item(value); !element.empty();) {
      const std::string_view pair = trim(take_until(element, ';'));
      if (!istarts_with(pair, "for=") && !istarts_with(pair, "by=")) append_part(out, pair);
    }
  }
}

void append_headers(std::string& out, const http::Exchange& exchange) {
  for (const http::Header& header : exchange.request.headers) {
    if (header.field == Field::x_forwarded_proto || header.field == Field::x_forwarded_host) {
      out += static_cast<char>(header.field);
      append_part(out, header.value == exchange.info.host ? "\n" : header.value);
    } else if (restates_request(header)) {
      out += static_cast<char>(Field::other);
      append_part(out, lowercase(header.name));
      std::string value;
      iequals(header.name, "Forwarded") ? append_forwarded(value, header.value)
                                        : append_part(value, header.value);
      append_part(out, value);
    }
  }
}

void append_attributes(std::string& out, const http::Exchange& exchange, const http::Key& key) {
  using Kind = http::Attribute::Kind;
  const http::Headers& headers = exchange.request.headers;
  for (const http::Attribute& attribute : key.parts) {
    const std::optional<std::string_view> value = attribute.read(exchange);
    out += value ? '=' : '-';
    append_part(out, attribute.text());
    append_part(out, value.value_or(""));
    // The first value is not always the one that a backend reads.
    std::string all;
    if (attribute.kind == Kind::header) append_header(all, headers, attribute.name);
    for (std::string_view rest = attribute.kind == Kind::cookie ? headers.joined("Cookie").value_or("") : "";
         !rest.empty();) {
      const std::string_view cookie = trim(take_until(rest, ';'));
      if (trim(cookie.substr(0, cookie.find('='))) == attribute.name) append_part(all, cookie);
    }
    append_part(out, all);
  }
}

}  // namespace

std::string host_prefix(std::string_view authority) {
  std::string prefix;
  append_host(prefix, authority);
  return prefix;
}

std::string url_of(std::string_view path, std::string_view query,
                   std::span<const std::string> ignored_parameters, std::string_view credential_parameter) {
  std::string url;
  append_url(url, path, query, ignored_parameters, credential_parameter);
  return url;
}

Key Key::of(const http::Exchange& exchange, const RouteOptions& options, std::uint64_t origin,
            const Caller& caller) {
  const http::RequestInfo& info = exchange.info;
  const http::Request& request = exchange.request;
  thread_local std::string text;
  text.clear();
  append_url(text, info.path, http::Request{.target = info.target}.query(), options.ignored_parameters,
             caller.credential_parameter);
  const std::string_view url = exchange.keep(text);

  // The upstream may get another spelling, or what a rewrite or a script has made.
  text.clear();
  append_url(text, request.path(), request.query(), options.ignored_parameters, caller.credential_parameter);
  if (request.target.ends_with('?')) text += '?';
  const bool omits_parameter = !options.ignored_parameters.empty() && text.size() < request.target.size();
  const std::string_view sent = text == url ? "" : exchange.keep(text);

  text.clear();
  append_host(text, info.host);
  const bool is_plain_host = text.size() == info.host.size() + 1 && text.starts_with(info.host);
  text.append(reinterpret_cast<const char*>(&origin), sizeof origin).push_back(info.tls ? 's' : 'p');
  append_part(text, is_plain_host ? "" : info.host);
  append_part(text, request.host == info.host ? "\n" : request.host);
  append_part(text, sent);
  append_headers(text, exchange);
  append_attributes(text, exchange, options.key);
  // So that no partition starts with another.
  text += '.';
  return {url, exchange.keep(text), caller, omits_parameter};
}

}  // namespace tidegate::cache
