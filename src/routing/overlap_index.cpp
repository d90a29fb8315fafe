#include "overlap_index.hpp"

#include <algorithm>

namespace tidegate::routing {

namespace {

/// What a match asks to be one of a few exact values, by name. It has at least one entry, which may be for
/// nothing.
std::map<std::string, std::vector<std::string>> exact_demands(const Match& match) {
  std::map<std::string, std::vector<std::string>> demands;
  // The names sort by how well they tend to tell routes apart.
  if (!match.hosts.empty() &&
      std::ranges::none_of(match.hosts, [](const std::string& host) { return host.starts_with('*'); }))
    demands["1"] = match.hosts;
  for (const auto& [kind, conditions] :
       {std::pair("2", &match.headers), {"3", &match.cookies}, {"4", &match.query}}) {
    for (const auto& [name, condition] : *conditions) {
      if (condition.exact) demands[kind + name] = {*condition.exact};
    }
  }
  demands["5"] = {""};
  return demands;
}

bool hosts_overlap(const Match& one, const Match& other) {
  if (one.hosts.empty() || other.hosts.empty()) return true;
  return std::ranges::any_of(one.hosts, [&](const std::string& ours) {
    return std::ranges::any_of(other.hosts, [&](const std::string& theirs) {
      return host_fits(ours, theirs) || host_fits(theirs, ours);
    });
  });
}

}  // namespace

struct OverlapIndex::Query {
  void walk(const Node& node, std::size_t depth) {
    ++steps;
    take(node.open);
    const bool has_ended = depth >= outline.segments.size();
    const bool is_partial = depth == outline.segments.size() && !outline.next_start.empty();
    if (has_ended && !is_partial) take(node.closed);
    if (has_ended && !outline.is_open) return;
    if (node.any) walk(*node.any, depth + 1);

    const bool is_literal = !has_ended && outline.segments[depth];
    const std::string_view known = is_literal   ? std::string_view(*outline.segments[depth])
                                   : is_partial ? std::string_view(outline.next_start)
                                                : "";
    for (std::size_t size = 1; !node.starts.empty() && size <= known.size(); ++size) {
      if (const auto routes = node.starts.find(known.substr(0, size)); routes != node.starts.end())
        take(routes->second);
    }
    if (is_literal) {
      if (const auto child = node.literals.find(known); child != node.literals.end())
        walk(*child->second, depth + 1);
      return;
    }
    for (auto routes = node.starts.upper_bound(known);
         routes != node.starts.end() && routes->first.starts_with(known); ++routes)
      take(routes->second);
    for (auto child = node.literals.lower_bound(known);
         child != node.literals.end() && child->first.starts_with(known); ++child)
      walk(*child->second, depth + 1);
  }

  void take(const Routes& routes) {
    for (const auto& [name, by_value] : routes) {
      ++steps;
      const auto own = demands.find(name);
      if (own == demands.end()) {
        for (const auto& [value, all] : by_value) found.insert(found.end(), all.begin(), all.end());
        continue;
      }
      for (const std::string& value : own->second) {
        if (const auto all = by_value.find(value); all != by_value.end())
          found.insert(found.end(), all->second.begin(), all->second.end());
      }
    }
  }

  std::map<std::string, std::vector<std::string>> demands;
  std::size_t& steps;
  PathOutline outline;
  std::vector<std::size_t> found;
};

OverlapIndex::OverlapIndex(const Router& router, Solver& solver) : router_(router), solver_(solver) {
  for (std::size_t route = 0; route < router.entries().size(); ++route) {
    const Match& match = *router.entries()[route].match;
    const auto [name, values] = *exact_demands(match).begin();
    for (const PathPattern& pattern : match.path_patterns()) {
      const PathOutline outline = solver.outline_of(pattern);
      Node* node = &root_;
      for (const std::optional<std::string>& segment : outline.segments) {
        std::unique_ptr<Node>& child = segment ? node->literals[*segment] : node->any;
        if (!child) child = std::make_unique<Node>();
        node = child.get();
      }
      Routes& routes = !outline.next_start.empty() ? node->starts[outline.next_start]
                       : outline.is_open           ? node->open
                                                   : node->closed;
      for (const std::string& value : values) routes[name][value].push_back(route);
    }
  }
}

std::vector<std::size_t> OverlapIndex::overlapping(const Match& match, std::size_t& steps) const {
  // In the steps of a text search.
  constexpr std::size_t steps_per_route = 5;
  Query query{exact_demands(match), steps};
  for (const PathPattern& pattern : match.path_patterns()) {
    query.outline = solver_.outline_of(pattern);
    query.walk(root_, 0);
  }
  std::vector<std::size_t>& found = query.found;
  steps += steps_per_route * found.size();
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  std::erase_if(found,
                [&](std::size_t route) { return !hosts_overlap(match, *router_.entries()[route].match); });
  return std::move(found);
}

}  // namespace tidegate::routing
