#pragma once

#include "tidegate/routing/router.hpp"
#include "tidegate/routing/sample_request.hpp"
#include "tidegate/routing/solver.hpp"

namespace tidegate::routing {

/// A route's index in its router, or nothing for "no route".
using RouteIndex = std::optional<std::size_t>;

/// Finds a request that one router gives to one route, and another router to another.
///
/// It starts from the plainest request that fits both routes, and asks the routers. Each time a third route
/// wins, it tries every way to break one of that route's conditions. So a sample is always one that the
/// routers have confirmed, and "no" means that none exists. CORS preflights are left out: they follow their
/// requests.
class RequestSearch {
 public:
  /// One that clients can reach under both routers.
  struct Listener {
    /// Under each of them.
    std::array<std::string_view, 2> names;
    std::uint16_t port = 0;
    bool tls = false;
  };

  struct Result {
    Found found = Found::no;
    SampleRequest sample;
    /// Each host and path of the two routes where there are such requests, as in "*.example.com/api/...". The
    /// sample is in the first.
    std::vector<std::string> scopes;
    /// The first route that was in the way, if any was.
    std::string_view winner;
  };

  /// Values in `secrets` are hidden in samples. After `max_steps` of work, every search is too hard.
  RequestSearch(const Router& before, const Router& after, std::span<const Listener> listeners,
                TextSet secrets, std::size_t max_steps);

  /// At least one of the two is a route.
  Result find(RouteIndex from, RouteIndex to, std::size_t most_scopes = 1);

  /// Calls `visit(from, to)` once for each pair of routes that may share a request, and of which at least one
  /// is marked. Returns false if it ran out of steps.
  bool for_each_overlap(const std::vector<bool>& marked_before, const std::vector<bool>& marked_after,
                        const std::function<void(std::size_t, std::size_t)>& visit);

  bool is_exhausted() const { return steps_ + solver_.steps() > max_steps_; }

 private:
  class Refinement;

  /// The least particular name that fits both, for each pair of their hosts that has one; and the narrower of
  /// the two.
  std::vector<std::pair<std::string, std::string_view>> common_hosts(const Match& one,
                                                                     const Match& other) const;

  std::array<const Router*, 2> routers_;
  std::vector<Listener> listeners_;
  bool listeners_matter_ = false;
  TextSet secrets_;
  /// No route names either of these.
  std::string free_label_ = "x";
  std::string free_host_ = "example.com";
  Solver solver_;
  std::size_t steps_ = 0;
  std::size_t max_steps_;
};

}  // namespace tidegate::routing
