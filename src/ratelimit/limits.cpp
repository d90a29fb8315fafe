#include "tidegate/ratelimit/limits.hpp"

#include "leases.hpp"
#include "tidegate/net/timer.hpp"
#include "tidegate/ratelimit/scripts.hpp"

namespace tidegate::ratelimit {

using ChargedTo = Limit::Charge::ChargedTo;

namespace {

constexpr auto by_network = http::Key::Ipv6::network;

const redis::Script& script_for(Algorithm algorithm) {
  static const redis::Script counting(scripts::decide(Algorithm::token_bucket));
  static const redis::Script logging(scripts::decide(Algorithm::sliding_log));
  return algorithm == Algorithm::sliding_log ? logging : counting;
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

  explicit LocalState(const Rule& rule) : store(std::make_shared<LocalStore>(rule.algorithm, rule.per)) {}
  std::shared_ptr<void> start_background_task(net::Resolver& /*resolver*/) const {
    return std::make_shared<Sweeper>(store);
  }

  std::shared_ptr<LocalStore> store;
};

Limit::Limit(LimitOptions settings, runtime::StateStore& state, std::shared_ptr<redis::Client> client)
    : options(std::move(settings)),
      identity(fmt::format("{} {} {}", algorithm_names[static_cast<std::size_t>(options.algorithm)],
                           to_micros(options.per), options.key.text())),
      quoted_name('"' + escape(options.name) + '"'),
      counts(state.keep<Counts>("limit counts " + options.name)),
      local_state_(
          state.keep<LocalState>(fmt::format("limit memory {}\n{}", options.name, identity), rule_)) {
  for (const auto& [value, own_limit] : options.overrides) {
    const Hash128 key = options.key.hash_of_value(value, by_network);
    overrides_[key.high] = {key, rule_.scaled_to(own_limit)};
  }
  if (options.store == LimitOptions::Store::local) return;
  redis_ = std::move(client);
  redis_stem_ = redis_->key(
      fmt::format("{}:{:08x}", escape(options.name), static_cast<std::uint32_t>(hash64(identity))));
  if (options.store == LimitOptions::Store::redis_sync)
    leases_ = state.keep<Leases>(fmt::format("limit leases {} {}", redis_stem_, fmt::ptr(redis_.get())),
                                 rule_, redis_, redis_stem_);
}

Limit::Charge Limit::charge_for(const http::Exchange& exchange, std::int64_t cost) const {
  const Hash128 key = options.key.hash(exchange, by_network);
  const auto own = overrides_.empty() ? overrides_.end() : overrides_.find(key.high);
  return {this, key, own != overrides_.end() && own->second.first == key ? own->second.second : rule_, cost};
}

void Limit::take_locally(Charge& charge, Micros now) const {
  charge.decision = local_state_->store->take(charge.key, charge.rule, charge.cost, now, options.max_keys);
  charge.charged_to = ChargedTo::local;
}

Decision Limit::peek_locally(const Charge& charge) const {
  return local_state_->store->peek(charge.key, charge.rule, charge.cost, limit_clock());
}

void Limit::take_from_lease(Charge& charge) const {
  if (!redis_->up() && !redis_->serves(redis_key(redis_stem_, charge.key))) return take_without_redis(charge);
  charge.decision = leases_->take(charge.key, charge.rule, charge.cost, options.max_keys);
  charge.charged_to = ChargedTo::lease;
}

void Limit::ask_redis(const Charge& charge, redis::OnReply done) const {
  redis_->run(script_for(options.algorithm), redis_key(redis_stem_, charge.key),
              scripts::take_arguments(charge.rule, charge.cost), std::move(done));
}

void Limit::take_reply(Charge& charge, const redis::Reply& reply) const {
  if (reply.items.size() != scripts::decision_size) return take_without_redis(charge);
  charge.decision = scripts::decision_of(reply.numbers());
  charge.charged_to = ChargedTo::redis;
}

void Limit::take_without_redis(Charge& charge) const {
  charge.decision.allowed = options.on_store_error == LimitOptions::OnStoreError::allow;
  if (options.on_store_error != LimitOptions::OnStoreError::local) return;
  charge.rule = charge.rule.share(redis_->gateways(), charge.cost);
  take_locally(charge, limit_clock());
}

void Limit::refund(Charge& charge) const {
  if (!charge.decision.allowed) return;
  charge.decision.remaining += charge.cost;
  if (charge.charged_to == ChargedTo::local)
    local_state_->store->refund(charge.key, charge.cost, charge.decision.at);
  if (charge.charged_to == ChargedTo::lease) leases_->refund(charge.key, charge.cost, charge.decision.at);
  if (charge.charged_to == ChargedTo::redis)
    redis_->run(script_for(options.algorithm), redis_key(redis_stem_, charge.key),
                scripts::refund_arguments(charge.rule, charge.cost, charge.decision.at),
                [](const redis::Reply&) {});
}

std::size_t Limit::keys() const {
  return local_state_->store->size() + (leases_ ? leases_->table().size() : 0);
}

std::uint64_t Limit::evictions() const {
  return local_state_->store->evictions() + (leases_ ? leases_->table().evictions() : 0);
}

}  // namespace tidegate::ratelimit
