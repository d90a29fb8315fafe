#include "origin_fetch.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "filler.hpp"
#include "tidegate/cache/content.hpp"
#include "tidegate/cache/validation.hpp"
#include "tidegate/net/worker.hpp"
#include "tidegate/telemetry/request_record.hpp"

namespace tidegate::cache {

using telemetry::RequestRecord;

namespace {

struct HasStaleReply final : http::Exchange::Attachment {
  void reset() override {}
};

/// What a stale reply may stand in for (RFC 5861, section 4), or empty text.
std::string_view error_in(const http::Exchange& exchange) {
  if (exchange.failure)
    return http::is_upstream_failure(exchange.failure.reason) ? http::info(exchange.failure.reason).name : "";
  const int status = exchange.response.status;
  const bool is_error = status == 500 || (status >= 502 && status <= 504);
  return is_error && exchange.response.origin == http::Response::Origin::upstream ? "upstream_status" : "";
}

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

bool has_name(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::any_of(names, [&](const std::string& each) { return iequals(each, name); });
}

/// Puts a marker in the place of what was stored, so that requests do not wait for each other.
void mark_unstorable(Store& store, const Store::Claim& claim, Obstacle obstacle, const Entry* outdated) {
  if (outdated != nullptr && obstacle != Obstacle::no_room) store.remove(*outdated);
  const std::shared_ptr<Entry> marker = entry_for(claim.fetch(), obstacle);
  if (charge(*marker, store)) claim.fulfil(marker, nullptr);
}

}  // namespace

bool has_stale_reply_for(const http::Exchange& exchange) {
  return exchange.attached<HasStaleReply>() != nullptr && !error_in(exchange).empty();
}

struct OriginFetch::Running {
  static Running& local() { return net::Worker::local<Running>(); }

  std::list<OriginFetch> attended;
  std::list<OriginFetch> unattended;
};

OriginFetch::Client::Client(const Query& query, Plan plan)
    : query_(query), fetch_(&start(query, std::move(plan), this)) {}

OriginFetch::Client::~Client() {
  if (fetch_ != nullptr) fetch_->lose_client();
}

bool OriginFetch::has_room_for_unattended() {
  constexpr std::size_t max_unattended = 256;
  return Running::local().unattended.size() < max_unattended;
}

void OriginFetch::start_unattended(const Query& query, Plan plan) {
  start(query, std::move(plan), nullptr);
}

OriginFetch& OriginFetch::start(const Query& query, Plan plan, Client* client) {
  std::list<OriginFetch>& list = client != nullptr ? Running::local().attended : Running::local().unattended;
  const auto fetch = list.emplace(list.end(), query, std::move(plan));
  fetch->place_ = fetch;
  fetch->client_ = client;
  fetch->is_in_background_ = client == nullptr;
  if (client != nullptr) fetch->call_->client = &query.exchange;
  fetch->call_->start(*fetch);
  return *fetch;
}

OriginFetch::OriginFetch(const Query& query, Plan plan)
    : plan_(std::move(plan)),
      call_(std::make_unique<DetachedCall>(query.exchange, query.rest)),
      caller_(query.key.caller),
      origin_(query.origin),
      omits_parameter_(query.key.omits_parameter) {
  http::Exchange& copy = call_->exchange();
  http::Request& request = copy.request;
  caller_.digest = copy.keep(caller_.digest);
  if (plan_.has_stale_reply) copy.attach<HasStaleReply>();
  if (!plan_.is_as_sent) {
    request.method = "GET";
    remove_conditions(request.headers);
  }
  http::SavedHead(request).restore(asked_);
  if (!plan_.stored) return;
  http::Response stored;
  plan_.stored->head.copy_to(stored);
  has_validators_ = stored.status / 100 == 2 && add_validators(stored.headers, request.headers);
}

OriginFetch::~OriginFetch() {
  if (client_ != nullptr) client_->fetch_ = nullptr;
  if (is_in_background_) plan_.stored->is_revalidating = false;
}

void OriginFetch::lose_client() {
  call_->report_to(client_->query_.exchange);
  count(*plan_.cache, client_->query_.exchange, Result::miss);
  client_ = nullptr;
  call_->client = nullptr;
  Running& running = Running::local();
  const PendingFetch& fetch = plan_.claim->fetch();
  if (fetch.has_waiters || (!fetch.shared_key.empty() && has_room_for_unattended())) {
    running.unattended.splice(running.unattended.end(), running.attended, place_);
  } else {
    running.attended.erase(place_);
  }
}

void OriginFetch::run() {
  if (!call_->exchange().answered()) return;
  if (client_ != nullptr) {
    client_->state_ = Client::State::answered;
    client_->query_.exchange.idle_limit = call_->exchange().idle_limit;
    client_->query_.exchange.wake();
    call_->report_to(client_->query_.exchange);
  }
  take_answer();
  (client_ != nullptr ? Running::local().attended : Running::local().unattended).erase(place_);
}

void OriginFetch::take_answer() {
  http::Exchange& copy = call_->exchange();
  const std::string_view error = error_in(copy);
  if (plan_.has_stale_reply && !error.empty()) {
    plan_.claim->fetch().set_answer({.error = error});
    plan_.cache->stats->hidden_failures.add();
    const std::string status = copy.failure ? "" : fmt::format("; fwd-status={}", copy.response.status);
    if (client_ != nullptr)
      reply_in_place_of(error, client_->query_, *plan_.stored, fmt::format("fwd={}{}", plan_.cause, status));
    return;
  }
  const bool is_upstreams =
      copy.response.origin == http::Response::Origin::upstream && RequestRecord::of(copy).fallback.empty();
  if (!is_upstreams || copy.request.method == "HEAD") {
    plan_.claim->fetch().set_answer({.error = error});
    return pass_through({});
  }
  has_validators_&& copy.response.status == 304 ? take_confirmation() : take_reply();
}

void OriginFetch::take_confirmation() {
  Store& store = *plan_.cache->store;
  const Entry& old = *plan_.stored;
  http::Response updated;
  old.head.copy_to(updated);
  if (!update_from(call_->exchange().response.headers, updated.headers)) {
    store.remove(old);
    if (client_ != nullptr) client_->state_ = Client::State::must_ask_again;
    return;
  }
  const std::shared_ptr<Entry> entry = make_entry(updated, old.content);
  if (entry->is_marker()) {
    mark_unstorable(store, *plan_.claim, entry->obstacle, &old);
  } else {
    plan_.claim->fetch().set_answer({entry});
    plan_.claim->fulfil(entry, &old);
  }
  if (client_ == nullptr) return;
  give_head(updated);
  add_content(client_->query_, old.content);
  report(*plan_.cache, client_->query_.exchange, Result::revalidated,
         fmt::format("fwd={}; fwd-status=304", plan_.cause));
}

void OriginFetch::take_reply() {
  const std::shared_ptr<Store>& store = plan_.cache->store;
  http::Exchange& copy = call_->exchange();
  const std::shared_ptr<Entry> entry = make_entry(copy.response, nullptr);
  if (entry->is_marker()) {
    const int status = copy.response.status;
    // These say nothing new of what the next request will get.
    if (entry->obstacle != Obstacle::status && status < 500 &&
        !(plan_.expects_too_large && entry->obstacle == Obstacle::too_large)) {
      // One client's 401 must not cost the others their reply.
      const bool outdates = status < 400 || status == 404 || status == 410;
      mark_unstorable(*store, *plan_.claim, entry->obstacle, outdates ? plan_.stored.get() : nullptr);
    }
    plan_.claim->fetch().set_answer({.error = error_in(copy)});
    return pass_through(info(entry->obstacle).token);
  }
  // The client's reader comes first, since a body that overflows takes no new ones.
  if (client_ != nullptr) {
    give_head(copy.response);
    add_content(client_->query_, entry->content, true);
    report(*plan_.cache, client_->query_.exchange, Result::miss, fmt::format("fwd={}; stored", plan_.cause));
  }
  const Duration idle_limit = copy.idle_limit;
  plan_.claim->fetch().set_answer({entry, {}, idle_limit});
  if (entry->content->is_whole()) return plan_.claim->fulfil(entry, plan_.stored.get());
  call_->client = nullptr;
  start_filling({store, entry->content, DetachedCall::body_of(std::move(call_)), idle_limit,
                 [store, claim = plan_.claim, entry, old = plan_.stored](Obstacle obstacle) {
                   obstacle == Obstacle::none ? claim->fulfil(entry, old.get())
                                              : mark_unstorable(*store, *claim, obstacle, old.get());
                 }});
  // A body that came whole with its head has a length now, and can be compressed once for all.
  if (client_ != nullptr && entry->content->is_whole() && client_->query_.exchange.response.body &&
      !client_->query_.exchange.response.length)
    add_content(client_->query_, entry->content);
}

std::shared_ptr<Entry> OriginFetch::make_entry(const http::Response& response,
                                               std::shared_ptr<Content> content) const {
  const RouteCache& cache = *plan_.cache;
  const Directives directives = Directives::of_response(response.headers);
  const Freshness freshness(response, directives, {requested_, net::now(), wall_clock()});
  const auto marker = [&](Obstacle obstacle) { return entry_for(plan_.claim->fetch(), obstacle); };
  if (is_about_request(response)) return marker(Obstacle::status);
  if (const Obstacle obstacle = obstacle_in(response, directives, freshness, cache.options.defaults);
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

  const std::uint64_t max_size = std::min(cache.options.max_object, cache.store->max_size() / 2);
  if (!content && (response.length ? *response.length > max_size : plan_.expects_too_large))
    return marker(Obstacle::too_large);
  std::shared_ptr<Entry> entry = entry_for(plan_.claim->fetch(), Obstacle::none);
  std::string key(entry->key);
  selector.append_variant(key, asked_.headers, caller_);
  entry->key = StoredText(key);
  entry->selector = selector;
  entry->head = StoredHead(response, cache.later_response_headers);
  entry->freshness = freshness;
  entry->set_tags(response.headers);
  entry->content = content ? std::move(content)
                           : Content::make(*cache.store, response.body ? response.length : 0, max_size);
  return entry->content && charge(*entry, *cache.store) ? entry : marker(Obstacle::no_room);
}

Selector OriginFetch::selector_of(const http::Response& response, const Directives& directives,
                                  const Freshness& freshness) const {
  using Audience = Selector::Audience;
  Selector selector = Selector::of(response.headers, Audience::same_caller);
  // A reply that varies by a credential which a filter removed is not meant for everyone.
  const auto is_named = [&](const auto& credential) { return selector.has(credential.first); };
  if ((directives.is_public || directives.s_maxage) &&
      std::ranges::none_of(call_->exchange().stripped_credentials, is_named)) {
    selector.audience = Audience::everyone;
  } else if (freshness.is_stated()) {
    if (directives.must_revalidate) selector.audience = Audience::same_caller_or_unverified;
  } else {
    // An upstream that has not asked for its reply to be reused has had no reason to name these in Vary.
    selector.has_credentials = true;
    if (!plan_.cache->options.key.uses(http::Attribute::Kind::cookie)) selector.add("Cookie");
  }
  if (response.status == 206) {
    selector.add("Range");
    selector.add("If-Range");
  }
  return selector;
}

bool OriginFetch::is_about_request(const http::Response& response) const {
  return response.status == 206 ? !asked_.headers.find("Range") : omits_parameter_ && response.status >= 300;
}

bool OriginFetch::has_header_from_script() const {
  const RouteCache& cache = *plan_.cache;
  return cache.has_later_script &&
         std::ranges::any_of(call_->exchange().request.headers, [&](const http::Header& header) {
           return !istarts_with(header.name, "If-") && !has_name(cache.later_set_headers, header.name) &&
                  is_unseen(header.name);
         });
}

bool OriginFetch::is_unseen(std::string_view name) const {
  const RouteCache& cache = *plan_.cache;
  return has_name(cache.later_request_headers, name) ||
         (cache.has_later_script &&
          asked_.headers.joined(name) != call_->exchange().request.headers.joined(name));
}

bool OriginFetch::was_sent_elsewhere() const {
  http::Exchange& copy = call_->exchange();
  const http::Request& sent = copy.request;
  return plan_.cache->has_later_script &&
         (sent.method != asked_.method || sent.target != asked_.target || sent.host != asked_.host ||
          plan_.cache->origin_of(copy) != origin_);
}

void OriginFetch::give_head(const http::Response& head) const {
  http::Response& response = client_->query_.exchange.response;
  response.clear();
  response.copy_head(head);
  response.origin = head.origin;
}

void OriginFetch::pass_through(std::string_view detail) {
  if (client_ == nullptr) return;
  const Query& query = client_->query_;
  http::Response& response = query.exchange.response;
  give_head(call_->exchange().response);
  query.exchange.failure = call_->exchange().failure;
  // A refusal has had its body shaped already.
  response.has_common_headers = response.origin == http::Response::Origin::problem;
  // The upstream never saw these.
  if (!plan_.is_as_sent && response.origin == http::Response::Origin::upstream &&
      is_not_modified(query.exchange.request.headers, response)) {
    make_not_modified(response);
  } else {
    response.body = DetachedCall::body_of(std::move(call_));
  }
  report(*plan_.cache, query.exchange, Result::miss,
         fmt::format("fwd={}{}{}", plan_.cause, detail.empty() ? "" : "; detail=", detail));
}

}  // namespace tidegate::cache
