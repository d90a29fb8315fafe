#pragma once

#include "tidegate/http/fetch.hpp"
#include "tidegate/upstream/pinned_pools.hpp"
#include "tidegate/upstream/upstream.hpp"

namespace tidegate::upstream {

/// A call that a filter makes about a request, through an upstream's breaker and bulkhead.
class Subrequest final : http::Handler {
 public:
  /// Starts as a copy of the request's head, and of what a balancer may hash.
  Subrequest(UpstreamClient upstream_client, const http::Exchange& original)
      : upstream_client_(std::move(upstream_client)) {
    http::Exchange& copy = fetch.exchange();
    copy.request.copy_head(original.request);
    copy.request.headers.remove_any(http::set_of(http::Field::expect));
    copy.info.client = original.info.client;
    for (const auto text : {&http::RequestInfo::client_text, &http::RequestInfo::host,
                            &http::RequestInfo::target, &http::RequestInfo::path})
      copy.info.*text = copy.keep(original.info.*text);
    const auto keep = [&](const http::Pairs& pairs, http::Pairs& kept) {
      for (const auto& [name, value] : pairs) kept.emplace_back(copy.keep(name), copy.keep(value));
    };
    keep(original.params, copy.params);
    keep(original.stripped_credentials, copy.stripped_credentials);
    const http::Caller& caller = original.info.caller;
    if (caller.claims != nullptr) keep(caller.claims->texts, claims_.texts);
    for (const std::string_view group : caller.groups) groups_.push_back(copy.keep(group));
    copy.info.caller = {copy.keep(caller.consumer), copy.keep(caller.plan), copy.keep(caller.credential),
                        groups_, &claims_};
    // The copy carries the client's credential, so it authenticates the client's own connections.
    if (PinnedPools::of(original) != nullptr) pinned_pools_ = *original.info.pinned_pools;
    copy.info.pinned_pools = &pinned_pools_;
  }

  /// Keeps `max_body` of the reply's body at most. With `truncate`, a longer one is no failure.
  void start(bool truncate, std::function<void()> done, std::size_t max_body = 64 * 1024) {
    // The upstream's own deadline ends the wait for the head; this one also bounds the body.
    fetch.start(*this, {2 * upstream_client_.policy.response, max_body, truncate}, std::move(done));
  }

 private:
  Task<> handle(http::Exchange& exchange) override { return upstream_client_.call(exchange); }

  UpstreamClient upstream_client_;
  http::Claims claims_;
  std::vector<std::string_view> groups_;
  std::shared_ptr<void> pinned_pools_;

 public:
  http::Fetch fetch;
};

}  // namespace tidegate::upstream
