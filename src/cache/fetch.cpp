#include <fmt/format.h>

#include "origin_fetch.hpp"
#include "reply.hpp"
#include "tidegate/cache/route_cache.hpp"
#include "tidegate/cache/store.hpp"

namespace tidegate::cache {

using Use = Freshness::Use;

namespace {

/// A request that a fresh reply has not answered at once.
class Miss {
 public:
  Miss(std::shared_ptr<const RouteCache> cache, http::Exchange& exchange, const Caller& caller,
       std::shared_ptr<http::Handler> rest)
      : cache_(std::move(cache)),
        query_(*cache_, exchange, RequestTerms::of(exchange.request), caller),
        may_wait_(cache_->options.collapses && query_.terms.can_share_call()) {
    query_.rest = std::move(rest);
  }

  Task<> answer() {
    http::Exchange& exchange = query_.exchange;
    // The first wait may only show what the reply varies by, and a reply may be stored between two steps.
    constexpr int max_rounds = 4;
    for (int round = 1; !serve_stored(); ++round) {
      may_wait_ &= round < max_rounds;
      Store::Turn turn = begin_fetch(shared_key());
      if (turn.claim) {
        const OriginFetch::Client client(query_, {cache_, std::move(turn.claim), found_.entry, is_as_sent(),
                                                  has_stale_reply_, cause(), expects_too_large()});
        while (client.state() == OriginFetch::Client::State::waiting) co_await exchange.wait();
        if (client.state() == OriginFetch::Client::State::answered) co_return;
        ignores_store_ = true;
      } else if (turn.awaited) {
        const bool waits = turn.awaited->answer() == nullptr;
        const net::Event::Subscription subscription(turn.awaited->answered, exchange);
        while (turn.awaited->answer() == nullptr) co_await exchange.wait();
        if (serve_shared(*turn.awaited->answer(), waits)) co_return;
      }
    }
  }

 private:
  Store::Turn begin_fetch(std::string shared_key) const {
    return cache_->store->begin_fetch(query_.key, query_.exchange.request.headers, found_.entry.get(),
                                      cache_->route, std::move(shared_key));
  }

  /// Looks in the store. Returns whether that has answered the request.
  bool serve_stored() {
    found_ = ignores_store_ ? Lookup() : cache_->store->find(query_.key, query_.exchange.request.headers);
    // A part cannot be revalidated as a whole reply is.
    if (found_.entry && found_.entry->head.status() == 206 && query_.use_of(*found_.entry) != Use::fresh)
      found_ = {};
    const Entry* entry = found_.entry.get();
    const Use use = entry != nullptr ? query_.use_of(*entry) : Use::must_validate;
    if (entry != nullptr && use != Use::must_validate) {
      if (use == Use::stale_while_revalidating) revalidate_in_background();
      reply_with(query_, *entry);
      report(query_, use == Use::fresh ? Result::hit : Result::stale, "hit", *entry);
      return true;
    }
    has_stale_reply_ = entry != nullptr && entry->freshness.can_replace_error(
                                               query_.terms.directives, cache_->options.defaults, net::now());
    if (!query_.terms.directives.only_if_cached) return false;
    query_.exchange.refuse(http::Reason::not_cached, "the request says only-if-cached");
    report(*cache_, query_.exchange, Result::miss, "detail=only-if-cached");
    return true;
  }

  void revalidate_in_background() const {
    if (!OriginFetch::has_room_for_unattended() || found_.entry->is_revalidating.exchange(true)) return;
    Store::Turn turn = begin_fetch(key_under(found_.entry.get()));
    if (turn.claim)
      return OriginFetch::start_unattended(query_,
                                           {cache_, std::move(turn.claim), found_.entry, false, true});
    found_.entry->is_revalidating = false;
  }

  /// Fetching the whole reply would be a waste, or might be of something far too large.
  bool is_as_sent() const {
    return !found_.entry && (query_.is_head() || query_.terms.has_range || found_.marker);
  }

  /// Each try costs up to `max_object` of evictions.
  bool expects_too_large() const {
    return found_.marker && found_.marker->obstacle == Obstacle::too_large &&
           net::now() - found_.marker->made < 60s;
  }

  /// What it has in common with the requests whose call would serve it. Empty if it is to make its own.
  std::string shared_key() const {
    const Entry* like = found_.entry   ? found_.entry.get()
                        : last_shared_ ? last_shared_.get()
                                       : found_.sibling.get();
    if (!may_wait_ || ignores_store_ || is_as_sent()) return {};
    if (like != nullptr && (!like->selector.admits(query_.key.caller) ||
                            !like->freshness.is_ever_fresh(cache_->options.defaults)))
      return {};
    return key_under(like);
  }

  std::string key_under(const Entry* like) const {
    std::string key;
    append_part(key, query_.key.url);
    key += query_.key.partition;
    if (like != nullptr)
      like->selector.append_variant(key, query_.exchange.request.headers, query_.key.caller);
    return key;
  }

  std::string_view cause() const {
    if (!found_.entry) return found_.sibling ? "vary-miss" : "uri-miss";
    return found_.entry->freshness.remaining(cache_->options.defaults, net::now()) > 0s ? "request" : "stale";
  }

  /// Returns whether another request's call has answered this one.
  bool serve_shared(const PendingFetch::Answer& answer, bool has_waited) {
    if (!answer.error.empty() && has_stale_reply_) {
      reply_in_place_of(answer.error, query_, *found_.entry, fmt::format("fwd={}; collapsed", cause()));
      return true;
    }
    const Entry* entry = answer.entry.get();
    if (entry != nullptr && !entry->matches(query_.key, query_.exchange.request.headers)) {
      last_shared_ = answer.entry;
      return false;
    }
    may_wait_ = false;
    if (entry == nullptr) return false;
    // A reply that has come since the request did is as new as its own would be.
    const bool is_usable = has_waited ? entry->freshness.is_ever_fresh(cache_->options.defaults)
                                      : query_.use_of(*entry) == Use::fresh;
    if (!is_usable || !reply_with(query_, *entry)) return false;
    query_.exchange.idle_limit = answer.idle_limit;
    report(query_, Result::collapsed, fmt::format("fwd={}; collapsed", cause()), *entry);
    return true;
  }

  std::shared_ptr<const RouteCache> cache_;
  Query query_;
  Lookup found_;
  /// A reply that it has waited for, and that was for another variant.
  EntryPtr last_shared_;
  bool may_wait_;
  bool has_stale_reply_ = false;
  bool ignores_store_ = false;
};

}  // namespace

Task<> fetch(std::shared_ptr<const RouteCache> cache, http::Exchange& exchange, Caller caller,
             std::shared_ptr<http::Handler> rest) {
  Miss miss(std::move(cache), exchange, caller, std::move(rest));
  co_await miss.answer();
}

}  // namespace tidegate::cache
