#include "tidegate/routing/request_search.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "draft_request.hpp"
#include "overlap_index.hpp"
#include "tidegate/http/target.hpp"

namespace tidegate::routing {

namespace {

// What asking both routers about one request costs, in the steps of a text search.
constexpr std::size_t steps_per_draft = 100;

bool listens_on(const Match& match, std::string_view listener) {
  return match.listeners.empty() || std::ranges::find(match.listeners, listener) != match.listeners.end();
}

std::string scope_of(std::string_view host, const PathPattern& one, const PathPattern& other) {
  const PathPattern& path = one.outranks(other) ? one : other;
  return fmt::format("{}{}{}", host, !host.empty() && path.regex != nullptr ? " " : "", path.summary());
}

}  // namespace

/// The search on one listener and host, within one path pattern of each route.
class RequestSearch::Refinement {
 public:
  Refinement(RequestSearch& search, const Listener& listener, std::array<RouteIndex, 2> targets)
      : search_(search), listener_(listener), targets_(targets) {}

  /// On a yes, the draft is the request.
  Found run(DraftRequest& draft, const std::array<const Match*, 2>& matches,
            const std::array<PathPattern, 2>& paths) {
    Found all = Found::too_hard;
    // What is too hard alone may be easy once the other route has narrowed it, so it gets a second round.
    for (int round = 0; round < 2 && all == Found::too_hard; ++round) {
      all = Found::yes;
      for (const std::size_t side : {0, 1}) {
        for (const auto& constrain :
             DraftRequest::constraints_of(*matches[side], paths[side], search_.solver_)) {
          const Found found = constrain(draft, true);
          if (found == Found::no) return found;
          if (found == Found::too_hard) all = found;
        }
      }
    }
    if (all == Found::yes) return refine(draft);
    // Where no route is to match, one that takes all that is left settles it even so.
    const std::size_t side = targets_[0] ? 1 : 0;
    if (targets_[side] || draft.path.value.empty()) return all;
    http::Request request;
    draft.fill(request);
    const Router& router = *search_.routers_[side];
    const RouteIndex winner = router.find(address_of(draft, request, side), request);
    return winner ? evade(draft, *router.entries()[*winner].match) : all;
  }

  std::string_view first_winner() const { return first_winner_; }

 private:
  static constexpr int max_drafts = 500;

  Router::Address address_of(const DraftRequest& draft, const http::Request& request,
                             std::size_t side) const {
    return {listener_.names[side], http::host_name(request.host, request.headers.text), draft.path.value,
            draft.client.value};
  }

  Found refine(DraftRequest& draft) {
    search_.steps_ += steps_per_draft;
    if (++drafts_ > max_drafts || search_.is_exhausted()) return Found::too_hard;
    http::Request request;
    draft.fill(request);
    for (const std::size_t side : {0, 1}) {
      const Router& router = *search_.routers_[side];
      const Router::Address address = address_of(draft, request, side);
      const RouteIndex winner = router.find(address, request, &search_.steps_);
      if (winner == targets_[side]) continue;
      // Conditions on one header that are written in two ways, as with cookies, can undo each other.
      if (!winner || (targets_[side] && !fits(router, *targets_[side], address, request)))
        return Found::too_hard;
      if (first_winner_.empty()) first_winner_ = router.entries()[*winner].name;
      return evade(draft, *router.entries()[*winner].match);
    }
    return Found::yes;
  }

  static bool fits(const Router& router, std::size_t route, const Router::Address& address,
                   const http::Request& request) {
    const Match& match = *router.entries()[route].match;
    const std::vector<std::string>& hosts = match.hosts;
    const auto takes_host = [&](const std::string& host) { return host_fits(address.host, host); };
    return (hosts.empty() || std::ranges::any_of(hosts, takes_host)) &&
           std::ranges::any_of(match.path_patterns(),
                               [&](const PathPattern& each) { return each.fits(address.path); }) &&
           !router.first_unmet(route, address, request);
  }

  /// For a draft that cannot be completed: whether other routes take all that it could become.
  bool is_beaten_anyway(DraftRequest& draft) {
    const auto fits_path = [&](const PathPattern& pattern) { return pattern.fits(draft.path.value); };
    if (is_draft_incomplete_ || !std::ranges::all_of(draft.path.demands.wanted, fits_path)) return false;
    is_draft_incomplete_ = true;
    const Found found = refine(draft);
    is_draft_incomplete_ = false;
    return found == Found::no;
  }

  Found evade(DraftRequest& draft, const Match& winner) {
    Found result = Found::no;
    for (const auto& constrain :
         DraftRequest::constraints_of(winner, winner.best_fit(draft.path.value), search_.solver_)) {
      DraftRequest next = draft;
      Found found = constrain(next, false);
      if (found == Found::yes) {
        found = refine(next);
      } else if (found == Found::too_hard && is_beaten_anyway(next)) {
        found = Found::no;
      }
      if (found == Found::too_hard) result = found;
      if (found != Found::yes) continue;
      draft = std::move(next);
      return found;
    }
    return result;
  }

  RequestSearch& search_;
  const Listener& listener_;
  std::array<RouteIndex, 2> targets_;
  int drafts_ = 0;
  bool is_draft_incomplete_ = false;
  std::string_view first_winner_;
};

RequestSearch::RequestSearch(const Router& before, const Router& after, std::span<const Listener> listeners,
                             TextSet secrets, std::size_t max_steps)
    : routers_{&before, &after}, secrets_(std::move(secrets)), max_steps_(max_steps) {
  TextSet labels;
  bool takes_example = false;
  for (const Router* router : routers_) {
    for (const Router::Entry& entry : router->entries()) {
      listeners_matter_ |= !entry.match->listeners.empty();
      for (std::string_view host : entry.match->hosts) {
        takes_example |= host_fits(free_host_, host);
        while (!host.empty()) labels.emplace(take_until(host, '.'));
      }
    }
  }
  for (int number = 1; labels.contains(free_label_); ++number) free_label_ = fmt::format("x{}", number);
  if (takes_example) free_host_ = free_label_;
  listeners_.assign(listeners.begin(), listeners_matter_ ? listeners.end() : listeners.begin() + 1);
}

std::vector<std::pair<std::string, std::string_view>> RequestSearch::common_hosts(const Match& one,
                                                                                  const Match& other) const {
  if (one.hosts.empty() && other.hosts.empty()) return {{free_host_, ""}};
  std::vector<std::pair<std::string, std::string_view>> hosts;
  const auto add_those_within = [&](const Match& narrow, const Match& wide, bool unless_same) {
    for (const std::string& host : narrow.hosts) {
      const auto takes = [&](const std::string& pattern) {
        return host_fits(host, pattern) && !(unless_same && host == pattern);
      };
      if (wide.hosts.empty() || std::ranges::any_of(wide.hosts, takes))
        hosts.emplace_back(host.starts_with('*') ? free_label_ + host.substr(1) : host, host);
    }
  };
  add_those_within(one, other, false);
  add_those_within(other, one, true);
  return hosts;
}

RequestSearch::Result RequestSearch::find(RouteIndex from, RouteIndex to, std::size_t most_scopes) {
  static const Match anything;
  const std::array matches = {from ? routers_[0]->entries()[*from].match : &anything,
                              to ? routers_[1]->entries()[*to].match : &anything};
  std::vector<std::array<PathPattern, 2>> path_pairs;
  for (const PathPattern& one : matches[0]->path_patterns()) {
    for (const PathPattern& other : matches[1]->path_patterns()) {
      if (one.may_overlap(other)) path_pairs.push_back({one, other});
    }
  }
  Result result;
  for (const Listener& listener : listeners_) {
    if (!listens_on(*matches[0], listener.names[0]) || !listens_on(*matches[1], listener.names[1])) continue;
    for (const auto& [host, host_pattern] : common_hosts(*matches[0], *matches[1])) {
      for (const std::array<PathPattern, 2>& paths : path_pairs) {
        steps_ += steps_per_draft;
        if (is_exhausted()) return result.found == Found::yes ? result : Result{Found::too_hard};
        DraftRequest draft{.host = host, .tls = listener.tls};
        Refinement refinement(*this, listener, {from, to});
        const Found found = refinement.run(draft, matches, paths);
        if (result.winner.empty()) result.winner = refinement.first_winner();
        if (found == Found::too_hard && result.found == Found::no) result.found = found;
        if (found != Found::yes) continue;
        std::string scope = scope_of(host_pattern, paths[0], paths[1]);
        if (std::ranges::find(result.scopes, scope) == result.scopes.end())
          result.scopes.push_back(std::move(scope));
        if (std::exchange(result.found, found) != Found::yes) {
          result.sample = draft.sample(listeners_matter_ ? listener.port : 0, secrets_);
          if (listeners_matter_) result.sample.listener = listener.names[1];
        }
        if (result.scopes.size() == most_scopes) return result;
      }
    }
  }
  return result;
}

bool RequestSearch::for_each_overlap(const std::vector<bool>& marked_before,
                                     const std::vector<bool>& marked_after,
                                     const std::function<void(std::size_t, std::size_t)>& visit) {
  for (const std::size_t side : {1, 0}) {
    const std::vector<bool>& marked = side == 0 ? marked_before : marked_after;
    if (std::ranges::find(marked, true) == marked.end()) continue;
    const OverlapIndex others(*routers_[1 - side], solver_);
    for (std::size_t ours = 0; ours < marked.size() && !is_exhausted(); ++ours) {
      if (!marked[ours]) continue;
      for (const std::size_t theirs : others.overlapping(*routers_[side]->entries()[ours].match, steps_)) {
        if (side == 1) visit(theirs, ours);
        if (side == 0 && !marked_after[theirs]) visit(ours, theirs);
      }
    }
  }
  return !is_exhausted();
}

}  // namespace tidegate::routing
