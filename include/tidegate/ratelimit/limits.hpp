#pragma once

#include "tidegate/base/log.hpp"
#include "tidegate/metrics/cells.hpp"
#include "tidegate/ratelimit/limit_options.hpp"
#include "tidegate/ratelimit/local_store.hpp"
#include "tidegate/redis/client.hpp"
#include "tidegate/runtime/state_store.hpp"

namespace tidegate::ratelimit {

class Backlog;
class Leases;
class Ledger;
class RedisKeys;

/// The time for limits in this process: the Unix epoch's, but it never steps.
Micros limit_clock();

/// One named limit, with its state, as one config has it. Every rate_limit filter of that name shares it.
class Limit {
 public:
  enum class Outcome { allowed, delayed, limited, dry_run };
  static constexpr std::array<std::string_view, 4> outcome_names = {"allowed", "delayed", "limited",
                                                                    "dry_run"};

  struct Counts {
    metrics::Counters<outcome_names.size()> outcomes;
    log::Throttle dry_run_notice;
  };

  /// One request's charge against the limit.
  struct Charge {
    enum class ChargedTo { nowhere, local, lease, redis, ledger };

    const Limit* limit;
    Hash128 key;
    Rule rule;
    std::int64_t cost;
    Decision decision{};
    /// Where the decision was made.
    ChargedTo charged_to = ChargedTo::nowhere;
  };

  Limit(LimitOptions settings, runtime::StateStore& state, std::shared_ptr<redis::Client> client);

  Charge charge_for(const http::Exchange& exchange, std::int64_t cost) const;
  Rule rule_for(Hash128 key, std::string_view plan) const;
  void take_locally(Charge& charge, Micros now) const;
  Decision peek_locally(const Charge& charge) const;
  /// These two follow on_store_error if Redis is down, and may leave the charge unrecorded.
  void take_from_lease(Charge& charge) const;
  /// `done` may run at once.
  void ask_redis(const Charge& charge, redis::OnReply done) const;
  void take_reply(Charge& charge, const redis::Reply& reply) const;
  void refund(Charge& charge) const;
  /// Tells how a key stands, and with `resets` then clears it. For the worker that runs the background tasks.
  /// `done` may run at once, and gets nothing if Redis cannot be reached.
  void read(Hash128 key, const Rule& rule, bool resets,
            std::function<void(const std::optional<Reading>&)> done) const;

  bool redis_starting() const { return redis_->starting(); }
  const net::Event& redis_started() const { return redis_->started(); }
  Duration redis_timeout() const { return redis_->timeout; }
  std::size_t keys() const;
  std::uint64_t evictions() const;
  /// Keys with usage that Redis has not been told of.
  std::size_t unbooked_keys() const;
  /// Does not wait for the next sync_interval. For the worker that runs the background tasks.
  void book_now() const;
  /// Null unless it has `store: local`.
  std::shared_ptr<LocalStore> local_store() const;

  const LimitOptions options;
  /// Usage carries over a reload for as long as this stays the same.
  const std::string identity;
  /// The name as a string of a structured header.
  const std::string quoted_name;
  const std::shared_ptr<Counts> counts;

 private:
  struct LocalState;

  void take_without_redis(Charge& charge) const;
  Backlog* backlog() const;

  const Rule rule_ = options.rule();
  const Allowances allowances_{options};
  std::shared_ptr<LocalState> local_state_;
  std::shared_ptr<redis::Client> redis_;
  std::shared_ptr<const RedisKeys> redis_keys_;
  /// For `store: redis` with `on_store_error: local`.
  std::shared_ptr<Ledger> ledger_;
  std::shared_ptr<Leases> leases_;
};

}  // namespace tidegate::ratelimit
