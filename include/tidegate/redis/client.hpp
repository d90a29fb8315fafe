#pragma once

#include <mutex>

#include "tidegate/base/random.hpp"
#include "tidegate/metrics/cells.hpp"
#include "tidegate/net/event.hpp"
#include "tidegate/redis/node.hpp"
#include "tidegate/redis/reply.hpp"

namespace tidegate::redis {

class Script {
 public:
  explicit Script(std::string lua);

  const std::string source;
  const std::string sha1;
};

/// What lasts for as long as the process does, whatever becomes of the `redis` block.
struct Membership {
  /// Distinguishes this process from the others that use the same Redis.
  const std::int64_t gateway = static_cast<std::int64_t>(random_seed() >> 1);
  std::atomic<std::int64_t> gateways = 1;
  metrics::Counter errors;
};

/// What the workers share of Redis. A Monitor keeps it up to date. For any thread.
class Client : public std::enable_shared_from_this<Client> {
 public:
  Client(Options settings, std::shared_ptr<Membership> membership);

  ~Client();

  /// Runs the script, which outlives the call, over the calling worker's own connection. `done` runs once on
  /// that worker, and at once if the key's server is known to be down.
  void run(const Script& script, std::string key, const std::vector<std::int64_t>& arguments, OnReply done);
  void run_with_texts(const Script& script, std::string key, const std::vector<std::string>& arguments,
                      OnReply done);

  /// A key's name, under the prefix and the version of the stored format.
  std::string key(std::string_view name) const;
  /// Whether the first attempt to reach Redis is still under way.
  bool starting() const { return starting_.load(std::memory_order_relaxed); }
  /// Fires when that attempt has ended.
  const net::Event& started() const { return started_; }
  /// Whether every server answers.
  bool up() const { return servers_down_.load(std::memory_order_relaxed) == 0; }

  /// Whether the server that holds the key does.
  bool serves(std::string_view key) const { return working_node(key) != nullptr; }
  /// How many gateways used this Redis when it last answered.
  std::int64_t gateways() const { return membership_->gateways.load(std::memory_order_relaxed); }
  /// The time on Redis's clock.
  Micros clock(Time now) const {
    return to_micros(now.time_since_epoch()) + clock_offset_.load(std::memory_order_relaxed);
  }

  const Options options;
  const std::int64_t gateway;
  /// These two follow reloads, and override those in `options`.
  std::atomic<Duration> timeout = options.timeout;
  std::atomic<Duration> sync_interval = options.sync_interval;

 private:
  friend class Monitor;
  struct Call;

  /// Whether the error concerns one slot, and not the health of its node. It triggers a topology refresh.
  bool note_slot_error(const Reply& reply);
  std::shared_ptr<Node> working_node(std::string_view key) const;
  void send(const std::shared_ptr<Call>& call, const std::shared_ptr<Node>& node, bool asking);
  void take_reply(const std::shared_ptr<Call>& call, const std::shared_ptr<Node>& node, bool asking,
                  const Reply& reply);
  std::shared_ptr<Node> node_at(std::string_view place, const Node& told_by) const;

  std::shared_ptr<const Topology> topology() const;
  void publish(std::shared_ptr<const Topology> topology);

  void mark_down(Node& node, std::string_view cause);
  void report_outage(std::string_view where, std::string_view cause);
  void count_servers_down();

  std::shared_ptr<Membership> membership_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Topology> topology_;
  std::atomic<bool> starting_ = true;
  net::Event started_;

  std::atomic<bool> outage_ = false;
  std::atomic<bool> redirected_ = false;
  std::atomic<std::size_t> servers_down_ = 1;
  std::atomic<Time> last_failure_{};
  std::atomic<Micros> clock_offset_;
};

}  // namespace tidegate::redis
