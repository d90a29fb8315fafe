#include "ledger.hpp"

namespace tidegate::ratelimit {

std::shared_ptr<void> Ledger::start_background_task(net::Resolver& /*resolver*/) {
  const auto send = [self = shared_from_this()](Hash128 key, std::function<void()> done) {
    self->book(key, [self, key, done = std::move(done)](bool /*is_booked*/) {
      self->accounts_.visit(key, [&](Account& account, const Rule&) {
        if (account.owes()) account.queueing().is_queued = self->backlog_.add(key, SIZE_MAX);
      });
      done();
    });
  };
  return backlog_.start({send, [this] {
                           // Evicted keys stay in the backlog until Redis is back, and may have left no room
                           // for others.
                           const bool is_up = keys_.client().up();
                           accounts_.sweep(keys_.now(), [&](Account& account) {
                             if (is_up && account.owes()) book_later(account, SIZE_MAX);
                           });
                           shares_.sweep(keys_.now());
                         }});
}

void Ledger::book_later(Account& account, std::size_t bound) {
  Account::Queueing& queueing = account.queueing();
  if (!queueing.is_queued) queueing.is_queued = backlog_.add(queueing.key, bound);
}

void Ledger::update(const Charge& charge, const auto& use) {
  accounts_.decide(charge.key, charge.rule, charge.max_keys, keys_.now(), [&](Account& account) {
    use(account);
    if (account.owes()) {
      account.queueing().key = charge.key;
      book_later(account, charge.max_keys);
    }
    return Decision{true};
  });
}

void Ledger::take_in_redis(const Charge& charge, redis::OnReply done) {
  if (!keys_.can_reach(charge.key)) return done(redis::Reply::failure("Redis is down"));
  std::optional<std::int64_t> epoch;
  update(charge, [&](Account& account) {
    if (!account.owes()) epoch = account.begin_call(charge.rule);
  });
  if (!epoch) {
    return book(charge.key, [self = shared_from_this(), charge, done = std::move(done)](bool is_booked) {
      is_booked ? self->take_in_redis(charge, done)
                : done(redis::Reply::failure("the key is not booked yet"));
    });
  }
  keys_.run<scripts::decide>(
      charge.rule, charge.key, scripts::take_arguments(charge.rule, charge.cost, keys_.call(*epoch)),
      [self = shared_from_this(), charge, done = std::move(done)](const redis::Reply& reply) {
        const scripts::Numbers numbers = reply.numbers();
        self->update(charge, [&](Account& account) {
          if (numbers.size() != scripts::decision_size) return account.end_call(0, false);
          const Decision decision = scripts::decision_of(numbers);
          account.end_call(decision.allowed ? charge.cost : 0, true);
          account.learn(charge.rule, decision, scripts::time_of_decision(numbers));
        });
        done(reply);
      });
}

void Ledger::refund_in_redis(const Charge& charge, Micros charged_at) {
  std::optional<std::int64_t> epoch;
  update(charge, [&](Account& account) {
    account.forget(charge.cost);
    if (account.owes()) return account.add_refund(charge.cost);
    epoch = account.begin_call(charge.rule);
  });
  if (!epoch) return;
  keys_.run<scripts::decide>(
      charge.rule, charge.key,
      scripts::refund_arguments(charge.rule, charge.cost, charged_at, keys_.call(*epoch)),
      [self = shared_from_this(), charge](const redis::Reply& reply) {
        self->update(charge, [&](Account& account) { account.end_call(-charge.cost, !reply.failed); });
      });
}

Decision Ledger::take_locally(const Charge& charge) {
  const std::int64_t gateways = keys_.client().gateways();
  const Rule share = charge.rule.share(gateways, charge.cost);
  const Micros now = keys_.now();
  Decision decision;
  update(charge, [&](Account& account) {
    if (const auto known = account.take_known()) {
      const std::int64_t left = std::max<std::int64_t>(charge.rule.capacity() - known->level, 0) / gateways;
      shares_.restore(charge.key, share, known->level > 0 ? share.capacity() - left : 0, known->at,
                      charge.max_keys);
    }
    decision = shares_.take(charge.key, share, charge.cost, now, charge.max_keys);
    if (decision.allowed) account.add_admitted(charge.rule, charge.cost, now);
  });
  return decision;
}

void Ledger::refund_locally(const Charge& charge, Micros charged_at) {
  shares_.refund(charge.key, charge.cost, charged_at);
  update(charge, [&](Account& account) { account.remove_admitted(charge.rule, charge.cost, charged_at); });
}

void Ledger::book(Hash128 key, std::function<void(bool is_booked)> done) {
  bool owes = false;
  std::optional<Account::Bill> bill;
  Rule rule;
  accounts_.visit(key, [&](Account& account, const Rule& its_rule) {
    rule = its_rule;
    owes = account.owes();
    if (owes) bill = account.next_bill(rule, keys_.now());
  });
  if (!bill) return done(!owes);
  keys_.run<scripts::book>(rule, key, scripts::book_arguments(rule, bill->booking, keys_.call(bill->epoch)),
                           [self = shared_from_this(), key, epoch = bill->epoch,
                            done = std::move(done)](const redis::Reply& reply) {
                             if (reply.failed) return done(false);
                             self->accounts_.visit(
                                 key, [&](Account& account, const Rule&) { account.confirm(epoch); });
                             // More may have been admitted since the bill was made.
                             self->book(key, done);
                           });
}

void Ledger::reset(Hash128 key) {
  accounts_.visit(key, [](Account& account, const Rule&) { account.take_known(); });
  shares_.reset(key, keys_.now());
}

}  // namespace tidegate::ratelimit
