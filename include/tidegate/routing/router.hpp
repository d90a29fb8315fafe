#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "tidegate/routing/match.hpp"

namespace tidegate::routing {

/// Finds a request's route. Its cost does not grow with the number of routes, but for those with the same
/// host and path.
class Router {
 public:
  struct Entry {
    /// These two outlive the router.
    std::string_view name;
    const Match* match;
    int priority = 0;
    /// Whether a CORS preflight is matched by the method that it asks about.
    bool takes_preflights = false;
  };

  /// Where a request goes, and where it comes from.
  struct Address {
    std::string_view listener;
    std::string_view host;
    std::string_view path;
    const net::Ip& client;
  };

  /// Indexes are positions in `entries`, whose order breaks ties.
  explicit Router(std::vector<Entry> entries);
  ~Router();

  const std::vector<Entry>& entries() const { return entries_; }
  bool has_priorities() const { return has_priorities_; }

  /// It adds to `tried` how many routes had their conditions checked.
  std::optional<std::size_t> find(const Address& address, const http::Request& request,
                                  std::size_t* tried = nullptr) const;

  /// Each route whose listener, host and path fit, best first.
  std::vector<std::size_t> candidates(const Address& address) const;

  std::optional<Match::Unmet> first_unmet(std::size_t index, const Address& address,
                                          const http::Request& request) const;

  /// Whether the request that a preflight asks about may meet the route's conditions.
  bool may_follow(std::size_t index, const Address& address, const http::Request& preflight) const;

  /// Pairs of a route that can never match, and the route with its host and path that always wins over it.
  std::vector<std::pair<std::size_t, std::size_t>> shadowed() const;

  /// Which rule of precedence puts one route that fits the address before another that does.
  std::string_view why_outranked(std::size_t winner, std::size_t loser, const Address& address) const;

 private:
  struct Tables;

  std::vector<Entry> entries_;
  std::unique_ptr<Tables> tables_;
  bool has_priorities_ = false;
};

bool is_preflight(const http::Request& request);

/// Whether a preflight names the header among those that its request will have.
bool asks_to_send(const http::Request& preflight, std::string_view header);

}  // namespace tidegate::routing
