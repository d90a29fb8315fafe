#include "tidegate/proxy/route_options.hpp"

#include <algorithm>
#include <climits>

#include <fmt/format.h>

namespace tidegate::proxy {

namespace {

/// An empty list says something else than none.
struct UpgradesFormat : config::List<config::Checked> {
  static bool absent(const std::vector<std::string>& /*tokens*/) { return false; }
};

std::string checked_upgrade(std::string_view text) {
  std::string_view version = text;
  const std::string name = lowercase(take_until(version, '/'));
  if (!http::is_token(name) || (contains(text, "/") && !http::is_token(version)))
    throw config::Invalid(fmt::format("\"{}\" is not a protocol such as websocket or SPDY/3.1", text));
  for (const std::string_view word : {"true", "false", "yes", "no", "on", "off"}) {
    if (name == word) throw config::Invalid("takes protocols, as in [websocket]; for none, write []");
  }
  if (name == "h2c" || name == "h2" || name == "http" || name == "tls")
    throw config::Invalid(fmt::format("{} would tunnel further requests past every route and filter", text));
  return iequals(text, "websocket") ? name : std::string(text);
}

}  // namespace

void RouteOptions::describe(config::Fields& fields) {
  using namespace config;
  fields.allow_extensions();
  if (fields.checking()) {
    for (const filters::Kind& kind : filters::kinds()) {
      if (fields.has(kind.name))
        throw Invalid(fmt::format("{0} is a filter; write filters: [{0}: ...]", kind.name));
    }
  }
  fields.require("name", name, Name("route"), "Unique. It labels the route's metrics.");
  fields.add("description", description, Text{true}, "Shown by explain and the dashboard.");
  fields.add("priority", priority, Integer{INT_MIN, INT_MAX}, "A higher one wins, before any other rule.");
  fields.add("match", match, "Conditions that must all hold. Without any, the route takes every request.");
  fields.add("rewrite", rewrite, Shared<routing::Rewrite>{}, "Changes what the upstream is asked for.");
  fields.add("filters", filters, List{filters::Entry::Format{}}, "They run after the top-level ones.");
  fields.add("skip_filters", skip_filters, List{Text{}},
             "Top-level filters to leave out, by type, id, limit name or set name.");
  fields.add("public", is_public, Boolean{}, "Says that the route is meant to have no auth filter.");
  overrides.describe(fields);
  upstream::RouteGuardOptions own_guards = guards ? *guards : upstream::RouteGuardOptions();
  own_guards.describe(fields);
  fields.add("fallback", fallback, Shared<filters::FallbackOptions>{},
             "What answers when the upstream cannot.");
  fields.add("upstream", upstream, Reference("upstream"), "Where requests go.");
  split.describe(fields);
  fields.add("services", services, Shared<ServicesOptions>{},
             "Requests go to the registry's service that the path names after the prefix.");
  fields.add("respond", respond, Shared<routing::FixedReply>{}, "A fixed reply.");
  fields.add("redirect", redirect, Shared<routing::Redirect>{}, "Sends the client elsewhere.");
  if (!fields.dumping() || (!respond && !redirect))
    fields.add("upgrades", upgrades, UpgradesFormat{{Checked(checked_upgrade)}},
               "The Upgrade tokens that are tunnelled.");
  fields.add("errors", errors, ErrorReply::format(),
             "Bodies for the gateway's refusals, tried before the top-level ones.");
  fields.add("log", logs, Boolean{}, "With false, the access log has only its 5xx replies.");
  if (!fields.checking()) return;
  place = fields.place();
  if (own_guards.breaker || own_guards.bulkhead)
    guards = std::make_shared<upstream::RouteGuardOptions>(own_guards);
  check(fields);
  if (rewrite && rewrite->query) {
    rewrite->query->prepare(parameters(), fields.reader());
    rewrite->query->refuse_caller_placeholders(parameters(), fields.reader());
  }
  if (!errors.empty()) ErrorReply::prepare(errors, parameters(), fields.reader());
}

TextSet RouteOptions::parameters() const {
  const std::vector<std::string> names = match.parameter_names();
  return {names.begin(), names.end()};
}

void RouteOptions::check(config::Fields& fields) const {
  fields.exactly_one_of({"upstream", "split", "services", "respond", "redirect"});
  const auto check_parameter = [&](std::string_view key, const http::Attribute& part) {
    if (part.kind == http::Attribute::Kind::param && !parameters().contains(part.name))
      fields.error(key, fmt::format("the route's match has no parameter {{{}}}", part.name));
  };
  for (const http::Attribute& part : split.key.parts) check_parameter("split_by", part);
  if (split.override_key) check_parameter("split_override", *split.override_key);
  for (const std::string_view key :
       {"rewrite", "timeouts", "retries", "breaker", "bulkhead", "fallback", "upgrades"}) {
    if ((respond || redirect) && fields.has(key))
      fields.error(key, fmt::format("has no effect with \"{}\"", action()));
  }
  const routing::PathChange* change = rewrite ? &rewrite->change : redirect ? &redirect->change : nullptr;
  if (const std::string conflict = change != nullptr ? change->conflict_with(match) : ""; !conflict.empty())
    fields.error(rewrite ? "rewrite" : "redirect", conflict);
  if (services && (match.regex || !match.paths.empty() || !match.starts.empty()))
    fields.error("services", "needs a route that matches by prefix");
  if (services && services->strips && change != nullptr && !change->empty())
    fields.error("rewrite", "can change the path only if services has strip: false");
  if (rewrite && rewrite->reverse && !change->prefix.empty() && (change->strip || !match.starts.empty()))
    fields.error("rewrite", "reverse maps whole segments back, so it needs a match by prefix, and no strip");
  const auto called = upstreams();
  // One side of a split may fall back on the other.
  if (fallback && called.size() == 1 && called.front().first == fallback->upstream)
    fields.error("fallback", "is the route's own upstream");
}

std::string_view RouteOptions::action() const {
  return respond                 ? "respond"
         : redirect              ? "redirect"
         : services              ? "services"
         : split.weights.empty() ? "upstream"
                                 : "split";
}

config::Named<std::uint32_t> RouteOptions::upstreams() const {
  return upstream.empty() ? split.weights : config::Named<std::uint32_t>{{upstream, 1}};
}

}  // namespace tidegate::proxy
