#include "tidegate/cache/pending_fetches.hpp"

#include <algorithm>

namespace tidegate::cache {

void PendingFetch::set_answer(Answer answer) {
  if (has_answer_) return;
  answer_ = std::move(answer);
  has_answer_.store(true, std::memory_order_release);
  answered.notify();
}

std::shared_ptr<PendingFetch> PendingFetches::find(std::string_view shared_key) const {
  const auto found = shared_.find(shared_key);
  return found != shared_.end() ? found->second : nullptr;
}

void PendingFetches::add(const std::shared_ptr<PendingFetch>& fetch) {
  fetch->place_ = by_url_.emplace(fetch->url, fetch.get());
  if (!fetch->shared_key.empty()) shared_.emplace(fetch->shared_key, fetch);
}

void PendingFetches::remove(PendingFetch& fetch) {
  by_url_.erase(fetch.place_);
  stop_sharing(fetch);
}

void PendingFetches::stop_sharing(const PendingFetch& fetch) {
  const auto found = shared_.find(fetch.shared_key);
  if (found != shared_.end() && found->second.get() == &fetch) shared_.erase(found);
}

void PendingFetches::purge(const Purge& purge) {
  const auto [first, end] = purge.kind == Purge::Kind::url ? by_url_.equal_range(purge.text)
                                                           : std::pair(by_url_.begin(), by_url_.end());
  for (auto each = first; each != end; ++each) {
    PendingFetch& fetch = *each->second;
    if (purge.kind == Purge::Kind::tag) purge_tag(fetch, purge.text);
    fetch.is_void_ |= purge.covers(fetch.url, fetch.partition, fetch.route);
    if (fetch.is_void_) stop_sharing(fetch);
  }
}

void PendingFetches::purge_tag(PendingFetch& fetch, const std::string& tag) {
  constexpr std::size_t max_tags = 32;
  if (const PendingFetch::Answer* answer = fetch.answer()) {
    fetch.is_void_ |= answer->entry && answer->entry->has_tag(tag);
    return;
  }
  fetch.is_void_ |= fetch.purged_tags_.size() == max_tags;
  if (!fetch.is_void_) fetch.purged_tags_.push_back(tag);
  stop_sharing(fetch);
}

bool PendingFetches::may_store(const PendingFetch& fetch, const Entry& entry) {
  return !fetch.is_void_ &&
         std::ranges::none_of(fetch.purged_tags_, [&](const std::string& tag) { return entry.has_tag(tag); });
}

}  // namespace tidegate::cache
