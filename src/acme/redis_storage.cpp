#include <algorithm>

#include <fmt/format.h>

#include "challenge_note.hpp"
#include "storage.hpp"
#include "tidegate/net/task_handle.hpp"
#include "tidegate/net/waits.hpp"
#include "tidegate/redis/client.hpp"
#include "wakeup.hpp"

namespace tidegate::embedded {
extern const std::string_view hold_locks_lua;
extern const std::string_view read_record_lua;
extern const std::string_view write_record_lua;
}  // namespace tidegate::embedded

namespace tidegate::acme {

namespace {

constexpr Duration poll_interval = 500ms;
/// How long the locks of a gateway that has died hold up the others.
constexpr int lock_seconds = 10;

/// The records are one hash, and the locks another. Each gateway renews its own locks, and reads the others',
/// in one call.
class RedisStorage final : public Storage {
 public:
  RedisStorage(std::shared_ptr<redis::Client> redis, const std::string& authority,
               std::function<void(const std::vector<std::string>&)> on_change)
      : redis_(std::move(redis)),
        records_key_(redis_->key(fmt::format("acme:{}:records", authority))),
        locks_key_(redis_->key(fmt::format("acme:{}:locks", authority))),
        on_change_(std::move(on_change)) {
    poller_.start(poll());
  }

  Task<std::string> read(std::string record) override {
    static const redis::Script script{std::string(embedded::read_record_lua)};
    std::vector<std::string> arguments{std::move(record)};
    redis::Reply reply = co_await call(script, records_key_, std::move(arguments));
    co_return std::move(reply.text);
  }

  Task<> write(std::string record, std::string text) override {
    static const redis::Script script{std::string(embedded::write_record_lua)};
    std::vector<std::string> arguments{std::move(record), std::move(text)};
    co_await call(script, records_key_, std::move(arguments));
  }

  std::string place_of(std::string_view record) const override { return fmt::format("{} in Redis", record); }

  Task<> share_challenges() override {
    co_await try_to_exchange_locks();
    co_await net::sleep_for(3 * poll_interval);
  }

 private:
  Task<bool> acquire(std::string name, std::shared_ptr<Lock> /*lock*/) override {
    const std::vector<std::string> held = co_await exchange_locks();
    co_return std::ranges::find(held, name) != held.end();
  }

  Task<> poll() {
    for (;;) {
      co_await try_to_exchange_locks();
      co_await net::sleep_for(poll_interval);
    }
  }

  Task<> try_to_exchange_locks() {
    try {
      co_await exchange_locks();
    } catch (const StorageError&) {
      // Reads and writes report the outage.
    }
  }

  /// Gives the names that this gateway holds.
  Task<std::vector<std::string>> exchange_locks() {
    static const redis::Script script{std::string(embedded::hold_locks_lua)};
    co_await await_start();
    const std::string gateway = std::to_string(redis_->gateway);
    std::vector<std::string> arguments{gateway, std::to_string(lock_seconds)};
    for (const auto& [name, lock] : locks())
      arguments.insert(arguments.end(), {name, note_of(lock->challenge)});
    const redis::Reply reply = co_await call(script, locks_key_, std::move(arguments));

    std::vector<std::string> held;
    OtherLocks others;
    for (std::size_t i = 0; i + 2 < reply.items.size(); i += 3) {
      const std::string& name = reply.items[i].text;
      if (reply.items[i + 1].text == gateway) {
        held.push_back(name);
      } else if (others.size() <= max_names) {
        others[name] = challenge_in(reply.items[i + 2].text);
      }
    }
    take_other_locks(std::move(others));
    co_return held;
  }

  void take_other_locks(OtherLocks others) {
    if (others == other_locks_) return;
    std::vector<std::string> released;
    for (const auto& [name, challenge] : other_locks_) {
      if (!others.contains(name)) released.push_back(name);
    }
    other_locks_ = std::move(others);
    on_change_(released);
  }

  Task<> await_start() const {
    while (redis_->starting()) co_await net::sleep_for(5ms);
  }

  Task<redis::Reply> call(const redis::Script& script, std::string key, std::vector<std::string> arguments) {
    struct Pending {
      Wakeup arrival;
      std::optional<redis::Reply> reply;
    };
    co_await await_start();
    const auto pending = std::make_shared<Pending>();
    redis_->run_with_texts(script, std::move(key), arguments,
                           [weak = std::weak_ptr(pending)](const redis::Reply& reply) {
                             const std::shared_ptr<Pending> waiting = weak.lock();
                             if (!waiting) return;
                             waiting->reply = reply;
                             waiting->arrival.signal();
                           });
    // The client has a shorter timeout of its own.
    co_await pending->arrival.sleep_for(1min);
    redis::Reply reply = std::move(pending->reply).value_or(redis::Reply::failure("no answer"));
    if (reply.failed) throw StorageError("Redis: " + reply.text);
    co_return reply;
  }

  const std::shared_ptr<redis::Client> redis_;
  const std::string records_key_;
  const std::string locks_key_;
  const std::function<void(const std::vector<std::string>&)> on_change_;
  net::TaskHandle poller_;
};

}  // namespace

std::unique_ptr<Storage> make_redis_storage(std::shared_ptr<redis::Client> redis,
                                            const std::string& authority,
                                            std::function<void(const std::vector<std::string>&)> on_change) {
  return std::make_unique<RedisStorage>(std::move(redis), authority, std::move(on_change));
}

}  // namespace tidegate::acme
