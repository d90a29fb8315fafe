#pragma once

#include <deque>
#include <mutex>

#include "tidegate/auth/digest.hpp"
#include "tidegate/auth/introspection.hpp"
#include "tidegate/base/random.hpp"
#include "tidegate/metrics/cells.hpp"
#include "tidegate/net/address.hpp"
#include "tidegate/net/event.hpp"

namespace tidegate::auth {

/// Asks one introspection server about tokens, within bounds, and remembers its answers. For any worker.
class Introspector : public std::enable_shared_from_this<Introspector> {
 public:
  static constexpr std::size_t max_connections = 16;
  static constexpr std::size_t max_queued = 1024;
  /// Calls in one second that find no active token. Past these, tokens that were never seen active are not
  /// asked about.
  static constexpr int max_misses = 200;
  static constexpr int max_misses_of_client = 20;

  /// One call, which all requests with its token share.
  class Call {
   public:
    /// Null until `ended` has fired.
    const Introspection* answer() const { return has_ended_ ? &answer_ : nullptr; }
    const net::Event& ended() const { return ended_; }

   private:
    friend Introspector;

    std::string token_;
    Digest digest_;
    /// Absent for a token that has been active, which no flood of others holds up.
    std::optional<std::size_t> client_slot_;
    Time asked_at_;
    Introspection answer_;
    std::atomic<bool> has_ended_ = false;
    net::Event ended_;
  };

  explicit Introspector(IntrospectionServer settings) : server(std::move(settings)) {}
  std::shared_ptr<void> start_background_task(net::Resolver& resolver);

  /// Null unless there is an answer that is younger than `max_age`.
  std::shared_ptr<const Call> remembered(std::string_view token, Duration max_age) const;
  /// A call that is past a bound has ended already, as a failure.
  std::shared_ptr<const Call> ask(std::string_view token, const net::Ip& client);

  const IntrospectionServer server;
  /// By Introspection::Result.
  metrics::Counters<Introspection::result_names.size()> calls;
  /// Calls that a bound kept from being made.
  metrics::Counter refusals;
  std::atomic<bool> failing = false;

 private:
  class Sender;
  using CallPtr = std::shared_ptr<Call>;
  using Calls = std::unordered_map<Digest, CallPtr, DigestHash>;

  /// When the newer half is full, it takes the place of the older.
  struct Cache {
    static constexpr std::size_t half_size = 16384;

    CallPtr find(const Digest& digest) const;
    void erase(const Digest& digest);
    /// Returns what it pushed out, to be freed outside the lock.
    Calls add(const CallPtr& call);

    Calls newer;
    Calls older;
  };
  struct Misses {
    Time since;
    int total = 0;
    std::array<std::uint8_t, 4096> by_client{};
  };

  /// For a sender that is free. Null if nothing waits.
  CallPtr take_next();
  /// Returns false if a call has come for the sender after all.
  bool retire_sender();
  void finish(const CallPtr& call, Introspection answer);

  // These need the lock.
  Misses& recent_misses();
  bool is_over_budget(const Call& call);
  void refuse(Call& call, std::string_view why);
  void end(Call& call, Introspection answer);

  std::atomic<net::Resolver*> resolver_ = nullptr;
  const std::uint64_t seed_ = random_seed();
  net::Event queued_;

  mutable std::mutex mutex_;
  /// Two, so that bad tokens cannot push good ones out.
  Cache active_;
  Cache inactive_;
  Calls under_way_;
  std::deque<CallPtr> queue_;
  std::size_t senders_ = 0;
  std::size_t busy_senders_ = 0;
  Misses misses_;
};

}  // namespace tidegate::auth
