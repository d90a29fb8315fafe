#include "leases.hpp"

namespace tidegate::ratelimit {

namespace {

constexpr std::size_t max_unsettled = 250'000;
// A lease lasts this many intervals, so that one late settlement does not end it.
constexpr int intervals_per_term = 3;

}  // namespace

std::shared_ptr<void> Leases::start_background_task(net::Resolver& /*resolver*/) {
  const auto settle_or_retry = [self = shared_from_this()](Hash128 key, std::function<void()> done) {
    self->settle(key, [self, key, done = std::move(done)] {
      if (self->unanswered_.contains({key.high, key.low})) self->backlog_.add(key, SIZE_MAX);
      done();
    });
  };
  return backlog_.start({settle_or_retry, [this] { table_.sweep(keys_.now()); }});
}

Decision Leases::take(Hash128 key, const Rule& rule, std::int64_t cost, std::size_t max_keys) {
  const Micros now = keys_.now();
  return table_.decide(key, rule, max_keys, now, [&](Lease& lease) {
    // If the backlog is full, the key's next request tries again.
    if (!lease.queued) lease.queued = backlog_.add(key, max_unsettled);
    return lease.take(rule, cost, now, keys_.client().gateways());
  });
}

void Leases::refund(Hash128 key, std::int64_t cost, Micros charged_at) {
  table_.visit(key, [&](Lease& lease, const Rule& rule) {
    lease.refund(rule, cost, charged_at);
    if (!lease.queued) lease.queued = backlog_.add(key, max_unsettled);
  });
}

void Leases::reset(Hash128 key) {
  table_.visit(key, [&](Lease& lease, const Rule& rule) { lease.reset(rule, keys_.now()); });
}

void Leases::settle(Hash128 key, std::function<void()> done) {
  if (const auto earlier = unanswered_.find({key.high, key.low}); earlier != unanswered_.end()) {
    std::vector<std::function<void()>>& waiting = earlier->second.waiting;
    waiting.emplace_back([this, key, done = std::move(done)] {
      const auto still = unanswered_.find({key.high, key.low});
      still != unanswered_.end() && still->second.waiting.empty() ? done() : settle(key, done);
    });
    if (waiting.size() == 1) send(key, earlier->second);
    return;
  }
  Settlement* settlement = nullptr;
  table_.visit(key, [&](Lease& lease, const Rule& rule) {
    if (!std::exchange(lease.queued, false)) return;
    settlement = &unanswered_[{key.high, key.low}];
    const Micros interval = to_micros(keys_.client().sync_interval);
    *settlement = {rule, lease.report(rule, keys_.now(), interval, keys_.client().gateways()),
                   scripts::needs_receipts(rule) ? scripts::next_epoch() : 0};
  });
  if (settlement == nullptr) return done();
  settlement->waiting.push_back(std::move(done));
  send(key, *settlement);
}

void Leases::send(Hash128 key, const Settlement& settlement) {
  static const redis::Script script(scripts::settle());
  const Micros term = to_micros(keys_.client().sync_interval) * intervals_per_term;
  keys_.client().run(
      script, keys_.name_of(key),
      scripts::settle_arguments(settlement.rule, settlement.report, keys_.call(settlement.epoch), term),
      std::bind_front(&Leases::take_grant, shared_from_this(), key));
}

void Leases::take_grant(Hash128 key, const redis::Reply& reply) {
  const auto settlement = unanswered_.find({key.high, key.low});
  const std::vector<std::function<void()>> waiting = std::exchange(settlement->second.waiting, {});
  const bool is_granted = reply.items.size() == scripts::grant_size;
  if (is_granted || settlement->second.epoch == 0) unanswered_.erase(settlement);
  if (is_granted) {
    const Lease::Grant grant = scripts::grant_of(reply.numbers());
    table_.visit(key, [&](Lease& lease, const Rule& rule) { lease.settle(rule, grant, keys_.now()); });
  }
  for (const std::function<void()>& done : waiting) done();
}

}  // namespace tidegate::ratelimit
