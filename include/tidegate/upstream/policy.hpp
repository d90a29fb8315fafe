#pragma once

#include <optional>

#include "tidegate/base/random.hpp"
#include "tidegate/config/fields.hpp"
#include "tidegate/resilience/statuses.hpp"

namespace tidegate::upstream {

/// A route's keys override its upstream's, so each may be absent.
struct Timeouts {
  static Timeouts defaults() { return {2s, 30s, std::optional<Duration>{}, {}, std::optional<Duration>{}}; }
  void describe(config::Fields& fields);

  std::optional<Duration> connect;
  std::optional<Duration> response;
  /// The inner one is empty for "off".
  std::optional<std::optional<Duration>> attempt;
  std::optional<Duration> idle;
  /// The inner one is empty for "off".
  std::optional<std::optional<Duration>> total;
};

/// The results of an attempt that trigger a retry.
struct RetryOn {
  struct Format {
    static void read(const config::Node& node, config::Reader& reader, RetryOn& when);
    static void schema(JsonWriter& json);
    static void dump(config::Dump& json, const RetryOn& when);
  };

  bool connect = false;
  bool reset = false;
  bool timeout = false;
  resilience::Statuses statuses;
};

/// The wait before a retry at an endpoint that the request has tried.
struct Backoff {
  static Backoff defaults() { return {25ms, 250ms}; }
  void describe(config::Fields& fields);
  /// With these keys in place of its own.
  Backoff under(const Backoff& top) const;
  /// For one that has both keys. `waits` is how many came before.
  Duration draw(int waits, Random& random) const;

  std::optional<Duration> base;
  std::optional<Duration> max;
};

/// When a second attempt joins one that has no head yet.
struct Hedge {
  struct Format {
    static void read(const config::Node& node, config::Reader& reader, Hedge& hedge);
    static void schema(JsonWriter& json);
    static void dump(config::Dump& json, const Hedge& hedge);
  };

  /// Empty for the upstream's 95th percentile.
  std::optional<Duration> delay;
};

struct Retries {
  static Retries defaults() {
    return {2, RetryOn{true, true}, 20, 64 * 1024, false, Backoff::defaults(), std::optional<Hedge>{}};
  }
  void describe(config::Fields& fields);

  std::optional<int> max;
  std::optional<RetryOn> when;
  std::optional<double> budget_percent;
  std::optional<std::uint64_t> max_body;
  std::optional<bool> non_idempotent;
  /// The inner ones are empty for "off".
  std::optional<std::optional<Backoff>> backoff;
  std::optional<std::optional<Hedge>> hedge;
};

/// What a route says about calls to its upstreams.
struct Overrides {
  void describe(config::Fields& fields);

  std::optional<Timeouts> timeouts;
  /// The inner one is empty for "off".
  std::optional<std::optional<Retries>> retries;
};

/// The timeouts and retries in force for one route's calls to one upstream.
struct Policy {
  Policy(const Timeouts& timeouts, const std::optional<Retries>& retries, const Overrides& overrides);

  /// How the timeouts contradict each other, or empty text.
  std::string contradiction() const;

  Duration connect;
  Duration response;
  std::optional<Duration> attempt;
  /// Only an explicit one also bounds the wait for the head, so that raising `response` alone works.
  std::optional<Duration> idle;
  std::optional<Duration> total;
  int max_retries;
  RetryOn retry_on;
  double budget_percent;
  std::uint64_t max_body;
  bool non_idempotent;
  std::optional<Backoff> backoff;
  std::optional<Hedge> hedge;
};

}  // namespace tidegate::upstream
