#pragma once

#include <memory>

#include "tidegate/ratelimit/key_table.hpp"
#include "tidegate/ratelimit/sliding_log.hpp"
#include "tidegate/ratelimit/usage.hpp"

namespace tidegate::ratelimit {

/// One limit's keys in this process, under any of the algorithms. For any thread.
class LocalStore {
 public:
  using Words = std::vector<std::int64_t>;

  static constexpr std::size_t part_count = KeyTable<Usage>::shard_count;
  /// Charges that wait for `take_journal`. Further ones are not handed over.
  static constexpr std::size_t max_journal_entries = 100'000;

  LocalStore(Algorithm algorithm, Micros per, const Calendar* calendar = nullptr);

  Decision take(Hash128 key, const Rule& rule, std::int64_t cost, Micros now, std::size_t max_keys);
  /// What `take` would say.
  Decision peek(Hash128 key, const Rule& rule, std::int64_t cost, Micros now);
  void refund(Hash128 key, std::int64_t cost, Micros charged_at);
  Reading read(Hash128 key, const Rule& rule, Micros now);
  void reset(Hash128 key, Micros now);
  /// Makes it as if the key had taken `level` at that time, and nothing else.
  void restore(Hash128 key, const Rule& rule, std::int64_t level, Micros at, std::size_t max_keys);
  void sweep(Micros now);
  std::size_t size() const { return logs_ ? logs_->size() : usages_->size(); }
  std::uint64_t evictions() const { return logs_ ? logs_->evictions() : usages_->evictions(); }

  // An upgrade copies the keys to the next process part by part, and then the charges that came later.

  /// Parts are saved in order. From then on, the charges and refunds of this part's keys go into the journal.
  /// It gives nothing for a part with no keys.
  Words save_part(std::size_t part);
  Words take_journal();
  void stop_journal();
  /// For a store with the same algorithm and period, before it is used. These two throw std::runtime_error
  /// if the words are malformed.
  void restore_part(std::span<const std::int64_t> words, std::size_t max_keys, Micros now);
  void replay_journal(std::span<const std::int64_t> words, std::size_t max_keys);

 private:
  /// A negative cost is a refund. It needs the key's lock.
  void journal(Hash128 key, const Rule& rule, std::int64_t cost, Micros at);
  auto with_table(const auto& use) { return logs_ ? use(*logs_) : use(*usages_); }

  const Rule rule_;
  std::unique_ptr<KeyTable<Usage>> usages_;
  std::unique_ptr<KeyTable<SlidingLog>> logs_;
  std::atomic<std::size_t> saved_parts_ = 0;
  std::mutex journal_mutex_;
  Words journal_;
};

}  // namespace tidegate::ratelimit
