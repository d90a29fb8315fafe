#pragma once

#include "tidegate/proxy/worker_state.hpp"

namespace tidegate::proxy {

/// Finds the route of each of a listener's requests, runs its layers, and notifies the observers.
class ProxyHandler final : public http::Handler {
 public:
  /// With a `refusal`, that is every request's answer.
  explicit ProxyHandler(WorkerState& worker, http::Failure refusal = {})
      : worker_(worker), refusal_(std::move(refusal)) {}

  Task<> handle(http::Exchange& exchange) override;
  void finished(http::Exchange& exchange) override;

  /// An empty one ends the refusals.
  void set_refusal(http::Failure refusal) { refusal_ = std::move(refusal); }

  std::string listener;

 private:
  /// Returns false unless it is an ACME authority's check of an open HTTP-01 challenge.
  bool answer_challenge(http::Exchange& exchange) const;
  /// Nothing if the request has its response already.
  std::optional<std::size_t> find_route(http::Exchange& exchange) const;

  WorkerState& worker_;
  http::Failure refusal_;
};

}  // namespace tidegate::proxy
