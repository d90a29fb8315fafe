#include "tidegate/routing/rewrite.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "tidegate/http/target.hpp"

namespace tidegate::routing {

namespace {

/// Replaces each {name} by what `value_of` gives for it.
std::string expand(std::string_view text, const auto& value_of) {
  std::string out;
  while (contains(text, "{")) {
    out += take_until(text, '{');
    out += value_of(take_until(text, '}'));
  }
  return out.append(text);
}

/// What follows the prefix in a path that is as the client spelled it.
std::string_view after_prefix(std::string_view path, std::string_view prefix) {
  for (auto segments = prefix == "/" ? 0 : std::ranges::count(prefix, '/'); segments > 0; --segments) {
    path.remove_prefix(std::min(path.find('/', path.find_first_not_of('/')), path.size()));
  }
  return path;
}

std::string checked_authority(std::string_view text) {
  if (text.empty() || !http::is_authority(text))
    throw config::Invalid(fmt::format("\"{}\" is not a host name", text));
  return std::string(text);
}

}  // namespace

void PathChange::describe(config::Fields& fields) {
  fields.add("prefix", prefix, config::Checked(checked_path), "Replaces the prefix that the route matched.");
  fields.add("path", path, config::Checked(checked_path),
             "Replaces the path. {name} stands for a parameter.");
  if (!fields.checking()) return;
  fields.at_most_one_of({"prefix", "path"});
  note_foreign_parameter(fields, "path", path);
}

std::string PathChange::conflict_with(const Match& match) const {
  if (!prefix.empty() && match.path_kind() != Match::PathKind::prefix)
    return "\"prefix\" needs a route that matches by prefix; use \"path\"";
  if (contains(prefix, "{")) return "\"prefix\" takes no parameters; use \"path\"";
  const std::vector<std::string> known = match.parameter_names();
  std::string conflict;
  expand(path, [&](std::string_view name) {
    if (std::ranges::find(known, name) == known.end())
      conflict = fmt::format("the route's match has no parameter {{{}}}", name);
    return "";
  });
  return conflict;
}

std::optional<std::string_view> PathChange::apply(const Match& match, const http::Exchange& exchange) const {
  const http::Request& request = exchange.request;
  Arena& arena = request.headers.text;
  const std::string_view query = request.target.substr(request.path().size());
  if (!prefix.empty()) {
    const std::string_view stem =
        std::string_view(prefix).substr(0, prefix.size() - (prefix.ends_with('/') ? 1 : 0));
    const std::string_view rest =
        after_prefix(request.path(), match.prefix ? std::string_view(*match.prefix) : "/");
    return arena.join({stem, stem.empty() && rest.empty() ? "/" : rest, query});
  }
  if (path.empty()) return request.target;
  const std::string made = expand(path, [&](std::string_view name) {
    return std::ranges::find(exchange.params, name, &http::Pairs::value_type::first)->second;
  });
  const auto normal = http::normalize_path(made, arena);
  if (!normal || normal->forwarded != made) return std::nullopt;
  return arena.join({made, query});
}

void Rewrite::describe(config::Fields& fields) {
  change.describe(fields);
  fields.add("host", host, config::Checked(checked_authority), "Replaces the Host that the upstream gets.");
}

bool Rewrite::apply(const Match& match, http::Exchange& exchange) const {
  const auto target = change.apply(match, exchange);
  if (!target) return false;
  exchange.request.target = *target;
  if (!host.empty()) exchange.request.set_host(host);
  return true;
}

void Redirect::describe(config::Fields& fields) {
  static constexpr std::array<std::string_view, 2> schemes = {"http", "https"};
  fields.add("status", status, config::Integer{301, 308}, "301, 302, 303, 307 or 308.");
  fields.add("scheme", scheme, config::Optional{config::Choice{schemes}}, "By default, the request's.");
  fields.add("host", host, config::Checked(checked_authority), "By default, the request's.");
  fields.add("port", port, config::Optional{config::Integer{1, 65535}},
             "By default, the request's, unless the scheme or the host is set.");
  change.describe(fields);
  if (!fields.checking()) return;
  if (status >= 304 && status <= 306) fields.error("status", "must be 301, 302, 303, 307 or 308");
  if (!scheme && host.empty() && !port && change.prefix.empty() && change.path.empty())
    fields.error({}, "changes nothing, so clients would loop");
}

void Redirect::reply(const Match& match, http::Exchange& exchange) const {
  const auto target = change.apply(match, exchange);
  std::string_view authority = host.empty() ? exchange.info.host : host;
  if (!target || authority.empty())
    return exchange.refuse(http::Reason::bad_request, "the request cannot be redirected");
  const bool secure =
      scheme ? *scheme == Scheme::https
             : istarts_with(exchange.request.headers.get(http::Field::x_forwarded_proto), "https");
  if (port || (scheme && host.empty())) authority = http::host_name(authority, exchange.request.headers.text);
  const std::string suffix = port && *port != (secure ? 443 : 80) ? fmt::format(":{}", *port) : "";
  exchange.reply(status);
  exchange.response.headers.add(
      "Location",
      exchange.response.headers.text.join({secure ? "https://" : "http://", authority, suffix, *target}));
}

void FixedReply::describe(config::Fields& fields) {
  using namespace config;
  fields.add("status", status, Integer{200, 599}, "The status code.");
  fields.add("headers", headers,
             Map{Checked(http::checked_settable_header), MaybeSecret{{true}, http::checked_header_value}},
             "Headers, by name.");
  fields.add("body", body, MaybeSecret{{true}},
             "The body. It is plain text unless a Content-Type header says otherwise.");
  if (!fields.checking()) return;
  for (const auto& [name, value] : headers) http::hide_if_credential(fields, name, value);
  if (http::is_bodiless(status) && !body.empty())
    fields.error("body", fmt::format("a {} reply has no body", status));
}

void FixedReply::reply(http::Exchange& exchange) const {
  exchange.reply_borrowed(status, body, body.empty() ? "" : "text/plain; charset=utf-8");
  for (const auto& [name, value] : headers) exchange.response.headers.set_borrowed(name, value);
}

}  // namespace tidegate::routing
