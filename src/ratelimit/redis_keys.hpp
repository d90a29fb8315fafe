#pragma once

#include <fmt/format.h>

#include "tidegate/base/hash.hpp"
#include "tidegate/net/worker.hpp"
#include "tidegate/ratelimit/scripts.hpp"
#include "tidegate/redis/client.hpp"

namespace tidegate::ratelimit {

/// Where in Redis one limit's keys are.
class RedisKeys {
 public:
  RedisKeys(std::shared_ptr<redis::Client> first, std::string stem) : stem_(std::move(stem)) {
    use(std::move(first));
  }

  /// For the reload that brings another client, as a new password does. What is owed to Redis outlasts that.
  void use(std::shared_ptr<redis::Client> next) {
    client_ = next.get();
    kept_ = std::move(next);
  }

  redis::Client& client() const { return *client_.load(std::memory_order_acquire); }
  std::string name_of(Hash128 key) const {
    return fmt::format("{}:{:016x}{:016x}", stem_, key.high, key.low);
  }
  bool can_reach(Hash128 key) const { return client().up() || client().serves(name_of(key)); }
  Micros now() const { return client().clock(net::now()); }
  scripts::Call call(std::int64_t epoch = 0) const { return {now(), client().gateway, epoch}; }

  template <std::string (*source)(Algorithm, std::string_view)>
  void run(const Rule& rule, Hash128 key, const scripts::Numbers& arguments, redis::OnReply done) const {
    static const redis::Script counting(source(Algorithm::token_bucket, scripts::redis_clock()));
    static const redis::Script logging(source(Algorithm::sliding_log, scripts::redis_clock()));
    client().run(rule.algorithm == Algorithm::sliding_log ? logging : counting, name_of(key), arguments,
                 std::move(done));
  }

 private:
  const std::string stem_;
  std::atomic<redis::Client*> client_;
  /// The one before lasts as long as its config, and so until every worker has seen this one.
  std::shared_ptr<redis::Client> kept_;
};

}  // namespace tidegate::ratelimit
