#pragma once

#include <condition_variable>
#include <thread>

#include "tidegate/net/blocking_pool.hpp"
#include "tidegate/server/shedder.hpp"

namespace tidegate::cache {
class Store;
}

namespace tidegate::server {

struct MemoryReport {
  /// The last thing that had to be given up.
  enum class Pressure { none, trimming, shedding, refusing };
  static constexpr std::array<std::string_view, 4> pressure_names = {"none", "trimming", "shedding",
                                                                     "refusing"};

  std::uint64_t used() const { return resident + sockets; }

  std::optional<MemoryLimit> limit;
  std::uint64_t resident = 0;
  /// 0 where no cgroup counts them.
  std::uint64_t sockets = 0;
  /// An estimate of the part of `resident` that clients' connections hold. It is taken only under a limit.
  std::uint64_t connections = 0;
  Pressure pressure = Pressure::none;
  std::uint64_t dropped_from_cache = 0;
  std::uint64_t shed_connections = 0;
};

/// Keeps the process under `max_memory`, and gives freed memory back to the system. It measures on a thread
/// of its own, more often as the limit nears, so requests pay for no accounting and nothing escapes it.
class MemoryMonitor {
 public:
  /// The workers must outlast it.
  explicit MemoryMonitor(ConnectionBalancer& workers);
  ~MemoryMonitor();

  // For any thread.

  /// `cache` may be null.
  void configure(const MaxMemory& max_memory, std::shared_ptr<cache::Store> cache);
  /// Under a limit, for when another process has taken over and will fill a cache of its own.
  void give_up_cache();
  MemoryReport report() const;

 private:
  using Pressure = MemoryReport::Pressure;

  struct Settings {
    MaxMemory max_memory;
    std::shared_ptr<cache::Store> cache;
    bool keeps_cache = true;
  };

  void run();
  /// Returns when to look again.
  Duration check(const Settings& settings, bool has_changed);
  std::optional<MemoryLimit> limit_of(const MaxMemory& max_memory) const;
  /// What is done every few seconds, however much is used.
  void do_housekeeping();
  void relieve(cache::Store* cache);
  void limit_cache(cache::Store& cache);
  void shed();
  void set_refusing(bool refuses);
  void note(Pressure pressure);
  void measure();
  void give_back();
  std::uint64_t percent_of_limit(std::uint64_t percent) const {
    return state_.limit.value().bytes / 100 * percent;
  }
  /// Runs it on each worker, ahead of the jobs that are ready.
  void post_to_workers(const std::function<void(ConnectionHandler&, std::size_t position)>& function) const;

  ConnectionBalancer& workers_;
  const std::shared_ptr<const MemoryMeter> meter_ = std::make_shared<MemoryMeter>();
  const std::shared_ptr<Shedder> shedder_ = std::make_shared<Shedder>(workers_, meter_);
  /// What each worker's connections held when it was last asked.
  const std::shared_ptr<std::vector<std::atomic<std::uint64_t>>> held_by_worker_;

  // For its own thread.
  MemoryReport state_;
  bool is_refusing_ = false;
  Time pressure_ends_{};
  Time next_housekeeping_{};
  Time given_back_at_{};
  /// After a search that found nothing to shed, the next waits until then, or until more is used than this.
  Time next_search_{};
  std::uint64_t used_at_search_ = 0;
  /// Of the cgroup's socket buffers, those of other processes, and when to count them again.
  std::uint64_t foreign_sockets_ = 0;
  Time next_socket_count_{};

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Settings settings_;
  bool has_changed_ = false;
  bool is_stopping_ = false;
  MemoryReport published_;
  /// Trimming can take as long as a flood needs to fill the rest.
  net::BlockingPool trimmer_{"trim", 1, 1};
  std::thread thread_;
};

}  // namespace tidegate::server
