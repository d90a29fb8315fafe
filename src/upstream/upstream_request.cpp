#include "upstream_request.hpp"

#include <fmt/format.h>

namespace tidegate::upstream {

using http::Reason;
using Delivery = http::Call::Delivery;

namespace {

// How long a request waits for a name that is being looked up for the first time.
constexpr Duration max_first_lookup_wait = 1s;
constexpr int max_resends = 3;
// What least_latency takes a failure for at least, so that failing fast attracts no traffic.
constexpr Duration failure_latency = 100ms;

}  // namespace

Task<> UpstreamRequest::send(http::Exchange& exchange, const Caller& caller) {
  prepare(exchange, caller);
  if (!guards_.pass_breaker(upstream(), exchange)) co_return;
  if (!guards_.try_slot(*settings().options)) {
    const bool admitted = co_await guards_.queue_for_slot(
        exchange, *settings().options, std::min(began_ + policy_->response, total_deadline_));
    if (!admitted) co_return guards_.release();
  }
  if (settings().resolving && settings().entries.empty()) {
    const Time lookup_deadline = began_ + std::min(max_first_lookup_wait, policy_->response);
    const net::Event::Subscription published(upstream().published(), exchange);
    for (local_ = WorkerUpstream::of(caller.upstream); settings().resolving && settings().entries.empty() &&
                                                       net::now() < lookup_deadline && !exchange.stopped();
         local_ = WorkerUpstream::of(caller.upstream))
      co_await exchange.wait(lookup_deadline);
  }
  admitted_ = net::now();
  upstream().requests.add();
  for (Next next = Next::retry; next != Next::done;) {
    // An older lane has given its pools away.
    const bool moved = std::exchange(local_, WorkerUpstream::of(caller.upstream)) != local_;
    if ((next == Next::retry || moved) && !choose_endpoint()) break;
    if (client_deadline_ && !pass_on_client_deadline()) break;
    start_attempt(next == Next::resend);
    while (call_->pending() && !exchange.stopped() && net::now() < deadline())
      co_await exchange.wait(next_check());
    next = call_->answered() ? take_response() : take_failure();
  }
  conclude();
}

void UpstreamRequest::prepare(http::Exchange& exchange, const Caller& caller) {
  exchange_ = &exchange;
  policy_ = &caller.policy;
  local_ = WorkerUpstream::of(caller.upstream);
  pinned_ = PinnedPools::of(exchange);
  tried_.clear();
  retries_ = resends_ = 0;
  began_ = net::now();
  total_deadline_ = policy_->total ? began_ + *policy_->total : never;
  timed_out_ = counted_failure_ = false;
  download_ = {};
  cut_.reason = Reason::none;
  if (!client_deadline_ && exchange.request.is_grpc()) {
    if (const auto span =
            http::parse_grpc_timeout(exchange.request.headers.find("grpc-timeout").value_or("")))
      client_deadline_ = exchange.info.arrived + *span;
  }
  exchange.info.upstream = caller.upstream->name;
  exchange.info.endpoint = new_cookie_ = {};
  exchange.idle_limit = policy_->idle.value_or(http::Exchange::default_idle_limit);
  repeatable_ = exchange.request.is_idempotent() || policy_->non_idempotent;
  // HTTP/2 can refuse a stream whose body has begun to leave.
  const bool may_rewind = repeatable_ || settings().options->protocol == Protocol::http2;
  if (exchange.request.body && !upload_.is_open()) {
    const bool fits = exchange.request.length.value_or(0) <= policy_->max_body;
    upload_.open(*exchange.request.body, may_rewind && fits ? policy_->max_body : 0);
  }
  hash_ = settings().hashes ? key_hash() : 0;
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
  balance::Choice choice{.random = thread_random(),
                         .now = net::now(),
                         .hash = hash_,
                         .slow_start = settings().options->slow_start.value_or(0s),
                         .avoid = tried_};
  const std::uint32_t in_flight =
      settings().watches_load ? upstream().in_flight.load(std::memory_order_relaxed) : 0;
  const auto position = settings().pick(choice, upstream().health, in_flight);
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
  const Duration left = client_deadline_.value() - net::now();
  if (left <= 0s) {
    exchange_->refuse(Reason::upstream_timeout, "the client's grpc-timeout passed in the gateway");
    return false;
  }
  if (net::now() != exchange_->info.arrived)
    exchange_->request.headers.set("grpc-timeout", exchange_->keep(http::format_grpc_timeout(left)));
  return true;
}

void UpstreamRequest::start_attempt(bool fresh) {
  endpoint_ = settings().entries[position_].endpoint.get();
  endpoint_->attempts.add(Endpoint::began);
  if (settings().watches_load) {
    endpoint_->in_flight.fetch_add(1, std::memory_order_relaxed);
    upstream().in_flight.fetch_add(1, std::memory_order_relaxed);
  }
  exchange_->info.endpoint = exchange_->keep(endpoint_->id);
  ++exchange_->info.attempts;
  exchange_->touch();
  attempt_began_ = net::now();
  upload_.rewind();
  const http::Request& request = exchange_->request;
  http::Pool* pool = pinned_ != nullptr ? pinned_->pool(upstream(), settings(), position_, request) : nullptr;
  if (pool == nullptr) pool = &local_->pool(position_, request.tunnel != nullptr);
  call_ = pool->send(*exchange_, {upload_.is_open() ? &upload_ : nullptr, policy_->connect, fresh});
}

Time UpstreamRequest::deadline() const {
  Time end = began_ + policy_->response;
  if (policy_->attempt) end = std::min(end, attempt_began_ + *policy_->attempt);
  end = std::min(end + upload_.time_taken(), total_deadline_);
  return policy_->idle && !upload_.is_waiting() ? std::min(end, exchange_->idle_deadline()) : end;
}

Time UpstreamRequest::next_check() {
  const auto& breaker = settings().options->breaker;
  // While the client is waited for, `idle` is not in the deadline, but may be again at any moment.
  const Time end = policy_->idle ? std::min(deadline(), net::now() + *policy_->idle) : deadline();
  if (!breaker || !breaker->slow_call || guards_.judged()) return end;
  const Time slow_at = admitted_ + *breaker->slow_call + upload_.time_taken();
  if (net::now() < slow_at) return std::min(end, slow_at);
  guards_.fail("no response within slow_call");
  return end;
}

http::Failure UpstreamRequest::timeout() const {
  if (net::now() >= total_deadline_)
    return {upload_.is_waiting() ? Reason::client_timeout : Reason::upstream_timeout,
            "no response within the total of " + format_duration(policy_->total.value())};
  const Time now = net::now() - upload_.time_taken();
  if (now >= began_ + policy_->response)
    return {Reason::upstream_timeout, "no response within " + format_duration(policy_->response)};
  if (policy_->attempt && now >= attempt_began_ + *policy_->attempt)
    return {Reason::upstream_timeout,
            "no response to the attempt within " + format_duration(*policy_->attempt)};
  return {Reason::upstream_timeout,
          "the upstream sent nothing for " + format_duration(exchange_->idle_limit)};
}

UpstreamRequest::Next UpstreamRequest::take_response() {
  const http::Response& response = exchange_->response;
  const int status = effective_status(response);
  delivered_ = true;
  endpoint_->attempts.add(Reason::none);
  if (settings().watches_load) {
    const Duration least = settings().failure_statuses.contains(status) ? failure_latency : Duration{};
    endpoint_->latency.observe(std::max(least, net::now() - attempt_began_ - upload_.time_taken()),
                               net::now());
  }
  download_.is_grpc = response.status == 200 && call_->has_body() &&
                      !response.headers.has(http::Field::grpc_status) && exchange_->request.is_grpc();
  if (!download_.is_grpc && policy_->retry_on.statuses.contains(status) && spend_retry(true)) {
    if (settings().failure_statuses.contains(status) && !client_stalled())
      upstream().health.failed(*endpoint_, Health::Fault::error, fmt::format("status {}", status),
                               net::now());
    end_attempt();
    exchange_->response.clear();
    return Next::retry;
  }
  next_check();
  const auto& bulkhead = settings().options->bulkhead;
  if (bulkhead && bulkhead->adaptive) download_.latency = net::now() - admitted_ - upload_.time_taken();
  download_.began = net::now();
  download_.awaits_verdict = true;
  if (!download_.is_grpc) judge_status(status, !call_->has_body() || status == 101);
  return Next::done;
}

UpstreamRequest::Next UpstreamRequest::take_failure() {
  const Delivery delivery = call_->delivery();
  const bool was_sent = delivery == Delivery::sent || delivery == Delivery::stale;
  const bool stopped = exchange_->stopped();
  const http::Failure cause = call_->pending() ? timeout() : call_->failure();
  if (stopped) exchange_->refuse_as_stopped();
  endpoint_->attempts.add(stopped ? exchange_->failure.reason : cause.reason);

  const bool harmless =
      delivery == Delivery::refused || (delivery == Delivery::stale && exchange_->request.is_idempotent());
  const bool resend = !stopped && harmless && upload_.can_rewind() && resends_++ < max_resends;
  // A backend that gives up on a stalled upload is not at fault.
  const bool is_ours = stopped || cause.reason == Reason::overloaded || client_deadline_passed();
  const bool blameless =
      is_ours || resend || (was_sent && upload_.is_waiting()) || (call_->pending() && had_too_little_time());
  delivered_ |= was_sent;
  timed_out_ = !blameless && cause.reason == Reason::upstream_timeout;
  if (!blameless)
    blame_endpoint(delivery == Delivery::unsent ? Health::Fault::connect : Health::Fault::error,
                   cause.detail);

  const RetryOn& on = policy_->retry_on;
  const bool wanted = cause.reason == Reason::upstream_timeout ? on.timeout || (!was_sent && on.connect)
                      : was_sent                               ? on.reset
                                                               : on.connect;
  const bool retry = !is_ours && !resend && wanted && spend_retry(was_sent);
  end_attempt();
  if (stopped) return Next::done;
  exchange_->response.clear();
  if (resend || retry) return resend ? Next::resend : Next::retry;
  exchange_->refuse(cause.reason, cause.detail);
  if (blameless) return Next::done;
  count_failure();
  guards_.fail(cause.detail);
  return Next::done;
}

bool UpstreamRequest::spend_retry(bool was_sent) {
  if (retries_ >= policy_->max_retries || !can_resend() ||
      net::now() >= std::min(began_ + policy_->response + upload_.time_taken(), total_deadline_))
    return false;
  if (was_sent &&
      !upstream().retry_budget.try_spend(upstream().requests.total(), policy_->budget_percent, net::now()))
    return false;
  ++retries_;
  upstream().retries.add();
  tried_.push_back(endpoint_);
  return true;
}

/// What the call has taken, less the time in the queue and the client's own.
Duration UpstreamRequest::upstream_time() const {
  return net::now() - admitted_ - upload_.time_taken() - download_.held_up;
}

// If the queue or the client took most of a timeout, its end says nothing of the upstream.
bool UpstreamRequest::had_too_little_time() const {
  if (net::now() >= total_deadline_) return 2 * upstream_time() < policy_->total;
  return net::now() >= began_ + policy_->response + upload_.time_taken() &&
         2 * upstream_time() < policy_->response;
}

// A backend may give up on a stalled upload with a 503 or 504. A prompt one is its own fault, and so is the
// end of a gRPC stream, whose client is often silent.
bool UpstreamRequest::client_stalled() const {
  return upload_.is_waiting() && net::now() - attempt_began_ >= 100ms && !exchange_->request.is_grpc();
}

// The gateway's own deadlines leave the call pending, so only the endpoint can have said this.
bool UpstreamRequest::client_deadline_passed() const {
  return call_->failure().reason == Reason::upstream_timeout;
}

void UpstreamRequest::judge_status(int status, bool is_final) {
  const bool failed = settings().failure_statuses.contains(status);
  if (status >= 500) count_failure();
  // A service that sheds load or breaks is quick about it, which says nothing of how long its work takes.
  if (failed || status >= 500 || status == 429) download_.latency.reset();
  download_.awaits_verdict = !failed && !is_final;
  if (download_.awaits_verdict) return Health::answered(*endpoint_);
  if (!failed) {
    Health::succeeded(*endpoint_);
    sample_latency();
    return guards_.succeed();
  }
  // A gRPC client can choose a deadline that no server could meet.
  if (client_stalled() || (status == 504 && exchange_->request.has_grpc_deadline())) return;
  const std::string cause = fmt::format("status {}", status);
  blame_endpoint(Health::Fault::error, cause);
  guards_.fail_after_all(cause);
}

void UpstreamRequest::blame_endpoint(Health::Fault fault, std::string_view cause) {
  upstream().health.failed(*endpoint_, fault, cause, net::now());
  if (!settings().watches_load) return;
  const Time ended = download_.began != Time{} ? download_.began : net::now();
  endpoint_->latency.observe(std::max(failure_latency, ended - attempt_began_ - upload_.time_taken()),
                             net::now());
}

void UpstreamRequest::count_failure() {
  if (!std::exchange(counted_failure_, true)) upstream().failures.add();
}

void UpstreamRequest::end_attempt() {
  call_.reset();
  if (endpoint_ == nullptr) return;
  if (settings().watches_load) {
    endpoint_->in_flight.fetch_sub(1, std::memory_order_relaxed);
    upstream().in_flight.fetch_sub(1, std::memory_order_relaxed);
  }
  std::exchange(endpoint_, nullptr)->attempts.add(Endpoint::ended);
  began_ += upload_.time_taken();
  admitted_ += upload_.time_taken();
}

void UpstreamRequest::conclude() {
  http::Response& response = exchange_->response;
  const Duration taken = net::now() - admitted_;
  exchange_->info.upstream_time += taken;
  if (!exchange_->info.endpoint.empty()) upstream().duration.observe(taken);
  if (timed_out_ && !call_) upstream().bulkhead.observe(taken, net::now());
  if (call_ && !new_cookie_.empty()) response.headers.add("Set-Cookie", new_cookie_);
  if (!call_ || !call_->has_body()) return release();
  if (response.status == 101) guards_.release();
  begin_body();
}

void UpstreamRequest::reset() {
  release();
  if (upload_.is_open()) upload_.close();
  local_.reset();
  client_deadline_.reset();
  delivered_ = false;
}

}  // namespace tidegate::upstream
