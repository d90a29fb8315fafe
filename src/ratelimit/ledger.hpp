#pragma once

#include "backlog.hpp"
#include "tidegate/net/resolver.hpp"
#include "tidegate/ratelimit/account.hpp"
#include "tidegate/ratelimit/local_store.hpp"

namespace tidegate::ratelimit {

/// The keys of a limit that Redis decides on, and that the gateway carries through an outage. For any worker.
class Ledger : public std::enable_shared_from_this<Ledger> {
 public:
  struct Charge {
    Hash128 key;
    Rule rule;
    std::int64_t cost;
    std::size_t max_keys;
  };

  Ledger(const Rule& rule, std::shared_ptr<const RedisKeys> keys)
      : accounts_(rule), shares_(rule.algorithm, rule.per, rule.calendar), shared_keys_(std::move(keys)) {}

  std::shared_ptr<void> start_background_task(net::Resolver& resolver);

  /// Books what the key owes first. `done` may run at once.
  void take_in_redis(const Charge& charge, redis::OnReply done);
  void refund_in_redis(const Charge& charge, Micros charged_at);
  /// From this gateway's share of what Redis last said was left.
  Decision take_locally(const Charge& charge);
  void refund_locally(const Charge& charge, Micros charged_at);
  /// `done` learns whether a booking that was due has been confirmed, and may run at once.
  void book(Hash128 key, std::function<void(bool is_booked)> done);
  void reset(Hash128 key);

  std::size_t size() const { return std::max(accounts_.size(), shares_.size()); }
  std::uint64_t evictions() const { return std::max(accounts_.evictions(), shares_.evictions()); }
  Backlog& backlog() { return backlog_; }

 private:
  /// Runs `use(account)` under its lock, and has any debt booked later.
  void update(const Charge& charge, const auto& use);
  void book_later(Account& account, std::size_t bound);

  KeyTable<Account> accounts_;
  LocalStore shares_;
  const std::shared_ptr<const RedisKeys> shared_keys_;
  const RedisKeys& keys_ = *shared_keys_;
  Backlog backlog_{keys_};
};

}  // namespace tidegate::ratelimit
