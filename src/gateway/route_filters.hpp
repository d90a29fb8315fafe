#pragma once

#include <memory>
#include <string>

#include "tidegate/base/text.hpp"
#include "tidegate/filters/chain.hpp"
#include "tidegate/filters/context.hpp"
#include "tidegate/gateway/snapshot.hpp"

namespace tidegate::gateway {

/// Makes a route's layers of its chain. A filter may be shared by many routes, and give each its own copy.
class RouteFilters {
 public:
  RouteFilters(Snapshot& snapshot, filters::Context& context) : snapshot_(snapshot), context_(context) {}

  /// The route must stay where it is.
  void add_layers(proxy::Route& route, const filters::Chain& chain);

 private:
  using Identities = TextMap<std::uint64_t>;

  std::function<std::uint64_t(http::Exchange&)> upstream_identity(const proxy::Route& route);
  static std::uint64_t identity_of(const proxy::RouteOptions& route);
  std::uint64_t identity_of(const std::string& name, const upstream::Options& options) const;

  Snapshot& snapshot_;
  filters::Context& context_;
  /// Of all upstreams. Null until a filter asks.
  std::shared_ptr<Identities> identities_;
};

}  // namespace tidegate::gateway
