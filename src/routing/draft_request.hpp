#pragma once

#include <map>

#include "tidegate/routing/request_search.hpp"

namespace tidegate::routing {

/// A request in the making: for each part, what it must and must not be, and a value that will do.
struct DraftRequest {
  template <class Condition, class Value>
  struct Part {
    Solver::Demands<Condition> demands;
    Value value;
  };
  using NamedPart = Part<const ValueCondition*, std::optional<std::string>>;

  /// Adds one condition to a draft, as wanted or not, and finds a value for its part again.
  using Constraint = std::function<Found(DraftRequest&, bool is_wanted)>;

  /// All that the match asks, beside its listener and host.
  static std::vector<Constraint> constraints_of(const Match& match, const PathPattern& pattern,
                                                Solver& solver);

  /// As routes see it. It borrows the draft's method.
  void fill(http::Request& request) const;
  /// With a port, the URL points at that listener.
  SampleRequest sample(std::uint16_t port, const TextSet& secrets) const;

  std::string host;
  bool tls = false;
  Part<PathPattern, std::string> path;
  Part<std::span<const std::string>, std::string> method{{}, SampleRequest().method};
  Part<std::span<const net::Cidr>, net::Ip> client{{}, net::Ip::from(SampleRequest().client).value()};
  /// Headers are under their names in lower case.
  std::map<std::pair<Solver::ValueOf, std::string>, NamedPart> named;
};

}  // namespace tidegate::routing
