#include "tidegate/cache/store.hpp"

#include <malloc.h>

#include "tidegate/base/hash.hpp"
#include "tidegate/cache/content.hpp"

namespace tidegate::cache {

/// Each worker allocates from an arena of its own, and what is free in one is of no use to the others.
class Store::Trimmer final : net::Job {
 public:
  explicit Trimmer(std::shared_ptr<Store> store) : store_(std::move(store)) {}

 private:
  void run() override {
    if (!store_->needs_trim()) return;
    store_->usage_->freed = 0;
    ::malloc_trim(0);
  }

  std::shared_ptr<Store> store_;
  net::Event::Subscription subscription_{store_->much_freed_, *this};
};

std::shared_ptr<void> Store::start_background_task(net::Resolver& /*resolver*/) {
  return std::make_shared<Trimmer>(shared_from_this());
}

bool Store::needs_trim() const {
  return usage_->freed >= std::max<std::uint64_t>(max_size_ / 16, 1024 * 1024);
}

Store::Claim::~Claim() {
  {
    const std::lock_guard lock(store_->mutex_);
    store_->pending_.remove(*fetch_);
  }
  fetch_->set_answer({});
}

void Store::Claim::fulfil(std::shared_ptr<Entry> entry, const Entry* outdated) const {
  Store& store = *store_;
  // They are freed after the lock is released.
  std::array<std::shared_ptr<Entry>, 3> dropped;
  const std::lock_guard lock(store.mutex_);
  if (outdated != nullptr && outdated->key != entry->key &&
      store.index_.at(outdated->url, outdated->key) == outdated)
    dropped[0] = store.unlist(outdated->url, outdated->key);
  if (!PendingFetches::may_store(*fetch_, *entry)) return;
  if (!entry->is_marker()) dropped[1] = store.unlist(entry->url, fetch_->partition);
  Entry& added = *entry;
  dropped[2] = store.index_.put(std::move(entry));
  if (dropped[2]) return store.order_.replace(*dropped[2], added);
  store.order_.insert(added, hash64(added.key, hash64(added.url)));
  if (!added.is_marker()) ++store.replies_;
}

Store::Turn Store::begin_fetch(const Key& key, const http::Headers& request, const Entry* seen,
                               std::string_view route, std::string shared_key) {
  const auto fetch = std::make_shared<PendingFetch>();
  fetch->url = key.url;
  fetch->partition = key.partition;
  fetch->route = route;
  fetch->shared_key = std::move(shared_key);
  const std::lock_guard lock(mutex_);
  if (!fetch->shared_key.empty()) {
    if (index_.find(key, request).entry.get() != seen) return {};
    if (std::shared_ptr<PendingFetch> other = pending_.find(fetch->shared_key)) {
      other->has_waiters = true;
      return {nullptr, std::move(other)};
    }
  }
  pending_.add(fetch);
  return {std::make_shared<Claim>(shared_from_this(), fetch), nullptr};
}

std::shared_ptr<Entry> Store::unlist(std::string_view url, std::string_view key) {
  std::shared_ptr<Entry> entry = index_.take(url, key);
  if (!entry) return nullptr;
  order_.erase(*entry);
  if (!entry->is_marker()) --replies_;
  return entry;
}

void Store::remove(const Entry& entry) {
  const std::lock_guard lock(mutex_);
  if (index_.at(entry.url, entry.key) == &entry) unlist(entry.url, entry.key);
}

std::uint64_t Store::purge(const Purge& purge) {
  const bool is_one_url = purge.kind == Purge::Kind::url;
  std::uint64_t count = 0;
  for (std::size_t table = 0; table < (is_one_url ? 1 : Index::table_count); ++table) {
    std::vector<std::shared_ptr<Entry>> dropped;
    const std::lock_guard lock(mutex_);
    if (table == 0) pending_.purge(purge);
    for (const Entry* entry :
         is_one_url ? index_.entries_of(purge.text, purge.host) : index_.entries_in(table)) {
      if (!purge.covers(*entry)) continue;
      if (!entry->is_marker()) ++count;
      dropped.push_back(unlist(entry->url, entry->key));
    }
  }
  purged_ += count;
  if (needs_trim()) much_freed_.notify();
  return count;
}

bool Store::evict_one() {
  // Dropping a body that is being sent would free nothing.
  const auto* victim = static_cast<const Entry*>(order_.choose_victim(
      [](const S3Fifo::Node& node) { return static_cast<const Entry&>(node).content.use_count() > 1; }));
  if (victim == nullptr) return false;
  if (!victim->is_marker()) ++evictions_;
  unlist(victim->url, victim->key);
  return true;
}

std::optional<Charge> Store::reserve(std::uint64_t bytes) {
  if (needs_trim()) much_freed_.notify();
  for (std::uint64_t used = usage_->bytes;;) {
    if (used + bytes <= max_size_) {
      if (usage_->bytes.compare_exchange_weak(used, used + bytes)) return Charge(usage_, bytes);
      continue;
    }
    const std::lock_guard lock(mutex_);
    if (!evict_one()) return std::nullopt;
    used = usage_->bytes;
  }
}

std::shared_ptr<Block> Store::allocate(std::size_t size) {
  std::optional<Charge> charge = reserve(Block::cost_of(size));
  return charge ? std::make_shared<Block>(size, std::move(*charge)) : nullptr;
}

void Store::resize(std::uint64_t max_size) {
  max_size_ = max_size;
  reserve(0);
  much_freed_.notify();
}

}  // namespace tidegate::cache
