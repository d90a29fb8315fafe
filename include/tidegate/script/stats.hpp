#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "tidegate/base/sharded.hpp"
#include "tidegate/base/time.hpp"
#include "tidegate/metrics/cells.hpp"

namespace tidegate::script {

enum class FaultKind { error, cpu, memory };

/// What one script has done. It lasts across reloads, by the script's name.
class Stats {
 public:
  static constexpr std::array<std::string_view, 3> fault_names = {"error", "cpu", "memory"};
  static constexpr std::size_t max_counts = 256;

  struct LastFault {
    std::string message;
    /// 0 if there has been none.
    Micros time = 0;
  };

  void add_cpu(Duration span) { cpu_nanos_.local().add(static_cast<std::uint64_t>(span.count())); }
  Duration cpu() const;
  void add_fault(FaultKind kind, std::string_view message);
  LastFault last_fault() const;
  /// For `tidegate.count`. Names past the first `max_counts` are counted as "other".
  void count(std::string_view name, std::uint64_t amount);
  std::map<std::string, std::uint64_t, std::less<>> counts() const;

  metrics::Counter requests;
  metrics::Counters<fault_names.size()> faults;

 private:
  Sharded<metrics::Cell> cpu_nanos_;
  mutable std::mutex mutex_;
  LastFault last_fault_;
  std::map<std::string, std::uint64_t, std::less<>> counts_;
};

/// The bytes that the Lua states of all workers hold.
std::size_t memory_in_use();
/// Frees the garbage of the calling worker's scripts.
void release_spare();

}  // namespace tidegate::script
