#include "tidegate/proxy/route_options.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::proxy {

void RouteOptions::describe(config::Fields& fields) {
  using namespace config;
  fields.require("name", name, Name("route"), "Unique. It labels the route's metrics.");
  fields.add("match", match, "Conditions that must all hold. Without any, the route takes every request.");
  fields.add("rewrite", rewrite, Optional{Object<routing::Rewrite>{}},
             "Changes what the upstream is asked for.");
  fields.add("filters", filters, List{filters::Entry::Format{}}, "They run after the top-level ones.");
  fields.add("skip_filters", skip_filters, List{Text{}},
             "Top-level filters to leave out, by type or limit name.");
  overrides.describe(fields);
  fields.add("fallback", fallback, Optional{Object<filters::FallbackOptions>{}},
             "What answers when the upstream cannot.");
  fields.add("upstream", upstream, Reference("upstream"), "Where requests go.");
  fields.add("split", split, Map{Reference("upstream"), Integer{0, 1'000'000}},
             "Upstreams, and the weight of each.");
  fields.add("respond", respond, Optional{Object<routing::FixedReply>{}}, "A fixed reply.");
  fields.add("redirect", redirect, Optional{Object<routing::Redirect>{}}, "Sends the client elsewhere.");
  if (!fields.checking()) return;
  place = fields.place();
  check(fields);
}

void RouteOptions::check(config::Fields& fields) const {
  fields.exactly_one_of({"upstream", "split", "respond", "redirect"});
  if (fields.has("split") && std::ranges::none_of(split, [](const auto& part) { return part.second > 0; }))
    fields.error("split", "needs a weight above 0");
  for (const std::string_view key : {"rewrite", "timeouts", "retries", "fallback"}) {
    if ((respond || redirect) && fields.has(key))
      fields.error(key, fmt::format("has no effect with \"{}\"", action()));
  }
  const routing::PathChange* change = rewrite ? &rewrite->change : redirect ? &redirect->change : nullptr;
  if (const std::string conflict = change != nullptr ? change->conflict_with(match) : ""; !conflict.empty())
    fields.error(rewrite ? "rewrite" : "redirect", conflict);
  const auto called = upstreams();
  // One side of a split may fall back on the other.
  if (fallback && called.size() == 1 && called.front().first == fallback->upstream)
    fields.error("fallback", "is the route's own upstream");
}

std::string_view RouteOptions::action() const {
  return respond ? "respond" : redirect ? "redirect" : split.empty() ? "upstream" : "split";
}

config::Named<std::uint32_t> RouteOptions::upstreams() const {
  return upstream.empty() ? split : config::Named<std::uint32_t>{{upstream, 1}};
}

}  // namespace tidegate::proxy
