#pragma once

#include <memory>

#include "reply.hpp"
#include "tidegate/cache/store.hpp"

namespace tidegate::cache {

/// Decides whether one call's reply is stored, and for which requests.
class EntryMaker {
 public:
  /// `sent` is the call's exchange, before it starts. All but the query outlive this.
  EntryMaker(const Query& query, http::Exchange& sent, const PendingFetch& fetch, bool expects_too_large);

  /// Gives an entry, or else a marker. The response's body is `content` if that is not null.
  std::shared_ptr<Entry> make(const http::Response& response, std::shared_ptr<Content> content) const;

 private:
  Selector selector_of(const http::Response& response, const Directives& directives,
                       const Freshness& freshness) const;
  /// Whether the response may be a verdict on this request, and not the state of its URL.
  bool is_about_request(const http::Response& response) const;
  /// Whether a later filter has made the header, so that the cache cannot tell requests apart by it.
  bool is_unseen(std::string_view name) const;
  bool has_header_from_script() const;
  bool was_sent_elsewhere() const;

  const RouteCache& cache_;
  http::Exchange& sent_;
  const PendingFetch& fetch_;
  /// The request as the cache saw it, in the call's own text.
  http::Request asked_;
  Caller caller_;
  std::uint64_t origin_;
  Time requested_ = net::now();
  bool omits_parameter_;
  bool expects_too_large_;
};

/// Puts a marker in the place of what was stored, so that requests do not wait for each other.
void mark_unstorable(Store& store, const Store::Claim& claim, Obstacle obstacle, const Entry* outdated);

}  // namespace tidegate::cache
