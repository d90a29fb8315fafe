#include "tidegate/routing/router.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include <boost/unordered/unordered_flat_map.hpp>

#include "tidegate/base/hash.hpp"

namespace tidegate::routing {

namespace {

using PathKind = Match::PathKind;

/// Routes that differ only in their other conditions, best first.
using Candidates = std::vector<std::uint32_t>;

struct Hash {
  std::size_t operator()(std::string_view text) const { return hash64(text); }
};

/// Its keys are views of the matches.
template <class Value>
using Index = boost::unordered_flat_map<std::string_view, Value, Hash>;

template <class Value, class ActiveRequest>
bool visit_at(const Index<Value>& index, std::string_view key, const ActiveRequest& visit) {
  if (index.empty()) return false;
  const auto found = index.find(key);
  return found != index.end() && visit(found->second);
}

/// Paths with parameters, by segment.
struct Tree {
  Candidates& at(std::string_view path) {
    if (path.empty()) return candidates;
    const std::string_view segment = path.substr(1, path.find('/', 1) - 1);
    std::unique_ptr<Tree>& child = parameter_name(segment) ? parameter : literals[segment];
    if (!child) child = std::make_unique<Tree>();
    return child->at(path.substr(1 + segment.size()));
  }

  template <class ActiveRequest>
  bool walk(std::string_view path, const ActiveRequest& visit) const {
    if (path.empty()) return visit(candidates);
    const std::string_view segment = path.substr(1, path.find('/', 1) - 1);
    const auto descend = [&](const std::unique_ptr<Tree>& child) -> bool {
      return child && child->walk(path.substr(1 + segment.size()), visit);
    };
    return visit_at(literals, segment, descend) || (!segment.empty() && descend(parameter));
  }

  Index<std::unique_ptr<Tree>> literals;
  std::unique_ptr<Tree> parameter;
  Candidates candidates;
};

struct PathTable {
  Candidates& at(const Match& match) {
    switch (match.path_kind()) {
      case PathKind::exact:
        return exact[match.path];
      case PathKind::parameters:
        if (!tree) tree = std::make_unique<Tree>();
        return tree->at(match.path);
      case PathKind::regex:
        return regexes;
      case PathKind::prefix:
        break;
    }
    if (!match.prefix || *match.prefix == "/") return root;
    longest_prefix = std::max(longest_prefix, match.prefix->size());
    return prefixes[*match.prefix];
  }

  template <class ActiveRequest>
  bool walk(std::string_view path, const ActiveRequest& visit) const {
    if (visit_at(exact, path, visit) || (tree && tree->walk(path, visit)) || visit(regexes)) return true;
    for (std::size_t end = path.size() <= longest_prefix ? path.size() : path.rfind('/', longest_prefix);
         end > 0; end = path.rfind('/', end - 1)) {
      if (visit_at(prefixes, path.substr(0, end), visit)) return true;
    }
    return visit(root);
  }

  Index<Candidates> exact;
  std::unique_ptr<Tree> tree;
  Candidates regexes;
  Index<Candidates> prefixes;
  std::size_t longest_prefix = 0;
  Candidates root;
};

struct HostTable {
  PathTable& at(std::string_view host) {
    if (host.empty()) return any;
    if (!host.starts_with('*')) return exact[host];
    longest_suffix = std::max(longest_suffix, host.size() - 1);
    return suffixes[host.substr(1)];
  }

  template <class ActiveRequest>
  bool walk(const Router::Address& address, const ActiveRequest& visit) const {
    const std::string_view host = address.host;
    const auto walk_paths = [&](const PathTable& table) { return table.walk(address.path, visit); };
    if (visit_at(exact, host, walk_paths)) return true;
    const std::size_t first = host.size() > longest_suffix ? host.size() - longest_suffix : 1;
    for (std::size_t dot = host.find('.', first); dot != std::string_view::npos;
         dot = host.find('.', dot + 1)) {
      if (visit_at(suffixes, host.substr(dot), walk_paths)) return true;
    }
    return walk_paths(any);
  }

  Index<PathTable> exact;
  Index<PathTable> suffixes;
  std::size_t longest_suffix = 0;
  PathTable any;
};

auto condition_rank(const Match& match) {
  return std::tuple(!match.methods.empty(), match.headers.size(), match.query.size());
}

/// Whether `first` takes every request that `second` would, given that both are indexed under one key.
bool covers(const Match& first, const Match& second) {
  const auto allowed = [&](const std::string& method) {
    return std::ranges::find(first.methods, method) != first.methods.end();
  };
  const auto text = [](const std::optional<Pattern>& regex) { return regex ? regex->text() : ""; };
  const auto same = [&](const auto& a, const auto& b) {
    return a.first == b.first && a.second.exact == b.second.exact && a.second.present == b.second.present &&
           text(a.second.regex) == text(b.second.regex);
  };
  return (first.methods.empty() ||
          (!second.methods.empty() && std::ranges::all_of(second.methods, allowed))) &&
         (first.headers.empty() || std::ranges::is_permutation(first.headers, second.headers, same)) &&
         (first.query.empty() || std::ranges::is_permutation(first.query, second.query, same)) &&
         text(first.regex) == text(second.regex);
}

}  // namespace

struct Router::Tables {
  template <class ActiveRequest>
  void for_each_place(const Match& match, const ActiveRequest& visit) {
    const auto file_under = [&](HostTable& table) {
      if (match.hosts.empty()) visit(table.at({}).at(match));
      for (const std::string& host : match.hosts) visit(table.at(host).at(match));
    };
    if (match.listeners.empty()) file_under(any);
    for (const std::string& listener : match.listeners) file_under(by_listener[listener]);
  }

  /// Offers each route that fits the address, best first, until one is taken.
  template <class Take>
  void walk(const Address& address, const std::vector<Entry>& entries, const Take& take) const {
    const auto visit = [&](const Candidates& candidates) {
      return std::ranges::any_of(candidates, [&](std::size_t index) {
        const std::optional<Pattern>& regex = entries[index].match->regex;
        return (!regex || regex->matches_path(address.path)) && take(index);
      });
    };
    if (!visit_at(by_listener, address.listener,
                  [&](const HostTable& table) { return table.walk(address, visit); }))
      any.walk(address, visit);
  }

  Index<HostTable> by_listener;
  HostTable any;
};

Router::Router(std::vector<Entry> entries)
    : entries_(std::move(entries)), tables_(std::make_unique<Tables>()) {
  Candidates order(entries_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t index) { return condition_rank(*entries_[index].match); });
  for (const std::uint32_t index : order)
    tables_->for_each_place(*entries_[index].match,
                            [&](Candidates& candidates) { candidates.push_back(index); });
}

Router::~Router() = default;

std::optional<Match::Unmet> Router::first_unmet(std::size_t index, const http::Request& request) const {
  const Entry& entry = entries_[index];
  const bool asks = entry.takes_preflights && is_preflight(request);
  return entry.match->first_unmet(
      request, asks ? *request.headers.find("access-control-request-method") : request.method);
}

bool Router::may_follow(std::size_t index, const http::Request& preflight) const {
  // A preflight names its request's headers without their values, and leaves out those that any page may
  // send.
  static constexpr auto never_named = std::to_array<std::string_view>(
      {"accept", "accept-language", "content-language", "content-type", "cookie", "range"});
  const Match::HeaderOverride header_override = [&](std::string_view name,
                                                    const ValueCondition& condition) -> std::optional<bool> {
    if (asks_to_send(preflight, name)) return condition.present.value_or(true);
    if (std::ranges::find(never_named, lowercase(name)) != never_named.end()) return true;
    return std::nullopt;
  };
  return !entries_[index].match->first_unmet(
      preflight, preflight.headers.find("access-control-request-method").value(), &header_override);
}

std::optional<std::size_t> Router::find(const Address& address, const http::Request& request) const {
  std::optional<std::size_t> found;
  tables_->walk(address, entries_, [&](std::size_t index) {
    if (!first_unmet(index, request)) found = index;
    return found.has_value();
  });

  return found;
}

std::vector<std::size_t> Router::candidates(const Address& address) const {
  std::vector<std::size_t> found;
  tables_->walk(address, entries_, [&](std::size_t index) {
    if (std::ranges::find(found, index) == found.end()) found.push_back(index);
    return false;
  });
  return found;
}

std::vector<std::pair<std::size_t, std::size_t>> Router::shadowed() const {
  // Keeps the check linear when thousands of routes share one path.
  constexpr std::size_t max_compared = 64;
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    const Match& match = *entries_[index].match;
    std::size_t winner = index;
    bool reachable = false;
    tables_->for_each_place(match, [&](const Candidates& candidates) {
      const auto last =
          candidates.begin() + static_cast<std::ptrdiff_t>(std::min(candidates.size(), max_compared));
      const auto first = std::find_if(candidates.begin(), last, [&](std::size_t candidate) {
        return covers(*entries_[candidate].match, match);
      });
      reachable |= first == last || *first == index;
      if (first != last) winner = *first;
    });
    if (!reachable) pairs.emplace_back(index, winner);
  }
  return pairs;
}

std::string_view why_outranked(const Match& winner, const Match& loser, std::string_view host) {
  const auto host_rank = [&](const Match& match) {
    std::size_t rank = 0;
    for (const std::string_view pattern : match.hosts) {
      if (pattern == host) return SIZE_MAX;
      if (pattern.starts_with('*') && host.ends_with(pattern.substr(1)))
        rank = std::max(rank, pattern.size());
    }
    return rank;
  };
  const auto literals = [](std::string_view path) {
    std::string shape;
    while (!path.empty()) shape += parameter_name(take_until(path, '/')) ? '*' : 'a';
    return shape;
  };
  if (winner.listeners.empty() != loser.listeners.empty()) return "names the listener";
  if (host_rank(winner) != host_rank(loser)) return "has a more specific host";
  if (winner.path_kind() != loser.path_kind() || literals(winner.path) != literals(loser.path))
    return "has a more specific path";
  if (winner.prefix.value_or("/") != loser.prefix.value_or("/")) return "has a longer prefix";
  if (winner.methods.empty() != loser.methods.empty()) return "has a method condition";
  if (winner.headers.size() != loser.headers.size()) return "has more header conditions";
  if (winner.query.size() != loser.query.size()) return "has more query conditions";
  return "comes first in the file";
}

bool asks_to_send(const http::Request& preflight, std::string_view header) {
  for (std::string_view rest = preflight.headers.joined("access-control-request-headers").value_or("");
       !rest.empty();) {
    if (iequals(trim(take_until(rest, ',')), header)) return true;
  }
  return false;
}

bool is_preflight(const http::Request& request) {
  return request.method == "OPTIONS" && request.headers.has(http::Field::origin) &&
         request.headers.find("access-control-request-method");
}

}  // namespace tidegate::routing
