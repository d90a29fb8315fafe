#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tidegate/balance/balancer.hpp"
#include "tidegate/discovery/instance.hpp"
#include "tidegate/discovery/target.hpp"
#include "tidegate/http/key.hpp"
#include "tidegate/http/pool.hpp"
#include "tidegate/net/address.hpp"
#include "tidegate/net/tls_context.hpp"
#include "tidegate/resilience/breaker.hpp"
#include "tidegate/resilience/bulkhead.hpp"
#include "tidegate/upstream/policy.hpp"
#include "tidegate/upstream/sticky.hpp"

namespace tidegate::upstream {

using discovery::EndpointAddress;
using discovery::EndpointOptions;

struct BalancerOptions {
  void describe(config::Fields& fields);
  const balance::Kind& kind() const { return balance::kinds()[type]; }
  bool is_ring() const { return kind().name == "consistent_hash"; }
  bool is_maglev() const { return kind().name == "maglev"; }

  std::size_t type = 0;
  http::Key key;
  balance::HashOptions hash_options;
  bool set_cookie = false;
};

struct HealthCheckOptions {
  enum class Type { http, tcp, grpc };

  void describe(config::Fields& fields);

  Type type = Type::http;
  std::string path = "/health";
  std::string host;
  std::string service;
  std::optional<std::uint16_t> port;
  Duration interval = 5s;
  Duration timeout = 2s;
  int healthy_after = 2;
  int unhealthy_after = 2;
};

struct EjectionOptions {
  void describe(config::Fields& fields);

  std::uint32_t connect_failures = 3;
  std::uint32_t errors = 5;
  Duration duration = 10s;
  Duration max_duration = 60s;
  double max_percent = 50;
};

struct PoolOptions : http::PoolSettings {
  void describe(config::Fields& fields);
};

enum class Protocol { http1, http2 };

struct Options {
  void describe(config::Fields& fields);
  /// All but where the endpoints come from.
  void describe_settings(config::Fields& fields);
  Policy policy(const Overrides& overrides = {}) const { return {timeouts, retries, overrides}; }
  bool uses_tls(const EndpointAddress& address) const;
  /// As far as the config tells.
  bool may_have_endpoints() const { return discover || !endpoints.empty(); }
  bool probes_grpc_over_http1() const {
    return health_check && health_check->type == HealthCheckOptions::Type::grpc &&
           protocol != Protocol::http2;
  }

  std::vector<EndpointOptions> endpoints;
  std::optional<discovery::Target> discover;
  Duration dns_refresh = 5s;
  Protocol protocol = Protocol::http1;
  std::optional<net::TlsClientOptions> tls;
  PoolOptions pool;
  BalancerOptions balancer;
  std::optional<StickyOptions> sticky;
  std::optional<Duration> slow_start;
  std::optional<HealthCheckOptions> health_check;
  std::optional<EjectionOptions> ejection = EjectionOptions{};
  Timeouts timeouts = Timeouts::defaults();
  std::optional<Retries> retries = Retries::defaults();
  std::optional<resilience::BreakerOptions> breaker = resilience::BreakerOptions{};
  std::optional<resilience::BulkheadOptions> bulkhead = resilience::BulkheadOptions{};
  config::Position at;
};

/// What lies under every upstream, key by key.
struct Defaults {
  struct Format : config::Object<Defaults> {
    static void read(const config::Node& node, config::Reader& reader, Defaults& defaults);
  };
  /// The format of an upstream.
  struct Applied : config::Shared<Options> {
    void read(const config::Node& node, config::Reader& reader, std::shared_ptr<Options>& options) const;

    const std::optional<Defaults>& defaults;
  };

  void describe(config::Fields& fields) { settings.describe_settings(fields); }

  Options settings;
  std::shared_ptr<const config::Node> node;
};

}  // namespace tidegate::upstream
