#pragma once

#include <functional>
#include <map>

#include "tidegate/routing/router.hpp"
#include "tidegate/routing/solver.hpp"

namespace tidegate::routing {

/// Finds the routes of a router that may share a request with a match, without trying them all.
class OverlapIndex {
 public:
  OverlapIndex(const Router& router, Solver& solver);

  /// In order. It adds its work to `steps`.
  std::vector<std::size_t> overlapping(const Match& match, std::size_t& steps) const;

 private:
  /// Routes by one thing that they ask to be exactly so, such as the host; and then by its value.
  using Routes = std::map<std::string, TextMap<std::vector<std::size_t>>>;

  struct Node {
    std::map<std::string, std::unique_ptr<Node>, std::less<>> literals;
    std::unique_ptr<Node> any;
    /// Those whose paths end here, and those whose paths may also go on.
    Routes closed;
    Routes open;
    /// Those whose paths go on, by what the next segment starts with.
    std::map<std::string, Routes, std::less<>> starts;
  };
  struct Query;

  const Router& router_;
  Solver& solver_;
  Node root_;
};

}  // namespace tidegate::routing
