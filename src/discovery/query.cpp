#include "tidegate/discovery/query.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/base/backoff.hpp"
#include "tidegate/base/events.hpp"

namespace tidegate::discovery {

using State = SourceStatus::State;

namespace {

constexpr Duration max_retry_after = 30s;

std::string refusal_text(int status, std::string_view message) {
  constexpr std::size_t most_shown = 300;
  message = trim(message.substr(0, std::min(message.find_first_of("\r\n"), most_shown)));
  return fmt::format("status {}{}{}", status, message.empty() ? "" : ": ", printable(message));
}

}  // namespace

void Query::leave_outage() {
  if (failures_ > 0 && --context_.outages[outage_] == 0) context_.outages.erase(outage_);
}

void Query::succeed() {
  leave_outage();
  if (failures_ > 0 && context_.logged_as_failing.erase(outage_.first) > 0)
    events::info(events::Kind::discovery, "discovery: {} answers again", outage_.first);
  failures_ = 0;
  if (std::exchange(status_, {State::ok}).state != State::ok) changed.notify();
}

void Query::fail(std::string error) {
  if (failures_ == 0) {
    outage_.second = error;
    if (context_.outages[outage_]++ == 0) {
      context_.logged_as_failing.insert(outage_.first);
      events::warn(events::Kind::discovery, "discovery: {} fails: {}{}. Any earlier answers stay in use.",
                   outage_.first, error, subject_.empty() ? "" : " (first seen for " + subject_ + ")");
    }
  }
  failures_ = std::min(failures_ + 1, 16);
  status_.error = std::move(error);
  if (std::exchange(status_.state, State::failing) != State::failing) changed.notify();
}

Duration Query::backoff() const {
  return backoff_with_jitter(100ms, failures_, 5s);
}

Duration Query::backoff(const std::exception& error) const {
  return std::max(backoff(), wait_asked_by(error));
}

http_client::Request json_request(http::Url base, std::string_view target, const net::TlsClientOptions& tls) {
  base.target = std::string(http::without_final_slash(base.target)).append(target);
  return {.url = std::move(base),
          .headers = {{"Accept", "application/json"}},
          .tls = tls,
          .timeout = QueryContext::reply_timeout,
          .max_body = QueryContext::max_reply_size};
}

Refusal::Refusal(int status, std::string_view message, std::optional<Duration> asked_wait)
    : std::runtime_error(refusal_text(status, message)),
      retry_after(std::min(asked_wait.value_or(0s), max_retry_after)) {}

Duration wait_asked_by(const std::exception& error) {
  const auto* refusal = dynamic_cast<const Refusal*>(&error);
  return refusal != nullptr ? refusal->retry_after : 0s;
}

std::string cause_of(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "the gateway has run out of memory"
                                                                : error.what();
}

}  // namespace tidegate::discovery
