#include "tidegate/routing/router.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include <boost/unordered/unordered_flat_map.hpp>

#include "tidegate/base/hash.hpp"

namespace tidegate::routing {

namespace {

using PathKind = PathPattern::Kind;

/// Routes that differ only in their other conditions, best first.
using Candidates = std::vector<std::uint32_t>;

struct Hash {
  std::size_t operator()(std::string_view text) const { return hash64(text); }
};

/// Its keys are views of the matches.
template <class Value>
using Index = boost::unordered_flat_map<std::string_view, Value, Hash>;

template <class Value, class Visit>
bool visit_at(const Index<Value>& index, std::string_view key, const Visit& visit) {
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

  template <class Visit>
  bool walk(std::string_view path, const Visit& visit) const {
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

/// Routes with a regex, best first.
struct Regexes {
  /// For fewer, a set saves nothing.
  static constexpr std::size_t min_set_size = 4;

  void compile(const std::vector<Router::Entry>& entries) {
    for (const std::uint32_t index : candidates) patterns.push_back(&entries[index].match->regex.value());
    if (patterns.size() >= min_set_size) set = std::make_unique<PatternSet>(patterns);
  }

  template <class Visit>
  bool walk(std::string_view path, const Visit& visit) const {
    const auto visit_one = [&](std::size_t position) { return visit(std::span(&candidates[position], 1)); };
    if (set) return std::ranges::any_of(set->matching(path), visit_one);
    for (std::size_t i = 0; i < patterns.size(); ++i) {
      if (patterns[i]->matches_path(path) && visit_one(i)) return true;
    }
    return false;
  }

  Candidates candidates;
  std::vector<const Pattern*> patterns;
  std::unique_ptr<PatternSet> set;
};

/// Routes by the text that their paths start with.
struct Starts {
  Candidates& at(std::string_view text) {
    has_length.resize(std::max(has_length.size(), text.size() + 1));
    has_length[text.size()] = true;
    return by_text[text];
  }

  /// Visits the prefixes too, so that the longest of either kind comes first.
  template <class Visit>
  bool walk(std::string_view path, const Index<Candidates>& prefixes, std::size_t longest_prefix,
            const Visit& visit) const {
    for (std::size_t end = std::min(path.size(), std::max(longest_prefix, has_length.size())); end > 1;
         --end) {
      const std::string_view start = path.substr(0, end);
      if ((end == path.size() || path[end] == '/') && visit_at(prefixes, start, visit)) return true;
      if (end < has_length.size() && has_length[end] && visit_at(by_text, start, visit)) return true;
    }
    return false;
  }

  Index<Candidates> by_text;
  std::vector<bool> has_length;
};

struct PathTable {
  Candidates& at(const PathPattern& pattern) {
    switch (pattern.kind) {
      case PathKind::exact:
        return exact[pattern.text];
      case PathKind::parameters:
        if (!tree) tree = std::make_unique<Tree>();
        return tree->at(pattern.text);
      case PathKind::regex:
        if (!regexes) regexes = std::make_unique<Regexes>();
        return regexes->candidates;
      case PathKind::start:
        if (!starts) starts = std::make_unique<Starts>();
        return starts->at(pattern.text);
      case PathKind::prefix:
        break;
    }
    if (pattern.text == "/") return root;
    longest_prefix = std::max(longest_prefix, pattern.text.size());
    return prefixes[pattern.text];
  }

  template <class Visit>
  bool walk(std::string_view path, const Visit& visit) const {
    if (visit_at(exact, path, visit) || (tree && tree->walk(path, visit)) ||
        (regexes && regexes->walk(path, visit)))
      return true;
    if (starts) [[unlikely]]
      return starts->walk(path, prefixes, longest_prefix, visit) || visit(root) ||
             visit_at(starts->by_text, "/", visit);
    for (std::size_t end = path.size() <= longest_prefix ? path.size() : path.rfind('/', longest_prefix);
         end > 0; end = path.rfind('/', end - 1)) {
      if (visit_at(prefixes, path.substr(0, end), visit)) return true;
    }
    return visit(root);
  }

  Index<Candidates> exact;
  std::unique_ptr<Tree> tree;
  std::unique_ptr<Regexes> regexes;
  Index<Candidates> prefixes;
  std::size_t longest_prefix = 0;
  std::unique_ptr<Starts> starts;
  Candidates root;
};

struct HostTable {
  PathTable& at(std::string_view host) {
    if (host.empty()) return any;
    if (!host.starts_with('*')) return exact[host];
    longest_suffix = std::max(longest_suffix, host.size() - 1);
    return suffixes[host.substr(1)];
  }

  template <class Visit>
  bool walk(const Router::Address& address, const Visit& visit) const {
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

  void compile_regexes(const std::vector<Router::Entry>& entries) {
    for (Index<PathTable>* tables : {&exact, &suffixes}) {
      for (auto& [host, table] : *tables) {
        if (table.regexes) table.regexes->compile(entries);
      }
    }
    if (any.regexes) any.regexes->compile(entries);
  }

  Index<PathTable> exact;
  Index<PathTable> suffixes;
  std::size_t longest_suffix = 0;
  PathTable any;
};

auto rank_of(const Router::Entry& entry) {
  const Match& match = *entry.match;
  return std::tuple(entry.priority, !match.methods.empty(), match.header_condition_count(),
                    match.query.size());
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
         (first.cookies.empty() || std::ranges::is_permutation(first.cookies, second.cookies, same)) &&
         (first.clients.empty() || std::ranges::is_permutation(first.clients, second.clients)) &&
         (first.query.empty() || std::ranges::is_permutation(first.query, second.query, same)) &&
         text(first.regex) == text(second.regex);
}

}  // namespace

struct Router::Tables {
  template <class Visit>
  void for_each_place(const Match& match, const Visit& visit) {
    const std::vector<PathPattern> patterns = match.path_patterns();
    const auto file_under = [&](HostTable& table) {
      for (const PathPattern& pattern : patterns) {
        if (match.hosts.empty()) visit(table.at({}).at(pattern));
        for (const std::string& host : match.hosts) visit(table.at(host).at(pattern));
      }
    };
    if (match.listeners.empty()) file_under(any);
    for (const std::string& listener : match.listeners) file_under(by_listener[listener]);
  }

  /// Offers each route that fits the address, the most specific first, until one is taken.
  template <class Take>
  void walk(const Address& address, const Take& take) const {
    const auto visit = [&](std::span<const std::uint32_t> candidates) {
      return std::ranges::any_of(candidates, take);
    };
    if (!visit_at(by_listener, address.listener,
                  [&](const HostTable& table) { return table.walk(address, visit); }))
      any.walk(address, visit);
  }

  Index<HostTable> by_listener;
  HostTable any;
  /// By index. Most routes have none, and then their match is not looked at.
  std::vector<char> has_conditions;
};

Router::Router(std::vector<Entry> entries)
    : entries_(std::move(entries)), tables_(std::make_unique<Tables>()) {
  Candidates order(entries_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t index) { return rank_of(entries_[index]); });
  for (const std::uint32_t index : order)
    tables_->for_each_place(*entries_[index].match,
                            [&](Candidates& candidates) { candidates.push_back(index); });
  for (auto& [listener, table] : tables_->by_listener) table.compile_regexes(entries_);
  tables_->any.compile_regexes(entries_);
  for (const Entry& entry : entries_) {
    tables_->has_conditions.push_back(static_cast<char>(entry.match->has_conditions()));
    has_priorities_ |= entry.priority != entries_.front().priority;
  }
}

Router::~Router() = default;

std::optional<Match::Unmet> Router::first_unmet(std::size_t index, const Address& address,
                                                const http::Request& request) const {
  const Entry& entry = entries_[index];
  const bool asks = entry.takes_preflights && is_preflight(request);
  return entry.match->first_unmet(
      request, address.client,
      asks ? *request.headers.find("access-control-request-method") : request.method);
}

bool Router::may_follow(std::size_t index, const Address& address, const http::Request& preflight) const {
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
  return !entries_[index].match->first_unmet(preflight, address.client,
                                             preflight.headers.find("access-control-request-method").value(),
                                             &header_override);
}

std::optional<std::size_t> Router::find(const Address& address, const http::Request& request,
                                        std::size_t* tried) const {
  std::optional<std::size_t> found;
  tables_->walk(address, [&](std::size_t index) {
    if (found && entries_[index].priority <= entries_[*found].priority) return false;
    if (tables_->has_conditions[index] != 0) {
      if (tried != nullptr) ++*tried;
      if (first_unmet(index, address, request)) return false;
    }
    found = index;
    // With priorities, a less specific route may yet win.
    return !has_priorities_;
  });
  return found;
}

std::vector<std::size_t> Router::candidates(const Address& address) const {
  std::vector<std::size_t> found;
  tables_->walk(address, [&](std::size_t index) {
    if (std::ranges::find(found, index) == found.end()) found.push_back(index);
    return false;
  });
  if (has_priorities_)
    std::ranges::stable_sort(found, std::greater(),
                             [&](std::size_t index) { return entries_[index].priority; });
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

std::string_view Router::why_outranked(std::size_t winner, std::size_t loser, const Address& address) const {
  const auto host_rank = [&](const Match& match) {
    std::size_t rank = 0;
    for (const std::string_view pattern : match.hosts) {
      if (pattern == address.host) return SIZE_MAX;
      if (host_fits(address.host, pattern)) rank = std::max(rank, pattern.size());
    }
    return rank;
  };
  const Match& first = *entries_[winner].match;
  const Match& second = *entries_[loser].match;
  if (entries_[winner].priority != entries_[loser].priority) return "has a higher priority";
  if (first.listeners.empty() != second.listeners.empty()) return "names the listener";
  if (host_rank(first) != host_rank(second)) return "has a more specific host";
  if (const PathPattern path = first.best_fit(address.path); path.outranks(second.best_fit(address.path)))
    return path.is_leading() && path.text != second.best_fit(address.path).text ? "has a longer prefix"
                                                                                : "has a more specific path";
  if (first.methods.empty() != second.methods.empty()) return "has a method condition";
  if (first.header_condition_count() != second.header_condition_count()) return "has more header conditions";
  if (first.query.size() != second.query.size()) return "has more query conditions";
  return "comes first in the file";
}

bool asks_to_send(const http::Request& preflight, std::string_view header) {
  return http::lists_token(preflight.headers.joined("access-control-request-headers").value_or(""), header);
}

bool is_preflight(const http::Request& request) {
  return request.method == "OPTIONS" && request.headers.has(http::Field::origin) &&
         request.headers.find("access-control-request-method");
}

}  // namespace tidegate::routing
