#pragma once

#include <atomic>
#include <mutex>

#include "tidegate/auth/key_set.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/net/event.hpp"
#include "tidegate/net/resolver.hpp"
#include "tidegate/net/tls_context.hpp"

namespace tidegate::auth {

/// Where a jwt filter's keys come from: the config, or a URL that is fetched in the background. For any
/// thread.
class KeySource : public std::enable_shared_from_this<KeySource> {
 public:
  /// What a URL leads to.
  enum class Target {
    jwks,
    /// An OpenID provider, which must call itself by that URL.
    issuer,
    /// One that may call itself otherwise, as it does behind a private address.
    provider,
  };

  explicit KeySource(KeySet fixed);
  /// With `keeps_to_origin`, neither a redirect nor the provider's metadata leads to another server.
  KeySource(http::Url url, net::TlsClientOptions tls, Target target = Target::jwks,
            bool keeps_to_origin = false);

  std::shared_ptr<void> start_background_task(net::Resolver& resolver);
  /// For the thread of its background task.
  void set_refresh(Duration refresh);

  /// Empty until the first fetch has succeeded.
  std::shared_ptr<const KeySet> keys() const;
  /// Differs for each set of keys, of any source.
  std::uint64_t version() const { return version_.load(std::memory_order_acquire); }

  /// Asks for a fetch, and returns whether one is under way. Tokens cause at most one a second.
  bool fetch_again();
  /// How many fetches have ended.
  std::uint64_t fetches() const { return fetches_; }
  /// Fires at the end of each.
  const net::Event& fetched() const { return fetched_; }
  bool failing() const { return failing_; }

 private:
  class Fetcher;

  void publish(KeySet keys);

  http::Url url_;
  net::TlsClientOptions tls_;
  Target target_ = Target::jwks;
  bool keeps_to_origin_ = false;
  Duration refresh_{};
  /// Null while no background task runs.
  Fetcher* fetcher_ = nullptr;
  std::atomic<std::uint64_t> version_ = 0;
  std::atomic<std::uint64_t> fetches_ = 0;
  std::atomic<bool> failing_ = false;

  mutable std::mutex mutex_;
  std::shared_ptr<const KeySet> keys_;
  bool fetching_ = false;
  Time next_on_demand_{};
  net::Event demanded_;
  net::Event fetched_;
};

}  // namespace tidegate::auth
