#include "tidegate/routing/rewrite.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "tidegate/http/target.hpp"
#include "tidegate/routing/reverse_mapping.hpp"

namespace tidegate::routing {

namespace {

std::string checked_authority(std::string_view text) {
  if (text.empty() || !http::is_authority(text))
    throw config::Invalid(fmt::format("\"{}\" is not a host name", text));
  return std::string(text);
}

std::string checked_new_host(std::string_view text) {
  return text == Rewrite::endpoint_host ? std::string(text) : checked_authority(text);
}

/// Joins them by one slash. The result ends in one if the path does; for the root, if the prefix does.
std::string with_start_replaced(std::string_view path, std::size_t length, std::string_view prefix) {
  if (path == "/" && !prefix.empty()) return std::string(prefix);
  std::string_view rest = path.substr(length);
  if (rest.starts_with('/')) rest.remove_prefix(1);
  return fmt::format("{}{}{}", http::without_final_slash(prefix),
                     rest.empty() && !path.ends_with('/') ? "" : "/", rest);
}

/// A group may bring the first slash.
std::string checked_new_path(std::string_view text) {
  return text.starts_with('{') ? checked_path("/" + std::string(text)).substr(1) : checked_path(text);
}

}  // namespace

std::string_view after_prefix(std::string_view path, std::string_view prefix) {
  for (auto segments = prefix == "/" ? 0 : std::ranges::count(prefix, '/'); segments > 0; --segments) {
    path.remove_prefix(std::min(path.find('/', path.find_first_not_of('/')), path.size()));
  }
  return path;
}

void PathChange::describe(config::Fields& fields) {
  fields.add("prefix", prefix, PathFormat(checked_path), "Replaces the prefix that the route matched.");
  fields.add("path", path, PathFormat(checked_new_path), "Replaces the path. {name} stands for a parameter.");
  if (!fields.checking()) return;
  fields.at_most_one_of({"prefix", "path"});
  note_foreign_parameter(fields, "path", path);
  if (!pattern && path.starts_with('{')) fields.error("path", "must start with \"/\"");
  if (pattern && path.empty()) fields.error("pattern", "needs a \"path\" to make of it, as in /new/{1}");
  if (pattern && path.find_first_of("$\\") != std::string::npos)
    fields.warn("path", "takes $ and \\ as they stand; write a group as {1} or {name}");
}

std::string PathChange::conflict_with(const Match& match) const {
  if (!prefix.empty() && !strip && (match.regex || !match.paths.empty()))
    return "\"prefix\" needs a route that matches by prefix; use \"path\"";
  if (contains(prefix, "{")) return "\"prefix\" takes no parameters; use \"path\"";
  const std::vector<std::string> known = match.parameter_names();
  std::string conflict;
  expand_names(path, [&](std::string_view name) {
    if ((pattern && pattern->group_index(name) > 0) || match.always_has_parameter(name)) return "";
    conflict = std::ranges::find(known, name) != known.end()
                   ? fmt::format("not every path of the route's match has the parameter {{{}}}", name)
               : pattern ? fmt::format("the pattern has no group {{{}}}", name)
                         : fmt::format("the route's match has no parameter {{{}}}", name);
    return "";
  });
  return conflict;
}

std::optional<std::string_view> PathChange::apply(const Match& match, const http::Exchange& exchange) const {
  const http::Request& request = exchange.request;
  Arena& arena = request.headers.text;
  const std::string_view query = request.target.substr(request.path().size());
  if (!prefix.empty() && !strip && match.starts.empty() && replacements.empty()) {
    const std::string_view stem = http::without_final_slash(prefix);
    const std::string_view rest = after_prefix(request.path(), match.best_fit(exchange.info.path).text);
    return arena.join({stem, stem.empty() && rest.empty() ? "/" : rest, query});
  }
  if (empty()) return request.target;

  std::string made = base_path(match, exchange);
  for (const Replacement& replacement : replacements) {
    std::optional<std::string> next = replacement.apply(made);
    if (!next) return std::nullopt;
    made = std::move(*next);
  }
  made = http::with_first_slash(std::move(made));
  if (!replacements.empty())
    made.erase(std::unique(made.begin(), made.end(),
                           [](char one, char other) { return one == '/' && other == '/'; }),
               made.end());
  // The client's own spelling stays, where it can.
  if (made == exchange.info.path && (path.empty() || (pattern && !pattern->matches_path(made))))
    return request.target;
  const auto normal = http::normalize_path(made, arena);
  if (!normal || normal->forwarded != made) return std::nullopt;
  return arena.join({made, query});
}

std::string PathChange::base_path(const Match& match, const http::Exchange& exchange) const {
  const std::string_view old = exchange.info.path;
  if (strip) {
    const auto start = strip->groups_in(old, Pattern::Extent::start);
    return start.empty() ? std::string(old)
                         : http::with_first_slash(with_start_replaced(old, start.front().size(), prefix));
  }
  if (!prefix.empty()) {
    const std::string_view matched = match.best_fit(old).text;
    if (!match.starts.empty())
      return http::with_first_slash(with_start_replaced(old, matched.size(), prefix));
    return http::with_first_slash(
        std::string(http::without_final_slash(prefix)).append(after_prefix(old, matched)));
  }
  const auto groups = pattern ? pattern->groups_in(old) : std::vector<std::string_view>();
  if (path.empty() || (pattern && groups.empty())) return std::string(old);
  return http::with_first_slash(expand_names(path, [&](std::string_view name) {
    if (const std::size_t index = pattern ? pattern->group_index(name) : 0) return groups[index];
    return std::ranges::find(exchange.params, name, &http::Pairs::value_type::first)->second;
  }));
}

void Rewrite::describe(config::Fields& fields) {
  using namespace config;
  fields.add("pattern", change.pattern, Optional{Pattern::Format{}},
             "An RE2 expression for the whole path, whose groups may stand in `path`. Without a match the "
             "path stays.");
  fields.add("strip", change.strip, Optional{Pattern::Format{}},
             "An RE2 expression for the start of the path, which is taken off, or replaced by `prefix`.");
  change.describe(fields);
  fields.add("replace", change.replacements, List{Object<Replacement>{}},
             "Changes that are then made in the path, in turn.");
  fields.add("query", query, Optional{Object<QueryChange>{}}, "Changes query parameters.");
  fields.add("host", host, Checked(checked_new_host),
             "Replaces the Host that the upstream gets. {endpoint} is each endpoint's own name.");
  fields.add("reverse", reverse, Boolean{},
             "Maps the upstream's redirects and cookies back to the client's prefix and host.");
  if (!fields.checking()) return;
  fields.at_most_one_of({"strip", "path"});
  for (Replacement& replacement : change.replacements) {
    if (replacement.with.find_first_of("?#") != std::string::npos)
      fields.error("replace", "makes a path, which has no ? or #");
    replacement.with = http::escape_path(replacement.with);
  }
  if (reverse && change.prefix.empty() && host.empty())
    fields.error("reverse", "needs a \"prefix\" or a \"host\" to map back");
}

bool Rewrite::apply(const Match& match, std::string_view route, http::Exchange& exchange) const {
  const auto target = change.apply(match, exchange);
  if (!target) return false;
  exchange.request.target = query ? query->apply(*target, route, exchange) : *target;
  if (host == endpoint_host) {
    // A connection gives its own authority to a request that has none.
    exchange.request.host = {};
    exchange.request.headers.remove("Host");
  } else if (!host.empty()) {
    exchange.request.set_host(host);
  }
  if (reverse && !change.prefix.empty())
    ReverseMapping::add_forwarded_prefix(match.best_fit(exchange.info.path).text, exchange.request.headers);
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
  const bool secure = scheme ? *scheme == Scheme::https : exchange.request.is_forwarded_as_https();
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
