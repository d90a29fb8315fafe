#include "tidegate/review/route_summary.hpp"

#include <algorithm>
#include <typeinfo>

#include <fmt/format.h>

namespace tidegate::review {

using filters::Filter;

namespace {

bool is_same_type(const Filter* one, const Filter* other) {
  return typeid(*one) == typeid(*other);
}

bool share_a_type(const Filter& one, const Filter& other) {
  const std::vector<const Filter*> ours = one.alternatives();
  return std::ranges::find_first_of(ours, other.alternatives(), is_same_type) != ours.end();
}

std::string summary_of(const proxy::ServicesOptions& services) {
  return fmt::format("goes to the {} services {}{}{}", discovery::name_of(services.catalog.kind),
                     fmt::join(services.only, ", "), services.except.empty() ? "" : " except ",
                     fmt::join(services.except, ", "));
}

/// Whether each way past the filter was one past the old filter.
bool admits_no_more(const Filter& filter, const Filter& old) {
  return std::ranges::all_of(filter.alternatives(), [&](const Filter* way) {
    return std::ranges::any_of(old.alternatives(), [&](const Filter* old_way) {
      return is_same_type(way, old_way) && way->is_as_strict_as(*old_way);
    });
  });
}

}  // namespace

RouteSummary::RouteSummary(const proxy::Route& route, const gateway::Snapshot& snapshot)
    : name(route.options->name), place(snapshot.options.place_of(route.options->place.at)) {
  const proxy::RouteOptions& options = *route.options;
  for (const proxy::Layer& layer : route.listed_layers()) {
    std::vector<std::string>& names = layer.filter->authenticates() ? auth : other_filters;
    if (std::ranges::find(names, layer.type) == names.end()) names.emplace_back(layer.type);
  }
  std::vector<std::string_view> upstreams;
  for (const proxy::Destination& destination : route.destinations) upstreams.emplace_back(destination.name());
  action = options.respond    ? fmt::format("gets a fixed {}", options.respond->status)
           : options.redirect ? "is redirected"
           : options.services ? summary_of(*options.services)
                              : fmt::format("goes to upstream {}", fmt::join(upstreams, " or "));
  if (!options.rewrite) return;
  const routing::PathChange& change = options.rewrite->change;
  if (!change.path.empty()) action += " as " + change.path;
  if (!change.prefix.empty())
    action += " as " + routing::PathPattern{routing::PathPattern::Kind::prefix, change.prefix}.summary();
  if (change.strip || !change.replacements.empty()) action += ", with its path rewritten";
}

std::vector<std::string> RouteSummary::lacks_of(const RouteSummary& before) const {
  std::vector<std::string> lost = name.empty() ? std::vector<std::string>() : before.other_filters;
  std::erase_if(lost, [&](const std::string& type) {
    return std::ranges::find(other_filters, type) != other_filters.end();
  });
  return lost;
}

std::string RouteSummary::text() const {
  if (name.empty()) return action;
  return fmt::format("needs {}, and {}",
                     auth.empty() ? "no credential" : fmt::to_string(fmt::join(auth, " and ")), action);
}

std::string match_summary(const routing::Match& match) {
  std::vector<std::string> words;
  const auto add = [&](const auto& alternatives) {
    if (!alternatives.empty()) words.push_back(fmt::to_string(fmt::join(alternatives, ",")));
  };
  add(match.methods);
  add(match.hosts);
  std::vector<std::string> paths;
  for (const routing::PathPattern& pattern : match.path_patterns()) paths.push_back(pattern.summary());
  add(paths);
  for (const auto& [kind, conditions] :
       {std::pair("header", &match.headers), {"cookie", &match.cookies}, {"query", &match.query}}) {
    for (const auto& condition : *conditions) words.push_back(fmt::format("{}:{}", kind, condition.first));
  }
  for (const net::Cidr& range : match.clients) words.push_back("client:" + range.text());
  for (const std::string& listener : match.listeners) words.push_back("listener:" + listener);
  return fmt::to_string(fmt::join(words, " "));
}

std::vector<std::string> weakened_auth(const proxy::Route& before, const proxy::Route& after) {
  std::vector<std::string> ways;
  // Such a route gives a caller nothing.
  if (after.options->respond && after.options->respond->status >= 400) return ways;
  for (const proxy::Layer& old : before.layers) {
    const auto is_of_its_type = [&](const proxy::Layer& layer) {
      return layer.type == old.type || share_a_type(*layer.filter, *old.filter);
    };
    const auto is_as_strict = [&](const proxy::Layer& layer) {
      return layer.filter->authenticates() && admits_no_more(*layer.filter, *old.filter);
    };
    if (!old.filter->authenticates() || std::ranges::any_of(after.layers, is_as_strict)) continue;
    std::string way = fmt::format(
        "{} {}", std::ranges::any_of(after.layers, is_of_its_type) ? "another or a wider" : "no", old.type);
    if (std::ranges::find(ways, way) == ways.end()) ways.push_back(std::move(way));
  }
  return ways;
}

}  // namespace tidegate::review
