#include <stdexcept>

#include "tidegate/ratelimit/local_store.hpp"

// A part is the table's secret, the part's number and its count of keys. Each key then has its id, its limit,
// its burst, whether it was refused, the size of its state, and the state.
// An entry of the journal is the two halves of the key's hash, its limit, its burst, the cost and the time.

namespace tidegate::ratelimit {

namespace {

constexpr std::size_t part_head_size = 3;
constexpr std::size_t key_head_size = 5;
constexpr std::size_t entry_size = 6;

std::span<const std::int64_t> take_words(std::span<const std::int64_t>& rest, std::uint64_t count) {
  if (count > rest.size()) throw std::runtime_error("a limit's usage is cut short");
  return std::exchange(rest, rest.subspan(count)).first(count);
}

/// No count and no time is outside this range, in which their sums cannot overflow.
std::span<const std::int64_t> checked(std::span<const std::int64_t> amounts) {
  constexpr std::int64_t most = 10 * unlimited;
  if (std::ranges::any_of(amounts, [](std::int64_t amount) { return amount < 0 || amount > most; }))
    throw std::runtime_error("a limit's usage is out of range");
  return amounts;
}

std::int64_t to_word(std::uint64_t bits) {
  return static_cast<std::int64_t>(bits);
}

}  // namespace

LocalStore::Words LocalStore::save_part(std::size_t part) {
  return with_table([&](auto& table) {
    Words words{to_word(table.secret()), to_word(part), 0};
    table.visit_shard(part, [&](const auto& slots) {
      for (const auto& slot : slots) {
        if (slot.id == 0) continue;
        ++words[part_head_size - 1];
        words.insert(words.end(), {to_word(slot.id), slot.limit, slot.burst, slot.refused, 0});
        const std::size_t state_begins = words.size();
        slot.state.save(words);
        words[state_begins - 1] = to_word(words.size() - state_begins);
      }
      saved_parts_ = part + 1;
    });
    if (words.size() == part_head_size) words.clear();
    return words;
  });
}

void LocalStore::restore_part(std::span<const std::int64_t> words, std::size_t max_keys, Micros now) {
  const auto head = take_words(words, part_head_size);
  with_table([&]<class State>(KeyTable<State>& table) {
    table.set_secret(head[0]);
    table.expect(static_cast<std::uint64_t>(head[1]) % part_count,
                 std::min<std::uint64_t>(head[2], words.size() / key_head_size), now);
    while (!words.empty()) {
      const auto key = take_words(words, key_head_size);
      table.restore(
          {static_cast<std::uint64_t>(key[0]), static_cast<std::uint32_t>(key[1]),
           static_cast<std::uint32_t>(key[2]), key[3] != 0, State::load(checked(take_words(words, key[4])))},
          max_keys, now);
    }
  });
}

void LocalStore::journal(Hash128 key, const Rule& rule, std::int64_t cost, Micros at) {
  if (with_table([&](auto& table) { return table.shard_index(key); }) >= saved_parts_) return;
  const std::lock_guard lock(journal_mutex_);
  if (journal_.size() < max_journal_entries * entry_size)
    journal_.insert(journal_.end(), {to_word(key.high), to_word(key.low), rule.limit, rule.burst, cost, at});
}

LocalStore::Words LocalStore::take_journal() {
  const std::lock_guard lock(journal_mutex_);
  return std::exchange(journal_, {});
}

void LocalStore::stop_journal() {
  saved_parts_ = 0;
  take_journal();
}

void LocalStore::replay_journal(std::span<const std::int64_t> words, std::size_t max_keys) {
  while (!words.empty()) {
    const auto entry = take_words(words, entry_size);
    Hash128 key{};
    key.high = entry[0];
    key.low = entry[1];
    const Rule rule{rule_.algorithm, rule_.per, entry[2], entry[3], rule_.calendar};
    const std::int64_t cost = entry[4];
    const Micros at = entry[5];
    checked(std::array{rule.limit, rule.burst, at});
    if (cost < 0 && cost >= -max_limit) refund(key, -cost, at);
    const std::int64_t highest_cost = rule.algorithm == Algorithm::leaky_bucket ? max_limit : rule.capacity();
    if (cost > 0 && cost <= highest_cost && rule.limit > 0) take(key, rule, cost, at, max_keys);
  }
}

}  // namespace tidegate::ratelimit
