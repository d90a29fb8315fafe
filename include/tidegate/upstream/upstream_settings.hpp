#pragma once

#include <memory>

#include "tidegate/upstream/options.hpp"

namespace tidegate::upstream {

/// How an upstream is called under one config. It never changes, and requests in flight keep it.
struct UpstreamSettings {
  UpstreamSettings(std::shared_ptr<const Options> from, std::uint64_t max_header_size)
      : options(std::move(from)),
        pool_settings(options->pool),
        failure_statuses(options->breaker.value_or(resilience::BreakerOptions{}).failure_statuses),
        hashes(options->balancer.kind().hashes),
        watches_load(options->balancer.kind().watches_load || options->balancer.hash_options.max_load) {
    pool_settings.max_header_size = max_header_size;
  }

  std::shared_ptr<const Options> options;
  http::PoolSettings pool_settings;
  resilience::Statuses failure_statuses;
  bool hashes;
  bool watches_load;
};

}  // namespace tidegate::upstream
