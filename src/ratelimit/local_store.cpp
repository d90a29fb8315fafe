#include "tidegate/ratelimit/local_store.hpp"

namespace tidegate::ratelimit {

LocalStore::LocalStore(Algorithm algorithm, Micros per, const Calendar* calendar)
    : rule_{algorithm, per, 0, 0, calendar} {
  if (algorithm == Algorithm::sliding_log) {
    logs_ = std::make_unique<KeyTable<SlidingLog>>(rule_);
  } else {
    usages_ = std::make_unique<KeyTable<Usage>>(rule_);
  }
}

Decision LocalStore::take(Hash128 key, const Rule& rule, std::int64_t cost, Micros now,
                          std::size_t max_keys) {
  return with_table([&](auto& table) {
    return table.decide(key, rule, max_keys, now, [&](auto& state) {
      const Decision decision = state.take(rule, cost, now);
      if (saved_parts_.load(std::memory_order_relaxed) > 0 && decision.allowed) [[unlikely]]
        journal(key, rule, cost, now);
      return decision;
    });
  });
}

Decision LocalStore::peek(Hash128 key, const Rule& rule, std::int64_t cost, Micros now) {
  if (usages_) {
    Usage copy;
    usages_->visit(key, [&](const Usage& usage, const Rule&) { copy = usage; });
    return copy.take(rule, cost, now);
  }
  Decision decision = SlidingLog().evaluate(rule, cost, now);
  logs_->visit(key, [&](const SlidingLog& log, const Rule&) { decision = log.evaluate(rule, cost, now); });
  return decision;
}

void LocalStore::refund(Hash128 key, std::int64_t cost, Micros charged_at) {
  with_table([&](auto& table) {
    table.visit(key, [&](auto& state, const Rule& rule) {
      state.refund(rule, cost, charged_at);
      journal(key, rule, -cost, charged_at);
    });
  });
}

Reading LocalStore::read(Hash128 key, const Rule& rule, Micros now) {
  Reading reading{0, 0, rule.is_bucket() || logs_ ? now : rule.window_end(rule.window_start(now))};
  with_table([&](auto& table) {
    table.visit(key, [&](auto& state, const Rule&) {
      state.advance(rule, now);
      reading = state.read(rule, now);
    });
  });
  return reading;
}

void LocalStore::reset(Hash128 key, Micros now) {
  with_table([&](auto& table) {
    table.visit(key, [&](auto& state, const Rule& rule) {
      state.advance(rule, now);
      state.reset(rule);
    });
  });
}

void LocalStore::restore(Hash128 key, const Rule& rule, std::int64_t level, Micros at, std::size_t max_keys) {
  with_table([&](auto& table) {
    table.decide(key, rule, max_keys, at, [&](auto& state) {
      state = {};
      return level > 0 ? state.take(rule, level, at) : Decision{true};
    });
  });
}

void LocalStore::sweep(Micros now) {
  with_table([&](auto& table) { table.sweep(now); });
}

}  // namespace tidegate::ratelimit
