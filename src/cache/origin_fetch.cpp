#include "origin_fetch.hpp"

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

std::unique_ptr<DetachedCall> make_call(const Query& query, const OriginFetch::Plan& plan) {
  auto call = std::make_unique<DetachedCall>(query.exchange, query.rest);
  http::Exchange& copy = call->exchange();
  if (plan.has_stale_reply) copy.attach<HasStaleReply>();
  if (!plan.is_as_sent) {
    copy.request.method = "GET";
    remove_conditions(copy.request.headers);
  }
  return call;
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
      call_(make_call(query, plan_)),
      maker_(query, call_->exchange(), plan_.claim->fetch(), plan_.expects_too_large) {
  if (!plan_.stored) return;
  http::Response stored;
  plan_.stored->head.copy_to(stored);
  has_validators_ =
      stored.status / 100 == 2 && add_validators(stored.headers, call_->exchange().request.headers);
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
  if (has_validators_ && copy.response.status == 304) return take_confirmation();
  take_reply();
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
  const std::shared_ptr<Entry> entry = maker_.make(updated, old.content);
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
  const std::shared_ptr<Entry> entry = maker_.make(copy.response, nullptr);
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
    report_miss(copy.response.status, "; stored");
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
  const int status = call_->exchange().response.status;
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
  report_miss(status, detail.empty() ? "" : fmt::format("; detail={}", detail));
}

void OriginFetch::report_miss(int upstream_status, std::string_view parameters) const {
  http::Exchange& exchange = client_->query_.exchange;
  const std::string status =
      upstream_status == exchange.response.status ? "" : fmt::format("; fwd-status={}", upstream_status);
  report(*plan_.cache, exchange, Result::miss, fmt::format("fwd={}{}{}", plan_.cause, status, parameters));
}

}  // namespace tidegate::cache
