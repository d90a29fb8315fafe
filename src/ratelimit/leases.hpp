#pragma once

#include <map>

#include "backlog.hpp"
#include "tidegate/net/resolver.hpp"
#include "tidegate/ratelimit/key_table.hpp"

namespace tidegate::ratelimit {

/// A redis_sync limit's keys. Workers decide on them, and they are settled with Redis in the background.
class Leases : public std::enable_shared_from_this<Leases> {
 public:
  Leases(const Rule& rule, std::shared_ptr<const RedisKeys> keys)
      : table_(rule), shared_keys_(std::move(keys)) {}

  std::shared_ptr<void> start_background_task(net::Resolver& resolver);

  Decision take(Hash128 key, const Rule& rule, std::int64_t cost, std::size_t max_keys);
  void refund(Hash128 key, std::int64_t cost, Micros charged_at);
  /// For the background task's worker. Reports the key at once, if it has anything to report.
  void settle(Hash128 key, std::function<void()> done);
  void reset(Hash128 key);
  const KeyTable<Lease>& table() const { return table_; }
  Backlog& backlog() { return backlog_; }

 private:
  struct Settlement {
    Rule rule;
    Lease::Report report;
    std::int64_t epoch;
    /// Who waits for the reply. Empty if it was lost, and the report is to be sent again.
    std::vector<std::function<void()>> waiting;
  };

  void send(Hash128 key, const Settlement& settlement);
  void take_grant(Hash128 key, const redis::Reply& reply);

  KeyTable<Lease> table_;
  const std::shared_ptr<const RedisKeys> shared_keys_;
  const RedisKeys& keys_ = *shared_keys_;
  Backlog backlog_{keys_};
  /// One for a key at most, so that Redis sees its epochs in order. Only the background task's worker uses
  /// it.
  std::map<std::pair<std::uint64_t, std::uint64_t>, Settlement> unanswered_;
};

}  // namespace tidegate::ratelimit
