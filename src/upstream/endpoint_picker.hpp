#pragma once

#include <vector>

#include "tidegate/upstream/pinned_pools.hpp"
#include "worker_upstream.hpp"

namespace tidegate::upstream {

/// Picks the endpoints of one call's attempts, and tells the client what must bring it back to the same one.
class EndpointPicker {
 public:
  void begin(http::Exchange& exchange, const WorkerUpstream& local) {
    exchange_ = &exchange;
    pinned_pools_ = PinnedPools::of(exchange);
    new_cookie_ = {};
    hash_ = local.settings->hashes ? key_hash(local.settings->options->balancer) : 0;
    sticky_token_.reset();
    if (!tried_.empty()) forget_tried();
  }

  /// Null unless the client's connection has authenticated somewhere.
  PinnedPools* pinned_pools() const { return pinned_pools_; }
  /// Whether the client has state at one endpoint.
  bool is_pinned() const { return pinned_pools_ != nullptr || sticky_token_; }

  // These give a position in the entries of the current WorkerUpstream.
  std::optional<std::size_t> pick(const WorkerUpstream& current);
  /// One that has not been tried, and is not `busy`.
  std::optional<std::size_t> pick_another(const WorkerUpstream& current, const Endpoint& busy) const;

  void note_tried(const Endpoint& endpoint) { tried_.push_back(&endpoint); }
  bool has_tried_any() const { return !tried_.empty(); }
  /// The endpoint wants no retry before then. With `never`, it is not picked again.
  void note_retry_after(const Endpoint& endpoint, Time time);
  bool has_any_left(const WorkerUpstream& current) const {
    return current.endpoints().has_any_but(excluded_);
  }
  /// Nothing if it has not been tried.
  std::optional<Time> earliest_retry_at(const Endpoint& endpoint) const;
  /// The endpoint that the client is pinned to could not be reached.
  void unpin() { sticky_token_.reset(); }

  /// For the response of the endpoint that has this token.
  void set_cookies(const WorkerUpstream& local, std::uint64_t token) const {
    if (!new_cookie_.empty()) exchange_->response.headers.add_borrowed("Set-Cookie", new_cookie_);
    if (const auto& sticky = local.settings->options->sticky; sticky && !sticky_token_)
      sticky->pin(*exchange_, local.upstream->name, token);
  }

 private:
  using Members = std::span<const balance::Member* const>;

  std::uint64_t key_hash(const BalancerOptions& balancer);
  std::optional<std::size_t> pinned_position(const WorkerUpstream& current);
  std::optional<std::size_t> balance(const WorkerUpstream& current, Members avoided, Members excluded) const;
  void forget_tried();

  http::Exchange* exchange_ = nullptr;
  PinnedPools* pinned_pools_ = nullptr;
  std::uint64_t hash_ = 0;
  std::string_view new_cookie_;
  /// Set while the client's cookie names an endpoint that can serve it.
  std::optional<std::uint64_t> sticky_token_;
  std::vector<const balance::Member*> tried_;
  /// Some of those.
  std::vector<const balance::Member*> excluded_;
  std::map<const balance::Member*, Time> retry_after_;
};

}  // namespace tidegate::upstream
