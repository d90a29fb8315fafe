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
    if (has_ended) take(node.closed);
    if (has_ended && !outline.is_open) return;
    if (node.any) walk(*node.any, depth + 1);
    if (has_ended || !outline.segments[depth]) {
      for (const auto& [segment, child] : node.literals) walk(*child, depth + 1);
    } else if (const auto child = node.literals.find(*outline.segments[depth]);
               child != node.literals.end()) {
      walk(*child->second, depth + 1);
    }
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
      for (const std::string& value : values)
        (outline.is_open ? node->open : node->closed)[name][value].push_back(route);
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
