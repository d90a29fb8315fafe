#include "tidegate/ratelimit/limits.hpp"

#include "leases.hpp"
#include "ledger.hpp"
#include "tidegate/net/timer.hpp"
#include "tidegate/ratelimit/scripts.hpp"

namespace tidegate::ratelimit {

using ChargedTo = Limit::Charge::ChargedTo;

namespace {

constexpr auto by_network = http::Key::Ipv6::network;

std::string identity_of(const LimitOptions& options) {
  const std::string per = options.per.unit ? options.per.text() + " " + options.timezone
                                           : std::to_string(to_micros(options.per.span));
  return fmt::format("{} {} {}", algorithm_names[static_cast<std::size_t>(options.algorithm)], per,
                     options.key.text());
}

Ledger::Charge in_ledger(const Limit::Charge& charge) {
  return {charge.key, charge.rule, charge.cost, charge.limit->options.max_keys};
}

/// Leaves only what is plain both in a header's quoted string and in a Redis key, where braces choose the
/// node.
std::string escape(std::string_view name) {
  std::string text;
  for (const char c : name) {
    const bool plain = c >= ' ' && c < 0x7f && !contains("\"\\{}%", {&c, 1});
    text += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return text;
}

}  // namespace

Micros limit_clock() {
  static const Micros epoch = wall_clock_offset();
  return to_micros(net::now().time_since_epoch()) + epoch;
}

/// The keys that this process holds itself.
struct Limit::LocalState {
  class Sweeper final : public net::Job {
   public:
    explicit Sweeper(std::shared_ptr<LocalStore> swept) : store_(std::move(swept)) { wake(); }
    void run() override {
      store_->sweep(limit_clock());
      timer_.set_after(2s);
    }

   private:
    std::shared_ptr<LocalStore> store_;
    net::Timer timer_{*this};
  };

  explicit LocalState(const Rule& rule)
      : store(std::make_shared<LocalStore>(rule.algorithm, rule.per, rule.calendar)) {}
  std::shared_ptr<void> start_background_task(net::Resolver& /*resolver*/) const {
    return std::make_shared<Sweeper>(store);
  }

  std::shared_ptr<LocalStore> store;
};

Limit::Limit(LimitOptions settings, runtime::StateStore& state, std::shared_ptr<redis::Client> client)
    : options(std::move(settings)),
      identity(identity_of(options)),
      quoted_name('"' + escape(options.name) + '"'),
      counts(state.keep<Counts>("limit counts " + options.name)),
      local_state_(
          state.keep<LocalState>(fmt::format("limit memory {}\n{}", options.name, identity), rule_)) {
  if (options.store == LimitOptions::Store::local) return;
  redis_ = std::move(client);
  const std::string place = redis_->key(
      fmt::format("{}:{:08x}", escape(options.name), static_cast<std::uint32_t>(hash64(identity))));
  const auto keys = state.keep<RedisKeys>("limit keys " + place, redis_, place);
  state.on_commit.emplace_back([keys, client = redis_] { keys->use(client); });
  redis_keys_ = keys;
  if (options.store == LimitOptions::Store::redis_sync) {
    leases_ = state.keep<Leases>("limit leases " + place, rule_, keys);
  } else if (options.on_store_error == LimitOptions::OnStoreError::local) {
    ledger_ = state.keep<Ledger>("limit ledger " + place, rule_, keys);
  }
}

Rule Limit::rule_for(Hash128 key, std::string_view plan) const {
  const std::int64_t limit = allowances_.limit_for(key, plan);
  return limit == rule_.limit ? rule_ : rule_.scaled_to(limit);
}

Limit::Charge Limit::charge_for(const http::Exchange& exchange, std::int64_t cost) const {
  const Hash128 key = options.key.hash(exchange, by_network);
  return {this, key, rule_for(key, exchange.info.caller.plan), cost};
}

void Limit::take_locally(Charge& charge, Micros now) const {
  charge.decision = local_state_->store->take(charge.key, charge.rule, charge.cost, now, options.max_keys);
  charge.charged_to = ChargedTo::local;
}

Decision Limit::peek_locally(const Charge& charge) const {
  return local_state_->store->peek(charge.key, charge.rule, charge.cost, limit_clock());
}

void Limit::take_from_lease(Charge& charge) const {
  // A lease goes on from what it last heard, and reports when it can.
  if (options.on_store_error != LimitOptions::OnStoreError::local && !redis_keys_->can_reach(charge.key))
    return take_without_redis(charge);
  charge.decision = leases_->take(charge.key, charge.rule, charge.cost, options.max_keys);
  charge.charged_to = ChargedTo::lease;
}

void Limit::ask_redis(const Charge& charge, redis::OnReply done) const {
  if (ledger_) return ledger_->take_in_redis(in_ledger(charge), std::move(done));
  redis_keys_->run<scripts::decide>(charge.rule, charge.key,
                                    scripts::take_arguments(charge.rule, charge.cost, redis_keys_->call()),
                                    std::move(done));
}

void Limit::take_reply(Charge& charge, const redis::Reply& reply) const {
  if (reply.items.size() != scripts::decision_size) return take_without_redis(charge);
  charge.decision = scripts::decision_of(reply.numbers());
  charge.charged_to = ChargedTo::redis;
}

void Limit::take_without_redis(Charge& charge) const {
  charge.decision.allowed =
      options.on_store_error == LimitOptions::OnStoreError::allow || charge.rule.limit == unlimited;
  if (!ledger_) return;
  charge.decision = ledger_->take_locally(in_ledger(charge));
  charge.rule = charge.rule.share(redis_->gateways(), charge.cost);
  charge.charged_to = ChargedTo::ledger;
}

void Limit::refund(Charge& charge) const {
  if (!charge.decision.allowed) return;
  charge.decision.remaining += charge.cost;
  if (charge.charged_to == ChargedTo::local)
    local_state_->store->refund(charge.key, charge.cost, charge.decision.at);
  if (charge.charged_to == ChargedTo::lease) leases_->refund(charge.key, charge.cost, charge.decision.at);
  if (charge.charged_to == ChargedTo::ledger) ledger_->refund_locally(in_ledger(charge), charge.decision.at);
  if (charge.charged_to != ChargedTo::redis) return;
  if (ledger_) return ledger_->refund_in_redis(in_ledger(charge), charge.decision.at);
  redis_keys_->run<scripts::decide>(
      charge.rule, charge.key,
      scripts::refund_arguments(charge.rule, charge.cost, charge.decision.at, redis_keys_->call()),
      [](const redis::Reply&) {});
}

void Limit::read(Hash128 key, const Rule& rule, bool resets,
                 std::function<void(const std::optional<Reading>&)> done) const {
  if (!redis_) {
    const Reading reading = local_state_->store->read(key, rule, limit_clock());
    if (resets) local_state_->store->reset(key, limit_clock());
    return done(reading);
  }
  // A reload may drop this limit before Redis answers.
  const auto take_reading = [key, resets, ledger = ledger_, leases = leases_,
                             done](const redis::Reply& reply) {
    if (reply.items.size() != scripts::reading_size) return done(std::nullopt);
    if (resets && ledger) ledger->reset(key);
    if (resets && leases) leases->reset(key);
    done(scripts::reading_of(reply.numbers()));
  };
  const auto ask = [key, rule, resets, keys = redis_keys_, take_reading] {
    keys->run<scripts::read>(rule, key, scripts::read_arguments(rule, resets, keys->call()), take_reading);
  };
  if (leases_) return leases_->settle(key, ask);
  if (!ledger_) return ask();
  ledger_->book(key,
                [ask, done = std::move(done)](bool is_booked) { is_booked ? ask() : done(std::nullopt); });
}

std::size_t Limit::keys() const {
  return leases_ ? leases_->table().size() : ledger_ ? ledger_->size() : local_state_->store->size();
}

std::uint64_t Limit::evictions() const {
  return leases_   ? leases_->table().evictions()
         : ledger_ ? ledger_->evictions()
                   : local_state_->store->evictions();
}

std::size_t Limit::unbooked_keys() const {
  return backlog() != nullptr ? backlog()->size() : 0;
}

void Limit::book_now() const {
  if (backlog() != nullptr) backlog()->hurry();
}

std::shared_ptr<LocalStore> Limit::local_store() const {
  return redis_ ? nullptr : local_state_->store;
}

Backlog* Limit::backlog() const {
  return leases_ ? &leases_->backlog() : ledger_ ? &ledger_->backlog() : nullptr;
}

}  // namespace tidegate::ratelimit
