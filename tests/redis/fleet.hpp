#pragma once

#include <cmath>
#include <deque>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "support/redis_server.hpp"
#include "support/traffic.hpp"

namespace tidegate::test {

/// A `redis` block. Its timeout is one that a busy machine does not meet by accident.
inline std::string redis_block(const std::string& keys, const std::string& timeout = "5s") {
  return "redis: {" + keys + ", timeout: " + timeout + "}\n";
}

inline std::string url_of(const RedisServer& server) {
  return "url: \"" + server.url() + "\"";
}

/// A limit in Redis that refuses when Redis fails, so that no failure passes for a decision.
inline std::string strict_limit(const std::string& keys) {
  return limit_of("store: redis, on_store_error: deny, " + keys);
}

inline bool reaches_redis(const TestGateway& gateway) {
  return await_shown(gateway, "redis/up", "true") == "true";
}

/// Sends requests until one is limited, whatever else happens to some. Gives how many were admitted, or -1 if
/// none was limited.
inline int admitted_until_limited(const TestGateway& gateway, const Request& request = {}) {
  int admitted = 0;
  const bool limited = eventually([&] {
    const int status = gateway.fetch(request).status;
    if (status == 200) ++admitted;
    return status == 429;
  });
  return limited ? admitted : -1;
}

/// Gateways of one config, each started once the one before it has reached Redis.
class Fleet {
 public:
  explicit Fleet(const std::string& text, int size = 3) {
    for (int i = 0; i < size; ++i) EXPECT_TRUE(reaches_redis(gateways_.emplace_back(text)));
  }

  TestGateway& operator[](std::size_t index) { return gateways_.at(index); }

  /// Starts calls on the gateways in turn.
  std::vector<Call> start(std::size_t count, const Request& request = {}) const {
    std::vector<Call> calls;
    while (calls.size() < count) calls.push_back(gateways_[calls.size() % gateways_.size()].start(request));
    return calls;
  }

  Tally flood(std::size_t count, const Request& request = {}) const {
    std::vector<Call> calls = start(count, request);
    return tally(calls);
  }

  /// Over the gateways that have the series, and NaN if none has.
  double total(const std::string& series) const {
    double sum = NAN;
    for (const TestGateway& each : gateways_) {
      if (const double value = each.metric(series); !std::isnan(value))
        sum = std::isnan(sum) ? value : sum + value;
    }
    return sum;
  }

 private:
  std::deque<TestGateway> gateways_;
};

}  // namespace tidegate::test
