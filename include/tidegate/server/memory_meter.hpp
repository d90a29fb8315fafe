#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "tidegate/base/descriptor.hpp"

namespace tidegate::server {

struct MemoryLimit {
  std::uint64_t bytes = 0;
  /// "config", "cgroup" or "address_space".
  std::string_view source;
};

/// Asks the kernel what this process holds, and may hold. Its files stay open, so that it works when
/// descriptors have run out.
class MemoryMeter {
 public:
  /// `root` stands for /.
  explicit MemoryMeter(const std::filesystem::path& root = "/");

  std::uint64_t resident_bytes() const;
  std::uint64_t resident_at_start() const { return resident_at_start_; }
  /// Whether a cgroup charges the buffers of sockets to its limit, as in v2.
  bool counts_sockets() const { return static_cast<bool>(cgroup_stat_); }
  /// Those of the whole cgroup. It is quick.
  std::uint64_t cgroup_socket_bytes() const;
  /// Those of this process. It takes a system call for each descriptor.
  std::uint64_t own_socket_bytes() const;

  /// For `max_memory: auto`.
  std::optional<MemoryLimit> system_limit() const;

 private:
  const Descriptor statm_;
  const std::uint64_t virtual_at_start_;
  const std::uint64_t resident_at_start_ = resident_bytes();
  Descriptor status_;
  Descriptor cgroup_stat_;
  std::vector<Descriptor> cgroup_limits_;
};

}  // namespace tidegate::server
