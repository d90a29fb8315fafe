#include <algorithm>
#include <cmath>
#include <list>
#include <random>
#include <unordered_map>

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tidegate/base/hash.hpp"
#include "tidegate/cache/s3_fifo.hpp"

namespace tidegate::test {
namespace {

using cache::S3Fifo;

/// Of equally large things.
class S3FifoCache {
 public:
  explicit S3FifoCache(std::size_t capacity) : capacity_(capacity) {}

  bool use(std::uint64_t key) {
    if (const auto found = items_.find(key); found != items_.end()) {
      found->second.note_hit();
      return true;
    }
    if (items_.size() == capacity_) {
      auto& victim = static_cast<Item&>(*order_.choose_victim([](const S3Fifo::Node&) { return false; }));
      order_.erase(victim);
      items_.erase(victim.key);
    }
    items_[key].key = key;
    order_.insert(items_[key], mix(key));
    return false;
  }

 private:
  struct Item : S3Fifo::Node {
    std::uint64_t key = 0;
  };

  std::size_t capacity_;
  std::unordered_map<std::uint64_t, Item> items_;
  S3Fifo order_;
};

class LruCache {
 public:
  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}

  bool use(std::uint64_t key) {
    const auto [place, is_new] = places_.try_emplace(key);
    if (!is_new) keys_.erase(place->second);
    place->second = keys_.insert(keys_.end(), key);
    if (keys_.size() > capacity_) {
      places_.erase(keys_.front());
      keys_.pop_front();
    }
    return !is_new;
  }

 private:
  std::size_t capacity_;
  std::list<std::uint64_t> keys_;
  std::unordered_map<std::uint64_t, std::list<std::uint64_t>::iterator> places_;
};

/// Over 20,000 keys. After each 10,000 requests comes a scan of 2,000 new ones.
std::vector<std::uint64_t> zipf_with_scans(double skew) {
  std::vector<double> weights;
  for (int rank = 1; rank <= 20'000; ++rank) weights.push_back(std::pow(rank, -skew));
  std::discrete_distribution<std::uint64_t> zipf(weights.begin(), weights.end());
  std::mt19937 random(7);
  std::vector<std::uint64_t> trace;
  for (std::uint64_t step = 0; step < 120'000; ++step)
    trace.push_back(step % 12'000 < 10'000 ? zipf(random) : weights.size() + step);
  return trace;
}

template <class Cache>
double hit_ratio(Cache cache, const std::vector<std::uint64_t>& trace) {
  return static_cast<double>(
             std::ranges::count_if(trace, [&](std::uint64_t key) { return cache.use(key); })) /
         static_cast<double>(trace.size());
}

TEST(Eviction, HitsAtLeastAsOftenAsLruOnAZipfTraceWithScans) {
  for (const double skew : {0.7, 0.9, 1.1}) {
    const std::vector<std::uint64_t> trace = zipf_with_scans(skew);
    for (const std::size_t capacity : {200, 2000}) {
      const double own = hit_ratio(S3FifoCache(capacity), trace);
      const double lru = hit_ratio(LruCache(capacity), trace);
      EXPECT_GE(own, lru) << skew << " " << capacity;
      RecordProperty(fmt::format("skew_{}_capacity_{}", skew, capacity),
                     fmt::format("{:.3f} against {:.3f}", own, lru));
    }
  }
}

TEST(Eviction, KeepsWhatWasUsedTwiceThroughAScan) {
  S3FifoCache cache(100);
  for (std::uint64_t key = 0; key < 100; ++key) cache.use(key / 2);
  for (std::uint64_t key = 1000; key < 5000; ++key) cache.use(key);
  for (std::uint64_t key = 0; key < 50; ++key) EXPECT_TRUE(cache.use(key)) << key;
}

TEST(Eviction, PassesOverWhatIsPinned) {
  std::array<S3Fifo::Node, 2> nodes;
  S3Fifo order;
  for (S3Fifo::Node& node : nodes) order.insert(node, 1);
  EXPECT_EQ(order.choose_victim([&](const S3Fifo::Node& node) { return &node == nodes.data(); }), &nodes[1]);
  EXPECT_EQ(order.choose_victim([](const S3Fifo::Node&) { return true; }), nullptr);
}

}  // namespace
}  // namespace tidegate::test
