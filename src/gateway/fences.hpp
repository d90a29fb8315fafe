#pragma once

#include "tidegate/filters/chain.hpp"
#include "tidegate/gateway/options.hpp"
#include "tidegate/routing/solver.hpp"

namespace tidegate::gateway {

/// Reports what an included file does that its `include` entry does not allow.
class Fences {
 public:
  Fences(const Options& options, config::Reader& reader) : options_(options), reader_(reader) {}

  void check_route(const proxy::RouteOptions& route, const filters::Chain& chain);

  /// `place` is the one that decides the name: the limit's own, or that of the route that it is named after.
  void add_limit(std::string_view name, const config::Place& place);
  /// Once all are added.
  void check_limits() const;

 private:
  void check_tenant_route(const proxy::RouteOptions& route, const filters::Chain& chain) const;
  void check_hosts(const proxy::RouteOptions& route, const IncludeOptions& fence) const;
  void check_paths(const proxy::RouteOptions& route, const IncludeOptions& fence);
  void refuse(const proxy::RouteOptions& route, const IncludeOptions& fence, std::string_view what,
              std::string_view allowed) const;

  const Options& options_;
  config::Reader& reader_;
  routing::Solver solver_;
  /// By name and then by document.
  std::map<std::string, std::map<std::uint32_t, config::Place>, std::less<>> limits_;
};

}  // namespace tidegate::gateway
