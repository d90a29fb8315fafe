#include "tidegate/cache/fleet_purges.hpp"

#include "purge_note.hpp"
#include "tidegate/net/lifetime.hpp"
#include "tidegate/net/timer.hpp"

namespace tidegate::embedded {
extern const std::string_view add_purge_lua;
extern const std::string_view read_purges_lua;
}  // namespace tidegate::embedded

namespace tidegate::cache {

namespace {

/// A gateway that has missed this many drops all that it has.
constexpr std::size_t log_size = 1000;
constexpr Duration poll_interval = 100ms;

std::string log_key(const redis::Client& redis) {
  return redis.key("cache:purges");
}

class Follower final : net::Job {
 public:
  Follower(std::shared_ptr<Store> store, std::shared_ptr<redis::Client> redis)
      : store_(std::move(store)), redis_(std::move(redis)) {
    timer_.set(net::now());
  }

 private:
  void run() override {
    static const redis::Script script{std::string(embedded::read_purges_lua)};
    // Each may look at every entry, so other work comes between them.
    if (!unapplied_.empty()) {
      if (const auto purge = purge_in(unapplied_.back().text, redis_->gateway)) store_->purge(*purge);
      unapplied_.pop_back();
      return wake_next_turn();
    }
    if (!timer_.expired()) return;
    timer_.clear();
    redis_->run(script, log_key(*redis_), {cursor_, to_micros(net::now() - started_)},
                lifetime_.guard([this](const redis::Reply& reply) { take(reply); }));
  }

  void take(const redis::Reply& reply) {
    timer_.set_after(poll_interval);
    if (reply.failed || reply.items.size() != 2) return;
    cursor_ = reply.items[0].number;
    unapplied_ = reply.items[1].items;
    if (unapplied_.size() >= log_size) {
      unapplied_.clear();
      store_->purge({});
    }
    wake();
  }

  std::shared_ptr<Store> store_;
  std::shared_ptr<redis::Client> redis_;
  Time started_ = net::now();
  /// On Redis's clock. 0 until that has been read.
  Micros cursor_ = 0;
  std::vector<redis::Reply> unapplied_;
  net::Timer timer_{*this};
  net::Lifetime lifetime_;
};

}  // namespace

void announce_purge(redis::Client& redis, Purge::Kind kind, std::string_view value,
                    std::function<void(std::string)> done) {
  static const redis::Script script{std::string(embedded::add_purge_lua)};
  redis.run_with_texts(
      script, log_key(redis), {note_of(redis.gateway, kind, value), std::to_string(log_size)},
      [done = std::move(done)](const redis::Reply& reply) { done(reply.failed ? reply.text : ""); });
}

std::shared_ptr<void> FleetPurges::start_background_task(net::Resolver& /*resolver*/) const {
  return std::make_shared<Follower>(store_, redis_);
}

}  // namespace tidegate::cache
