#pragma once

#include "tidegate/http/key.hpp"
#include "tidegate/upstream/upstream.hpp"

namespace tidegate::proxy {

/// A route's `split` and the keys that go with it.
struct SplitOptions {
  void describe(config::Fields& fields);

  config::Named<std::uint32_t> weights;
  /// Without parts, each request is drawn anew.
  http::Key key{{}};
  std::optional<http::Attribute> override_key;
  bool fails_over = false;
};

/// One of a route's upstreams.
struct Destination {
  Destination(upstream::UpstreamClient client, std::uint32_t share, bool lists_any_endpoint)
      : upstream_client(std::move(client)),
        weight(share),
        name_hash(hash64(name())),
        lists_endpoints(lists_any_endpoint) {}

  const std::string& name() const { return upstream_client.upstream->name; }
  /// Whether its breaker would let a call pass, and it has an endpoint that is not known to fail.
  bool takes_calls() const;

  upstream::UpstreamClient upstream_client;
  std::uint32_t weight;
  std::uint64_t name_hash;
  bool lists_endpoints;
};

struct SplitChoice {
  enum class By { draw, key, override_key, sign_in };

  const Destination* destination;
  By by;
  bool failed_over = false;
};

SplitChoice choose_in_split(std::span<const Destination> destinations, const SplitOptions& options,
                            http::Exchange& exchange);

}  // namespace tidegate::proxy
