#include "tidegate/cache/store.hpp"

#include "tidegate/base/hash.hpp"
#include "tidegate/cache/content.hpp"

namespace tidegate::cache {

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
    dropped[0] = store.unlist(outdated->url, outdated->key, entry.get());
  if (!PendingFetches::may_store(*fetch_, *entry)) return;
  if (!entry->is_marker()) dropped[1] = store.unlist(entry->url, fetch_->partition);
  Entry& added = *entry;
  dropped[2] = store.index_.put(std::move(entry));
  if (dropped[2]) {
    store.hold_if_in_use(*dropped[2], &added);
    return store.order_.replace(*dropped[2], added);
  }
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

std::shared_ptr<Entry> Store::unlist(std::string_view url, std::string_view key, const Entry* successor) {
  std::shared_ptr<Entry> entry = index_.take(url, key);
  if (!entry) return nullptr;
  order_.erase(*entry);
  if (!entry->is_marker()) --replies_;
  hold_if_in_use(*entry, successor);
  return entry;
}

void Store::hold_if_in_use(const Entry& dropped, const Entry* successor) {
  if (dropped.content.use_count() <= 1 || (successor != nullptr && successor->content == dropped.content))
    return;
  const std::uint64_t bytes = dropped.content->whole().size();
  *held_ += bytes;
  dropped.content->held = Charge(held_, bytes);
}

std::optional<Charge> Store::hold(std::uint64_t bytes) {
  const bool fits = held_->fetch_add(bytes) + bytes <= max_size_ / 2;
  Charge charge(held_, bytes);
  return fits ? std::optional(std::move(charge)) : std::nullopt;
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

// Replies that outlive their neighbours keep slabs resident. Past a share, that makes room for itself.
std::uint64_t Store::capacity() const {
  const std::uint64_t max_size = max_size_;
  const std::uint64_t allowed = std::max<std::uint64_t>(max_size / 8, 2 * 1024 * 1024);
  return std::min<std::uint64_t>(ceiling_,
                                 max_size - std::min(max_size, std::max(heap::slack(), allowed) - allowed));
}

std::optional<Charge> Store::reserve(std::uint64_t bytes) {
  // Enough unless slack is in the way, and then later calls go on with it.
  std::uint64_t evictions_left = 256 + bytes / sizeof(Entry);
  for (;;) {
    if (std::uint64_t used = *usage_; used + bytes <= capacity()) {
      if (usage_->compare_exchange_weak(used, used + bytes)) return Charge(usage_, bytes);
      continue;
    }
    const std::lock_guard lock(mutex_);
    if (evictions_left-- == 0 || !evict_one()) return std::nullopt;
  }
}

std::shared_ptr<Block> Store::allocate(std::size_t size) {
  std::optional<Charge> charge = reserve(Block::cost_of(size));
  return charge ? make_stored<Block>(size, std::move(*charge)) : nullptr;
}

void Store::resize(std::uint64_t max_size) {
  max_size_ = max_size;
  evict_down_to(max_size);
}

void Store::set_ceiling(std::uint64_t bytes) {
  ceiling_ = bytes;
  evict_down_to(bytes);
}

void Store::evict_down_to(std::uint64_t bytes) {
  for (bool has_victim = true; has_victim && *usage_ > bytes;) {
    const std::lock_guard lock(mutex_);
    has_victim = evict_one();
  }
}

}  // namespace tidegate::cache
