#include "leases.hpp"

#include <fmt/format.h>

#include "tidegate/net/lifetime.hpp"
#include "tidegate/ratelimit/scripts.hpp"

namespace tidegate::ratelimit {

namespace {

constexpr std::size_t max_unsettled = 250'000;
// Few enough that Redis answers them well within a request's timeout.
constexpr std::size_t max_in_flight = 128;
// A lease lasts this many intervals, so that one late settlement does not end it.
constexpr int intervals_per_term = 3;

}  // namespace

std::string redis_key(std::string_view key_prefix, Hash128 key) {
  return fmt::format("{}:{:016x}{:016x}", key_prefix, key.high, key.low);
}

class Leases::Settler final : public net::Job {
 public:
  explicit Settler(std::shared_ptr<Leases> leases) : leases_(std::move(leases)) {
    timer_.set_after(interval());
  }

  void run() override {
    if (timer_.expired()) begin_round();
    while (in_flight_ < max_in_flight && !round_.empty()) {
      const Hash128 key = round_.back();
      round_.pop_back();
      settle(key);
    }
  }

 private:
  redis::Client& client() const { return *leases_->redis_; }
  Duration interval() const { return client().sync_interval; }

  void begin_round() {
    timer_.set_after(interval());
    if (net::now() >= next_sweep_) {
      next_sweep_ = net::now() + 1s;
      leases_->table_.sweep(client().clock(net::now()));
    }
    if (!round_.empty()) return;
    const std::lock_guard lock(leases_->lock_);
    round_.swap(leases_->unsettled_);
  }

  void settle(Hash128 key) {
    static const redis::Script script(scripts::settle());
    scripts::Numbers arguments;
    leases_->table_.visit(key, [&](Lease& lease, const Rule& rule) {
      if (std::exchange(lease.queued, false))
        arguments = scripts::settle_arguments(
            rule, lease.report(rule, client().clock(net::now()), to_micros(interval())), client().gateway,
            to_micros(interval()) * intervals_per_term);
    });
    if (arguments.empty()) return;
    ++in_flight_;
    client().run(script, redis_key(leases_->key_prefix_, key), arguments,
                 lifetime_.guard([this, key](const redis::Reply& reply) { take_grant(key, reply); }));
  }

  void take_grant(Hash128 key, const redis::Reply& reply) {
    --in_flight_;
    wake();
    if (reply.items.size() != scripts::grant_size) return;
    const Lease::Grant grant = scripts::grant_of(reply.numbers());
    leases_->table_.visit(
        key, [&](Lease& lease, const Rule& rule) { lease.settle(rule, grant, client().clock(net::now())); });
  }

  std::shared_ptr<Leases> leases_;
  std::vector<Hash128> round_;
  std::size_t in_flight_ = 0;
  Time next_sweep_{};
  net::Timer timer_{*this};
  net::Lifetime lifetime_;
};

Leases::Leases(const Rule& rule, std::shared_ptr<redis::Client> redis, std::string key_prefix)
    : table_(rule.algorithm, rule.per), redis_(std::move(redis)), key_prefix_(std::move(key_prefix)) {}

std::shared_ptr<void> Leases::start_background_task(net::Resolver& /*resolver*/) {
  return std::make_shared<Settler>(shared_from_this());
}

Decision Leases::take(Hash128 key, const Rule& rule, std::int64_t cost, std::size_t max_keys) {
  const Micros now = redis_->clock(net::now());
  return table_.decide(key, rule, max_keys, now, [&](Lease& lease) {
    if (!lease.queued) {
      // If the list is full, the key's next request tries again.
      const std::lock_guard lock(lock_);
      lease.queued = unsettled_.size() < max_unsettled;
      if (lease.queued) unsettled_.push_back(key);
    }
    return lease.take(rule, cost, now, redis_->gateways());
  });
}

void Leases::refund(Hash128 key, std::int64_t cost, Micros charged_at) {
  table_.visit(key, [&](Lease& lease, const Rule& rule) { lease.refund(rule, cost, charged_at); });
}

}  // namespace tidegate::ratelimit
