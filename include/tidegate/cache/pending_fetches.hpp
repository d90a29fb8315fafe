#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tidegate/base/text.hpp"
#include "tidegate/cache/entry.hpp"
#include "tidegate/cache/purge.hpp"
#include "tidegate/net/event.hpp"

namespace tidegate::cache {

/// A call whose reply may be stored, from its start until its body has come. Other requests may wait for it.
class PendingFetch {
 public:
  struct Answer {
    /// Null if the reply is not for others.
    EntryPtr entry;
    /// Set if a stale reply may take its place: a reason's name, or "upstream_status".
    std::string_view error;
    Duration idle_limit = http::Exchange::default_idle_limit;
  };

  /// Only the first counts. For the thread that makes the call.
  void set_answer(Answer answer);
  /// Null until then.
  const Answer* answer() const { return has_answer_.load(std::memory_order_acquire) ? &answer_ : nullptr; }

  net::Event answered;
  std::atomic<bool> has_waiters = false;
  std::string url;
  std::string partition;
  std::string route;
  /// What requests that wait for it have in common. Empty if none may.
  std::string shared_key;

 private:
  friend class PendingFetches;

  Answer answer_;
  std::atomic<bool> has_answer_ = false;
  std::multimap<std::string_view, PendingFetch*>::iterator place_;
  bool is_void_ = false;
  /// Those that were purged before its own were known.
  std::vector<std::string> purged_tags_;
};

/// The calls under way. Its owner keeps it under a lock.
class PendingFetches {
 public:
  /// Null if there is none to wait for.
  std::shared_ptr<PendingFetch> find(std::string_view shared_key) const;
  void add(const std::shared_ptr<PendingFetch>& fetch);
  void remove(PendingFetch& fetch);
  /// Keeps what may be from before the purge out of the store, and from later requests.
  void purge(const Purge& purge);
  static bool may_store(const PendingFetch& fetch, const Entry& entry);

 private:
  void stop_sharing(const PendingFetch& fetch);
  void purge_tag(PendingFetch& fetch, const std::string& tag);

  std::multimap<std::string_view, PendingFetch*> by_url_;
  std::map<std::string_view, std::shared_ptr<PendingFetch>> shared_;
};

}  // namespace tidegate::cache
