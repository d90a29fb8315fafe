#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "tidegate/routing/match.hpp"

namespace tidegate::routing {

/// Finds a request's route. Its cost does not grow with the number of routes, but for those with a regex or
/// with the same host and path.
class Router {
 public:
  struct Entry {
    /// Outlives the router.
    const Match* match;
    /// Whether a CORS preflight is matched by the method that it asks about.
    bool takes_preflights = false;
  };

  /// What routes are indexed by.
  struct Address {
    std::string_view listener;
    std::string_view host;
    std::string_view path;
  };

  /// Indexes are positions in `entries`, whose order breaks ties.
  explicit Router(std::vector<Entry> entries);
  ~Router();

  std::optional<std::size_t> find(const Address& address, const http::Request& request) const;

  /// Each route whose listener, host and path fit, best first.
  std::vector<std::size_t> candidates(const Address& address) const;

  std::optional<Match::Unmet> first_unmet(std::size_t index, const http::Request& request) const;

  /// Whether the request that a preflight asks about may meet the route's conditions.
  bool may_follow(std::size_t index, const http::Request& preflight) const;

  /// Pairs of a route that can never match, and the route that always wins over it.
  std::vector<std::pair<std::size_t, std::size_t>> shadowed() const;

 private:
  struct Tables;

  std::vector<Entry> entries_;
  std::unique_ptr<Tables> tables_;
};

/// Which rule of precedence puts one route that fits a request before another that does.
std::string_view why_outranked(const Match& winner, const Match& loser, std::string_view host);

bool is_preflight(const http::Request& request);

/// Whether a preflight names the header among those that its request will have.
bool asks_to_send(const http::Request& preflight, std::string_view header);

}  // namespace tidegate::routing
