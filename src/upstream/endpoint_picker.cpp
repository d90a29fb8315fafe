#include "endpoint_picker.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::upstream {

std::uint64_t EndpointPicker::key_hash(const BalancerOptions& balancer) {
  constexpr auto whole_address = http::Key::Ipv6::address;
  if (!balancer.set_cookie || !balancer.key.parts[0].read(*exchange_).value_or("").empty())
    return balancer.key.hash(*exchange_, whole_address).high;
  const std::string value = fmt::format("{:016x}", thread_random().next());
  new_cookie_ = exchange_->request.headers.text.join({balancer.key.parts[0].name, "=", value,
                                                      "; Path=/; HttpOnly; SameSite=Lax",
                                                      exchange_->info.tls ? "; Secure" : ""});
  return balancer.key.hash_of_value(value, whole_address).high;
}

std::optional<std::size_t> EndpointPicker::pick(const WorkerUpstream& current) {
  if ((pinned_pools_ != nullptr || current.settings->options->sticky) && tried_.empty()) {
    if (const auto position = pinned_position(current)) return position;
  }
  return balance(current, tried_, excluded_);
}

std::optional<std::size_t> EndpointPicker::pinned_position(const WorkerUpstream& current) {
  const std::optional<StickyOptions>& sticky = current.settings->options->sticky;
  sticky_token_ = sticky ? sticky->read(exchange_->request, current.upstream->name) : std::nullopt;
  const auto by_cookie = sticky_token_ ? current.endpoints().find_sticky(*sticky_token_) : std::nullopt;
  if (!by_cookie) sticky_token_.reset();
  const auto by_sign_in = pinned_pools_ != nullptr
                              ? pinned_pools_->position_in(*current.upstream, current.endpoints())
                              : std::nullopt;
  return by_sign_in ? by_sign_in : by_cookie;
}

std::optional<std::size_t> EndpointPicker::pick_another(const WorkerUpstream& current,
                                                        const Endpoint& busy) const {
  std::vector<const balance::Member*> ruled_out = tried_;
  ruled_out.push_back(&busy);
  const auto position = balance(current, ruled_out, ruled_out);
  // One that is ejected is a last resort, which a call that is still under way does not need.
  const bool is_fit =
      position && current.endpoints().entries[*position].endpoint->availability >= busy.availability;
  return is_fit ? position : std::nullopt;
}

std::optional<std::size_t> EndpointPicker::balance(const WorkerUpstream& current, Members avoided,
                                                   Members excluded) const {
  const UpstreamSettings& settings = *current.settings;
  balance::PickContext context{.random = thread_random(),
                               .now = net::now(),
                               .hash = hash_,
                               .slow_start = settings.options->slow_start.value_or(0s),
                               .avoid = avoided};
  const std::uint32_t in_flight =
      settings.watches_load ? current.upstream->in_flight.load(std::memory_order_relaxed) : 0;
  return current.endpoints().pick(context, excluded, in_flight);
}

void EndpointPicker::note_retry_after(const Endpoint& endpoint, Time time) {
  if (std::ranges::find(tried_, &endpoint) == tried_.end()) note_tried(endpoint);
  retry_after_[&endpoint] = time;
  if (time == never) excluded_.push_back(&endpoint);
}

std::optional<Time> EndpointPicker::earliest_retry_at(const Endpoint& endpoint) const {
  if (std::ranges::find(tried_, &endpoint) == tried_.end()) return std::nullopt;
  const auto found = retry_after_.find(&endpoint);
  return found != retry_after_.end() ? found->second : net::now();
}

void EndpointPicker::forget_tried() {
  tried_.clear();
  excluded_.clear();
  retry_after_.clear();
}

}  // namespace tidegate::upstream
