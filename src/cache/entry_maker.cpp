#include "entry_maker.hpp"

#include <algorithm>

#include "tidegate/base/text.hpp"
#include "tidegate/cache/content.hpp"
#include "tidegate/http/header_values.hpp"

namespace tidegate::cache {

namespace {

std::shared_ptr<Entry> entry_for(const PendingFetch& fetch, Obstacle obstacle) {
  auto entry = make_stored<Entry>();
  entry->url = fetch.url;
  entry->key = fetch.partition;
  entry->route = fetch.route;
  entry->obstacle = obstacle;
  return entry;
}

bool charge(Entry& entry, Store& store) {
  std::optional<Charge> charge = store.reserve(entry.cost());
  if (charge) entry.charge = std::move(*charge);
  return charge.has_value();
}

}  // namespace

void mark_unstorable(Store& store, const Store::Claim& claim, Obstacle obstacle, const Entry* outdated) {
  if (outdated != nullptr && obstacle != Obstacle::no_room) store.remove(*outdated);
  const std::shared_ptr<Entry> marker = entry_for(claim.fetch(), obstacle);
  if (charge(*marker, store)) claim.fulfil(marker, nullptr);
}

EntryMaker::EntryMaker(const Query& query, http::Exchange& sent, const PendingFetch& fetch,
                       bool expects_too_large)
    : cache_(query.cache),
      sent_(sent),
      fetch_(fetch),
      caller_(query.key.caller),
      origin_(query.origin),
      omits_parameter_(query.key.omits_parameter),
      expects_too_large_(expects_too_large) {
  caller_.digest = sent.keep(caller_.digest);
  http::SavedHead(sent.request).restore(asked_);
}

std::shared_ptr<Entry> EntryMaker::make(const http::Response& response,
                                        std::shared_ptr<Content> content) const {
  const Directives directives = Directives::of_response(response.headers);
  const Freshness freshness(response, directives, {requested_, net::now(), wall_clock()});
  const auto marker = [&](Obstacle obstacle) { return entry_for(fetch_, obstacle); };
  if (is_about_request(response)) return marker(Obstacle::status);
  if (const Obstacle obstacle = obstacle_in(response, directives, freshness, cache_.options.defaults);
      obstacle != Obstacle::none)
    return marker(obstacle);

  const Selector selector = selector_of(response, directives, freshness);
  const bool is_for_everyone = selector.audience == Selector::Audience::everyone;
  if (!selector.admits(caller_) || (!is_for_everyone && is_unseen("Authorization")))
    return marker(Obstacle::credential);
  for (std::string_view names = selector.names; !names.empty();) {
    if (is_unseen(take_until(names, ','))) return marker(Obstacle::changed_request);
  }
  if (was_sent_elsewhere() || (!is_for_everyone && has_header_from_script()))
    return marker(Obstacle::changed_request);

  const std::uint64_t max_size = std::min(cache_.options.max_object, cache_.store->max_size() / 2);
  if (!content && (response.length ? *response.length > max_size : expects_too_large_))
    return marker(Obstacle::too_large);
  std::shared_ptr<Entry> entry = entry_for(fetch_, Obstacle::none);
  std::string key(entry->key);
  selector.append_variant(key, asked_.headers, caller_);
  entry->key = StoredText(key);
  entry->selector = selector;
  entry->head = StoredHead(response, cache_.later_response_headers);
  entry->freshness = freshness;
  entry->set_tags(response.headers);
  entry->content = content ? std::move(content)
                           : Content::make(*cache_.store, response.body ? response.length : 0, max_size);
  return entry->content && charge(*entry, *cache_.store) ? entry : marker(Obstacle::no_room);
}

Selector EntryMaker::selector_of(const http::Response& response, const Directives& directives,
                                 const Freshness& freshness) const {
  using Audience = Selector::Audience;
  Selector selector = Selector::of(response.headers, Audience::same_caller);
  // A reply that varies by a credential which a filter removed is not meant for everyone.
  const auto is_named = [&](const auto& credential) { return selector.has(credential.first); };
  if ((directives.is_public || directives.s_maxage) &&
      std::ranges::none_of(sent_.stripped_credentials, is_named)) {
    selector.audience = Audience::everyone;
  } else if (freshness.is_stated()) {
    if (directives.must_revalidate) selector.audience = Audience::same_caller_or_unverified;
  } else {
    // An upstream that has not asked for its reply to be reused has had no reason to name these in Vary.
    selector.has_credentials = true;
    if (!cache_.options.key.uses(http::Attribute::Kind::cookie)) selector.add("Cookie");
  }
  if (response.status == 206) {
    selector.add("Range");
    selector.add("If-Range");
  }
  return selector;
}

bool EntryMaker::is_about_request(const http::Response& response) const {
  return response.status == 206 ? !asked_.headers.find("Range") : omits_parameter_ && response.status >= 300;
}

bool EntryMaker::has_header_from_script() const {
  return cache_.has_later_script &&
         std::ranges::any_of(sent_.request.headers, [&](const http::Header& header) {
           return !istarts_with(header.name, "If-") &&
                  !http::has_name(cache_.later_set_headers, header.name) && is_unseen(header.name);
         });
}

bool EntryMaker::is_unseen(std::string_view name) const {
  return http::has_name(cache_.later_request_headers, name) ||
         (cache_.has_later_script && asked_.headers.joined(name) != sent_.request.headers.joined(name));
}

bool EntryMaker::was_sent_elsewhere() const {
  const http::Request& sent = sent_.request;
  return cache_.has_later_script && (sent.method != asked_.method || sent.target != asked_.target ||
                                     sent.host != asked_.host || cache_.origin_of(sent_) != origin_);
}

}  // namespace tidegate::cache
