#include "tidegate/routing/reverse_mapping.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/http/target.hpp"

namespace tidegate::routing {

namespace {

constexpr std::string_view forwarded_prefix = "X-Forwarded-Prefix";

bool same_authority(std::string_view one, std::string_view other) {
  const auto plain = [](std::string_view authority) {
    return authority.ends_with(":80") || authority.ends_with(":443")
               ? authority.substr(0, authority.rfind(':'))
               : authority;
  };
  return iequals(plain(one), plain(other));
}

/// RFC 6265, 5.1.3.
bool is_in_domain(std::string_view host, std::string_view domain) {
  return host == domain || (host.ends_with(domain) && host[host.size() - domain.size() - 1] == '.');
}

}  // namespace

void ReverseMapping::add_forwarded_prefix(std::string_view prefix, http::Headers& headers) {
  // Only a trusted proxy's is still there.
  const std::string_view outer = http::without_final_slash(headers.find(forwarded_prefix).value_or(""));
  const std::string_view own = http::without_final_slash(prefix);
  if (!own.empty()) headers.set_borrowed(forwarded_prefix, headers.text.join({outer, own}));
}

ReverseMapping::ReverseMapping(const Match& match, const Rewrite& rewrite,
                               std::span<const std::string_view> endpoints, http::Exchange& exchange)
    : exchange_(exchange),
      endpoints_(endpoints),
      upstream_prefix_(http::without_final_slash(rewrite.change.prefix)) {
  if (!rewrite.change.prefix.empty())
    public_prefix_ = http::without_final_slash(match.best_fit(exchange.info.path).text);
}

void ReverseMapping::apply() const {
  http::Headers& headers = exchange_.response.headers;
  std::vector<http::Header> mapped(headers.begin(), headers.end());
  for (http::Header& header : mapped) {
    if (!maps(header.name)) continue;
    header.value = headers.text.keep(iequals(header.name, "Refresh")      ? map_refresh(header.value)
                                     : iequals(header.name, "Set-Cookie") ? map_cookie(header.value)
                                                                          : map_url(header.value));
  }
  headers.remove_any(~0U);
  for (const http::Header& header : mapped) headers.add_borrowed(header.field, header.name, header.value);
}

std::string ReverseMapping::map_path(std::string_view path) const {
  // An application that reads X-Forwarded-Prefix has put the prefix there itself.
  const std::string_view announced = exchange_.request.headers.find(forwarded_prefix).value_or("");
  const bool is_public = announced.size() > upstream_prefix_.size() && under_prefix(path, announced);
  std::optional<std::string_view> rest = under_prefix(path, upstream_prefix_);
  if (is_public || !rest || public_prefix_ == upstream_prefix_) return std::string(path);
  if (!public_prefix_.empty()) return std::string(public_prefix_).append(*rest);
  // A browser takes "//name" and "/\name" for another host.
  rest->remove_prefix(std::min(rest->find_first_not_of("/\\\t"), rest->size()));
  return "/" + std::string(*rest);
}

std::string ReverseMapping::map_url(std::string_view url) const {
  std::string_view rest = url;
  const bool says_https = istarts_with(url, "https://");
  std::string origin;
  if (says_https || istarts_with(url, "http://") || url.starts_with("//")) {
    rest.remove_prefix(url.find("//") + 2);
    const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
    rest.remove_prefix(authority.size());
    const auto is_it = [&](std::string_view name) { return same_authority(authority, name); };
    const bool is_clients = is_it(exchange_.info.host);
    if (exchange_.info.host.empty() ||
        (!is_it(exchange_.request.host) && std::ranges::none_of(endpoints_, is_it)))
      return std::string(url);
    // An upstream that sends its own clients to HTTPS must not be sent in a circle.
    const bool secure = (is_clients && says_https) || exchange_.request.is_forwarded_as_https();
    origin = fmt::format("{}://{}", secure ? "https" : "http", exchange_.info.host);
  } else if (!url.starts_with('/')) {
    return std::string(url);
  }
  const std::string_view path = rest.substr(0, rest.find_first_of("?#"));
  return origin.append(map_path(path.empty() ? "/" : path)).append(rest.substr(path.size()));
}

std::string ReverseMapping::map_refresh(std::string_view value) const {
  // As in "5; url='/next'", where all but the number and the URL may be left out.
  std::size_t start = value.find_first_not_of("0123456789.;, \t");
  if (start == std::string_view::npos) return std::string(value);
  if (istarts_with(value.substr(start), "url") && trim(value.substr(start + 3)).starts_with('='))
    start = std::min(value.find_first_not_of(" \t", value.find('=', start) + 1), value.size());
  std::size_t end = value.size();
  if (start < end && (value[start] == '\'' || value[start] == '"')) {
    end = std::min(value.find(value[start], start + 1), end);
    ++start;
  }
  return fmt::format("{}{}{}", value.substr(0, start), map_url(value.substr(start, end - start)),
                     value.substr(end));
}

bool ReverseMapping::is_upstreams_domain(std::string_view domain) const {
  Arena& arena = exchange_.request.headers.text;
  const std::string name = lowercase(domain.substr(domain.starts_with('.') ? 1 : 0));
  const auto is_within = [&](std::string_view authority) {
    return is_in_domain(http::host_name(authority, arena), name);
  };
  return !is_within(exchange_.info.host) &&
         (is_within(exchange_.request.host) || std::ranges::any_of(endpoints_, is_within));
}

std::string ReverseMapping::map_cookie(std::string_view value) const {
  // A browser drops such a cookie unless its path is the root.
  if (istarts_with(value, "__Host-")) return std::string(value);
  std::string cookie(take_until(value, ';'));
  while (!value.empty()) {
    const std::string_view attribute = take_until(value, ';');
    std::string_view setting = attribute;
    const std::string_view name = take_until(setting, '=');
    setting = trim(setting);
    if (iequals(trim(name), "Path") && setting.starts_with('/')) {
      // "/app/" would keep the cookie from "/app".
      const std::string path = map_path(setting == "/" ? "" : setting);
      cookie += fmt::format(";{}={}", name, path.empty() ? "/" : path);
    } else if (iequals(trim(name), "Domain") && is_upstreams_domain(setting)) {
      cookie +=
          fmt::format(";{}={}", name, http::host_name(exchange_.info.host, exchange_.request.headers.text));
    } else {
      cookie.append(";").append(attribute);
    }
  }
  return cookie;
}

}  // namespace tidegate::routing
