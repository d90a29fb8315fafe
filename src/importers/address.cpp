#include "address.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/base/text.hpp"
#include "tidegate/routing/rewrite.hpp"
#include "variables.hpp"

namespace tidegate::importers {

std::string authority_of(const std::string& host, const std::string& port) {
  const bool needs_brackets = find_in_text(host, ":") != std::string::npos && !host.starts_with('[');
  return (needs_brackets ? "[" + host + "]" : host) + ":" + port;
}

Address Address::parse(std::string_view url, Origin at) {
  constexpr auto npos = std::string_view::npos;
  url = trim(url);
  const std::size_t scheme_end = find_in_text(url, "://");
  Address address;
  if (scheme_end != npos) address.scheme = lowercase(as_plain_text(url.substr(0, scheme_end)));
  std::string_view rest = scheme_end == npos ? url : url.substr(scheme_end + 3);
  rest = rest.substr(0, std::min(find_in_text(rest, "?"), find_in_text(rest, "#")));
  const std::size_t path_start = std::min(find_in_text(rest, "/"), rest.size());
  address.authority = rest.substr(0, path_start);
  address.path = rest.substr(path_start);
  // No source sends a user and password from there.
  while (find_in_text(address.authority, "@") != npos)
    address.authority.erase(0, find_in_text(address.authority, "@") + 1);
  if (scheme_end != npos && !address.authority.empty()) return address;

  if (!address.authority.starts_with(variable_start))
    throw Unsupported(at, "the address is no URL such as http://host:8080");
  const std::string usual = as_plain_text(url);
  if (!contains(usual, "://")) return address;
  // An endpoint takes no other scheme and no path, so a variable that brings one cannot stay.
  Address fallback = parse(usual, at);
  return (fallback.scheme == "http" || fallback.scheme == "https") && fallback.path == address.path &&
                 !contains(usual, "@")
             ? address
             : fallback;
}

bool Address::is_http() const {
  return scheme.empty() || scheme == "http" || scheme == "ws" || scheme == "grpc" || is_secure();
}

std::string Address::endpoint() const {
  return (scheme.empty() ? "" : is_secure() ? "https://" : "http://") + authority;
}

std::string Address::host_header() const {
  if (has_variables(authority)) return std::string(routing::Rewrite::endpoint_host);
  return authority.ends_with(is_secure() ? ":443" : ":80") ? host() : authority;
}

std::string Address::host() const {
  return authority.substr(0,
                          find_in_text(authority, ":", authority.starts_with('[') ? authority.find(']') : 0));
}

std::string Address::name() const {
  std::string name = lowercase(spell_variables(has_variables(authority) ? authority : host_header(),
                                               [](const Variable& variable) { return variable.name; }));
  std::ranges::replace_if(
      name, [](char c) { return !is_alnum(c) && c != '.'; }, '-');
  return name;
}

Definition upstream_at(const Address& address, Origin at) {
  Notes notes;
  if (address.scheme.empty())
    notes.note(at, "the variable must hold a URL with no path, such as http://10.0.0.5:8080");
  return {address.name(), at, Yaml::map({{"endpoints", std::vector{address.endpoint()}}}), notes};
}

}  // namespace tidegate::importers
