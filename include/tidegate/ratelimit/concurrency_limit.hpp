#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "tidegate/base/random.hpp"
#include "tidegate/base/spin_lock.hpp"
#include "tidegate/metrics/cells.hpp"
#include "tidegate/ratelimit/allowance.hpp"

namespace tidegate::ratelimit {

/// How many requests each key has in flight. A key is there only while it has one. For any thread.
class InFlight {
 public:
  enum class Outcome { allowed, limited };
  static constexpr std::array<std::string_view, 2> outcome_names = {"allowed", "limited"};

  struct Totals {
    std::size_t keys = 0;
    std::int64_t requests = 0;
  };

  bool try_acquire(Hash128 key, std::int64_t limit);
  void release(Hash128 key);
  std::int64_t count_of(Hash128 key);
  Totals totals();

  metrics::Counters<outcome_names.size()> outcomes;

 private:
  struct alignas(cache_line) Shard {
    SpinLock lock;
    boost::unordered_flat_map<std::uint64_t, std::int64_t> counts;
  };

  std::uint64_t id_of(Hash128 key) const { return mix_with_secret(key, secret_); }
  Shard& shard_of(std::uint64_t id) { return shards_[id % shards_.size()]; }

  const std::uint64_t secret_ = random_seed();
  std::array<Shard, 16> shards_;
};

/// One named limit, as one config has it. Every concurrency_limit filter of that name shares it.
struct ConcurrencyLimit {
  AllowanceOptions options;
  std::shared_ptr<InFlight> in_flight;
  /// Where it is first written.
  config::Position at;
  Allowances allowances{options};
};

}  // namespace tidegate::ratelimit
