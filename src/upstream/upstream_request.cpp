#include "upstream_request.hpp"

namespace tidegate::upstream {

using http::Reason;
using resilience::Outcome;
using Delivery = http::Call::Delivery;

namespace {

// How long a request waits for a name that is being looked up for the first time.
constexpr Duration max_first_lookup_wait = 1s;
constexpr int max_resends = 3;
const resilience::BreakerOptions default_breaker;

}  // namespace

Task<> UpstreamRequest::send(http::Exchange& exchange, const UpstreamClient& upstream_client) {
  prepare(exchange, upstream_client);
  if (request_body_ != nullptr && !request_body_->can_rewind())
    co_return exchange.refuse(Reason::internal_error, body_is_gone);
  if (!admission_.pass_breaker(upstream_client, exchange)) co_return;
  is_sending_ = true;
  if (!admission_.try_slots(*settings().options)) {
    const bool admitted = co_await admission_.queue_for_slots(
        exchange, *settings().options, std::min(began_ + policy_->response, total_deadline_));
    if (!admitted) co_return reset();
  }
  if (settings().resolving && settings().entries.empty()) co_await await_first_lookup(upstream_client);
  admitted_ = net::now();
  upstream().requests.add();

  for (Next next = Next::retry; next != Next::done;) {
    // An outdated WorkerUpstream has given its pools away.
    const std::shared_ptr<WorkerUpstream>& current = WorkerUpstream::of(upstream_client.upstream);
    const bool moved = current != local_;
    if (moved) local_ = current;
    if ((next == Next::retry || moved) && !choose_endpoint()) break;
    if (calls_.client_deadline && !pass_on_client_deadline()) break;
    start_attempt(next == Next::resend);
    while (attempt_.call().pending() && !exchange.stopped() && net::now() < deadline())
      co_await exchange.wait(next_check());
    next = attempt_.call().answered() ? take_response() : take_failure();
  }
  conclude();
}

void UpstreamRequest::prepare(http::Exchange& exchange, const UpstreamClient& upstream_client) {
  const http::Request& request = exchange.request;
  exchange_ = &exchange;
  record_ = &telemetry::RequestRecord::of(exchange);
  policy_ = &upstream_client.policy;
  local_ = WorkerUpstream::of(upstream_client.upstream);
  pinned_ = PinnedPools::of(exchange);
  tried_.clear();
  retries_ = resends_ = 0;
  began_ = net::now();
  total_deadline_ = policy_->total ? began_ + *policy_->total : never;
  counted_failure_ = false;
  if (!calls_.client_deadline && request.is_grpc()) {
    if (const auto span = http::parse_grpc_timeout(request.headers.find("grpc-timeout").value_or("")))
      calls_.client_deadline = exchange.info.arrived + *span;
  }
  record_->upstream = upstream_client.upstream->name;
  record_->endpoint = new_cookie_ = {};
  record_->outcome_kind = Outcome::Kind::inconclusive;
  exchange.idle_limit = policy_->idle.value_or(http::Exchange::default_idle_limit);
  calls_.repeatable = request.is_idempotent() || policy_->non_idempotent;
  // HTTP/2 can refuse a stream whose body has begun to leave.
  const bool may_rewind = calls_.repeatable || settings().options->protocol == Protocol::http2;
  const bool fits = request.length.value_or(0) <= policy_->max_body;
  request_body_ = calls_.buffer_for(exchange, may_rewind && fits ? policy_->max_body : 0);
  hash_ = settings().hashes ? key_hash() : 0;
}

Task<> UpstreamRequest::await_first_lookup(const UpstreamClient& upstream_client) {
  const Time wait_until = began_ + std::min(max_first_lookup_wait, policy_->response);
  const net::Event::Subscription published(upstream().published(), *exchange_);
  while (true) {
    local_ = WorkerUpstream::of(upstream_client.upstream);
    if (!settings().resolving || !settings().entries.empty() || net::now() >= wait_until ||
        exchange_->stopped())
      co_return;
    co_await exchange_->wait(wait_until);
  }
}

std::uint64_t UpstreamRequest::key_hash() {
  const BalancerOptions& balancer = settings().options->balancer;
  constexpr auto whole_address = http::Key::Ipv6::address;
  if (!balancer.set_cookie || !balancer.key.parts[0].read(*exchange_).value_or("").empty())
    return balancer.key.hash(*exchange_, whole_address).high;
  const std::string value = fmt::format("{:016x}", thread_random().next());
  new_cookie_ = exchange_->request.headers.text.join({balancer.key.parts[0].name, "=", value,
                                                      "; Path=/; HttpOnly; SameSite=Lax",
                                                      exchange_->info.tls ? "; Secure" : ""});
  return balancer.key.hash_of_value(value, whole_address).high;
}

bool UpstreamRequest::choose_endpoint() {
  if (pinned_ != nullptr && tried_.empty()) {
    if (const auto position = pinned_->position_in(upstream(), settings())) {
      position_ = *position;
      return true;
    }
  }
  balance::PickContext context{.random = thread_random(),
                               .now = net::now(),
                               .hash = hash_,
                               .slow_start = settings().options->slow_start.value_or(0s),
                               .avoid = tried_};
  const std::uint32_t in_flight =
      settings().watches_load ? upstream().in_flight.load(std::memory_order_relaxed) : 0;
  const auto position = settings().pick(context, upstream().health, in_flight);
  if (position) {
    position_ = *position;
  } else {
    count_failure();
    exchange_->refuse(Reason::no_healthy_endpoint,
                      settings().options->endpoints.empty() ? "the upstream lists no endpoint"
                      : settings().entries.empty()          ? "no name has resolved"
                                                            : "every endpoint is unhealthy or drained");
  }
  return position.has_value();
}

bool UpstreamRequest::pass_on_client_deadline() {
  const Duration left = calls_.client_deadline.value() - net::now();
  if (left <= 0s) {
    exchange_->refuse(Reason::upstream_timeout, "the client's grpc-timeout passed in the gateway");
    return false;
  }
  if (net::now() != exchange_->info.arrived)
    exchange_->request.headers.set("grpc-timeout", http::format_grpc_timeout(left));
  return true;
}

void UpstreamRequest::start_attempt(bool fresh) {
  const http::Request& request = exchange_->request;
  http::Pool* pool = pinned_ != nullptr ? pinned_->pool(upstream(), settings(), position_, request) : nullptr;
  if (pool == nullptr) pool = &local_->pool(position_, request.tunnel != nullptr);
  const resilience::Statuses* route_statuses = nullptr;
  if (admission_.is_judged_by_route())
    route_statuses =
        breaker_options() ? &breaker_options()->failure_statuses : &default_breaker.failure_statuses;
  exchange_->touch();
  attempt_.start(*exchange_, {local_, position_, *pool, fresh, route_statuses}, request_body_,
                 policy_->connect);
  record_->endpoint = exchange_->keep(attempt_.endpoint().id);
  ++record_->attempts;
}

Time UpstreamRequest::response_deadline() const {
  return began_ + policy_->response + upload_time();
}

Time UpstreamRequest::deadline() const {
  Time end = std::min(response_deadline(), total_deadline_);
  if (policy_->attempt) end = std::min(end, net::now() + *policy_->attempt - attempt_.age());
  return policy_->idle && !attempt_.upload().is_waiting() ? std::min(end, exchange_->idle_deadline()) : end;
}

Time UpstreamRequest::next_check() {
  const auto& breaker = breaker_options();
  // While the client is waited for, `idle` is not in the deadline, but may be again at any moment.
  const Time end = policy_->idle ? std::min(deadline(), net::now() + *policy_->idle) : deadline();
  if (!breaker || !breaker->slow_call || admission_.has_result()) return end;
  const Time slow_at = admitted_ + *breaker->slow_call + upload_time();
  if (net::now() < slow_at) return std::min(end, slow_at);
  admission_.fail("no response within slow_call");
  return end;
}

http::Failure UpstreamRequest::timeout() const {
  if (net::now() >= total_deadline_)
    return {attempt_.upload().is_waiting() ? Reason::client_timeout : Reason::upstream_timeout,
            "no response within the total of " + format_duration(policy_->total.value())};
  if (net::now() >= response_deadline())
    return {Reason::upstream_timeout, "no response within " + format_duration(policy_->response)};
  if (policy_->attempt && attempt_.age() >= *policy_->attempt)
    return {Reason::upstream_timeout,
            "no response to the attempt within " + format_duration(*policy_->attempt)};
  return {Reason::upstream_timeout,
          "the upstream sent nothing for " + format_duration(exchange_->idle_limit)};
}

/// What the call has taken, less the time in the queue and the upload's.
Duration UpstreamRequest::upstream_time() const {
  return net::now() - admitted_ - upload_time();
}

bool UpstreamRequest::had_too_little_time(Duration reader_delay) const {
  const Duration taken = upstream_time() - reader_delay;
  if (net::now() >= total_deadline_) return 2 * taken < policy_->total;
  return net::now() >= response_deadline() && 2 * taken < policy_->response;
}

UpstreamRequest::Next UpstreamRequest::take_response() {
  const http::Response& head = attempt_.response();
  const int status = effective_status(head);
  const bool has_body = attempt_.call().has_body();
  // Its real status is in its trailers.
  const bool is_grpc = head.status == 200 && has_body && !head.headers.has(http::Field::grpc_status) &&
                       exchange_->request.is_grpc();
  const Outcome outcome = is_grpc ? Outcome{Outcome::Kind::started, status}
                                  : attempt_.classify_status(status, !has_body || status == 101);
  calls_.delivered = true;
  attempt_.note_response(status);
  if (!is_grpc && policy_->retry_on.statuses.contains(status) && spend_retry()) {
    if (outcome.blames_endpoint()) attempt_.report(outcome);
    end_attempt();
    return Next::retry;
  }

  next_check();
  admission_.note_latency(*settings().options, upstream_time());
  if (!is_grpc) settle(outcome);
  http::Response& response = exchange_->response;
  response.take_head(attempt_.response());
  if (!new_cookie_.empty()) response.headers.add_borrowed("Set-Cookie", new_cookie_);
  if (has_body) body_.attach_to(response, is_grpc, outcome.kind == Outcome::Kind::started);
  return Next::done;
}

UpstreamRequest::Next UpstreamRequest::take_failure() {
  const http::Call& call = attempt_.call();
  const bool stopped = exchange_->stopped();
  if (stopped) exchange_->refuse_as_stopped();
  Outcome outcome = attempt_.classify_failure(stopped          ? exchange_->failure
                                              : call.pending() ? timeout()
                                                               : call.failure());
  attempt_.note_failure(outcome.failure.reason);
  calls_.delivered |= attempt_.was_sent();

  const bool harmless = call.delivery() == Delivery::refused ||
                        (call.delivery() == Delivery::stale && exchange_->request.is_idempotent());
  const bool resend = !stopped && harmless && (request_body_ == nullptr || request_body_->can_rewind()) &&
                      resends_++ < max_resends;
  if (resend || (call.pending() && had_too_little_time())) outcome.kind = Outcome::Kind::inconclusive;
  const bool retry = !stopped && !resend && wants_retry(outcome.failure) && spend_retry();
  if (resend || retry) {
    attempt_.report(outcome);
  } else {
    admission_.note_latency(*settings().options, upstream_time());
    settle(outcome);
    if (!stopped) exchange_->refuse(outcome.failure.reason, outcome.failure.detail);
  }
  end_attempt();
  return resend ? Next::resend : retry ? Next::retry : Next::done;
}

bool UpstreamRequest::wants_retry(const http::Failure& cause) const {
  if (cause.reason == Reason::overloaded || attempt_.client_deadline_passed()) return false;
  const RetryOn& on = policy_->retry_on;
  if (cause.reason == Reason::upstream_timeout && on.timeout) return true;
  return attempt_.was_sent() ? cause.reason != Reason::upstream_timeout && on.reset : on.connect;
}

bool UpstreamRequest::spend_retry() {
  if (retries_ >= policy_->max_retries || !calls_.can_resend() ||
      net::now() >= std::min(response_deadline(), total_deadline_))
    return false;
  if ((attempt_.call().answered() || attempt_.was_sent()) &&
      !upstream().retry_budget.try_spend(upstream().requests.total(), policy_->budget_percent, net::now()))
    return false;
  ++retries_;
  upstream().retries.add();
  tried_.push_back(&attempt_.endpoint());
  return true;
}

void UpstreamRequest::settle(const Outcome& outcome) {
  if (outcome.is_failure()) count_failure();
  attempt_.report(outcome);
  admission_.record(outcome);
  record_->outcome_kind = outcome.kind;
}

void UpstreamRequest::count_failure() {
  if (!std::exchange(counted_failure_, true)) upstream().failures.add();
}

void UpstreamRequest::end_attempt() {
  began_ += upload_time();
  admitted_ += upload_time();
  attempt_.end();
}

void UpstreamRequest::conclude() {
  const Duration taken = net::now() - admitted_;
  record_->upstream_time += taken;
  if (!record_->endpoint.empty()) upstream().duration.observe(taken);
  is_sending_ = false;
  if (!body_.is_attached()) end();
}

void UpstreamRequest::end() {
  if (attempt_.is_active()) attempt_.end();
  admission_.release();
}

void UpstreamRequest::reset() {
  body_.release();
  end();
  is_sending_ = false;
  local_.reset();
}

}  // namespace tidegate::upstream
