#pragma once

#include "tidegate/base/spin_lock.hpp"
#include "tidegate/net/resolver.hpp"
#include "tidegate/ratelimit/key_table.hpp"
#include "tidegate/ratelimit/lease.hpp"
#include "tidegate/redis/client.hpp"

namespace tidegate::ratelimit {

/// The name in Redis of one of a limit's keys.
std::string redis_key(std::string_view key_prefix, Hash128 key);

/// A redis_sync limit's keys. Workers decide on them, and they are settled with Redis in the background.
class Leases : public std::enable_shared_from_this<Leases> {
 public:
  Leases(const Rule& rule, std::shared_ptr<redis::Client> redis, std::string key_prefix);

  std::shared_ptr<void> start_background_task(net::Resolver& resolver);

  Decision take(Hash128 key, const Rule& rule, std::int64_t cost, std::size_t max_keys);
  void refund(Hash128 key, std::int64_t cost, Micros charged_at);
  const KeyTable<Lease>& table() const { return table_; }

 private:
  class Settler;

  KeyTable<Lease> table_;
  std::shared_ptr<redis::Client> redis_;
  std::string key_prefix_;
  SpinLock lock_;
  /// The keys that have usage or demand to report to Redis.
  std::vector<Hash128> unsettled_;
};

}  // namespace tidegate::ratelimit
