#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "tidegate/cache/index.hpp"
#include "tidegate/cache/memory.hpp"
#include "tidegate/cache/pending_fetches.hpp"
#include "tidegate/cache/purge.hpp"
#include "tidegate/cache/s3_fifo.hpp"

namespace tidegate::cache {

/// The replies of all workers and routes. It lasts across reloads. For any thread.
class Store : public std::enable_shared_from_this<Store> {
 public:
  /// The right to store one call's reply. Its end releases whoever still waits for that.
  class Claim {
   public:
    Claim(std::shared_ptr<Store> store, std::shared_ptr<PendingFetch> fetch)
        : store_(std::move(store)), fetch_(std::move(fetch)) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    PendingFetch& fetch() const { return *fetch_; }
    /// Stores the entry, unless a purge has come between. `outdated` may be null, and goes in any case.
    void fulfil(std::shared_ptr<Entry> entry, const Entry* outdated) const;

   private:
    std::shared_ptr<Store> store_;
    std::shared_ptr<PendingFetch> fetch_;
  };

  /// Both are null if a reply has been stored since the lookup.
  struct Turn {
    std::shared_ptr<Claim> claim;
    std::shared_ptr<PendingFetch> awaited;
  };

  struct Totals {
    std::uint64_t bytes;
    std::uint64_t entries;
    std::uint64_t evictions;
    std::uint64_t purged;
  };

  explicit Store(std::uint64_t max_size) : max_size_(max_size) {}

  /// It takes no lock that other workers' lookups take.
  Lookup find(const Key& key, const http::Headers& request) const { return index_.find(key, request); }
  /// For a request that found `seen`, and needs a call. With a `shared_key`, it may be another's.
  Turn begin_fetch(const Key& key, const http::Headers& request, const Entry* seen, std::string_view route,
                   std::string shared_key);
  void remove(const Entry& entry);
  /// Returns how many replies went.
  std::uint64_t purge(const Purge& purge);

  /// Evicts to make room. Nothing if what is in use leaves none.
  std::optional<Charge> reserve(std::uint64_t bytes);
  /// Null if there is no room.
  std::shared_ptr<Block> allocate(std::size_t size);
  /// For bytes that no eviction can free, as those of a fill. Nothing past half of `max_size`, so that slow
  /// clients cannot push out all that is stored.
  std::optional<Charge> hold(std::uint64_t bytes);
  void resize(std::uint64_t max_size);
  /// For when the process is short of memory: it then holds no more than this, whatever `max_size` is.
  void set_ceiling(std::uint64_t bytes);
  std::uint64_t max_size() const { return max_size_; }
  Totals totals() const { return {*usage_, replies_, evictions_, purged_}; }

 private:
  /// These need the lock.
  std::shared_ptr<Entry> unlist(std::string_view url, std::string_view key, const Entry* successor = nullptr);
  bool evict_one();
  void hold_if_in_use(const Entry& dropped, const Entry* successor);

  void evict_down_to(std::uint64_t bytes);

  /// What is left of `max_size` for charges.
  std::uint64_t capacity() const;

  Index index_;
  /// For all that changes the store.
  std::mutex mutex_;
  S3Fifo order_;
  PendingFetches pending_;
  std::shared_ptr<Usage> usage_ = std::make_shared<Usage>();
  std::shared_ptr<Usage> held_ = std::make_shared<Usage>();

  std::atomic<std::uint64_t> max_size_;
  std::atomic<std::uint64_t> ceiling_ = UINT64_MAX;
  std::atomic<std::uint64_t> replies_ = 0;
  std::atomic<std::uint64_t> evictions_ = 0;
  std::atomic<std::uint64_t> purged_ = 0;
};

}  // namespace tidegate::cache
