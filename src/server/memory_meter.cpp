#include "tidegate/server/memory_meter.hpp"

#include <array>

#include <fcntl.h>
#include <sys/resource.h>

#include "tidegate/base/text.hpp"
#include "tidegate/net/cgroups.hpp"
#include "tidegate/net/socket.hpp"

namespace tidegate::server {

namespace fs = std::filesystem;

namespace {

Descriptor open_file(const fs::path& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

/// The number that follows `label` in the file.
std::optional<std::uint64_t> number_in(const Descriptor& file, std::string_view label = {}) {
  std::array<char, 4096> buffer{};
  std::string_view text(buffer.data(),
                        std::max<ssize_t>(::pread(file.get(), buffer.data(), buffer.size(), 0), 0));
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + label.size());
  return parse_number<std::uint64_t>(text.substr(0, text.find_first_of(" \n")));
}

constexpr std::uint64_t least_room = 32 * 1024 * 1024;
constexpr std::string_view sockets_label = "\nsock ";

}  // namespace

MemoryMeter::MemoryMeter(const fs::path& root)
    : statm_(open_file(root / "proc/self/statm")),
      virtual_at_start_(number_in(statm_).value_or(0) * ::getpagesize()) {
  for (const fs::path& folder : net::cgroup_folders(root)) {
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (Descriptor file = open_file(folder / name)) cgroup_limits_.push_back(std::move(file));
    }
    if (Descriptor stat = open_file(folder / "memory.stat"); !cgroup_stat_ && number_in(stat, sockets_label))
      cgroup_stat_ = std::move(stat);
  }
  if (cgroup_stat_) status_ = open_file(root / "proc/self/status");
}

std::uint64_t MemoryMeter::resident_bytes() const {
  return number_in(statm_, " ").value_or(0) * ::getpagesize();
}

std::uint64_t MemoryMeter::cgroup_socket_bytes() const {
  return counts_sockets() ? number_in(cgroup_stat_, sockets_label).value_or(0) : 0;
}

std::uint64_t MemoryMeter::own_socket_bytes() const {
  // The size of the table of descriptors.
  const std::uint64_t end = number_in(status_, "FDSize:\t").value_or(0);
  std::uint64_t bytes = 0;
  for (std::uint64_t fd = 0; fd < end; ++fd) bytes += net::socket_buffer_bytes(static_cast<int>(fd));
  return bytes;
}

std::optional<MemoryLimit> MemoryMeter::system_limit() const {
  // cgroup v1 spells "none" as a huge number.
  constexpr std::uint64_t none = std::uint64_t{1} << 60;
  MemoryLimit tightest{none, "cgroup"};
  for (const Descriptor& file : cgroup_limits_)
    tightest.bytes = std::min(tightest.bytes, number_in(file).value_or(none));
  rlimit address_space{};
  if (::getrlimit(RLIMIT_AS, &address_space) == 0 && address_space.rlim_cur < none) {
    // Buffers are up to half empty, and each further thread takes addresses for a stack and an arena.
    const std::uint64_t left =
        address_space.rlim_cur - std::min<std::uint64_t>(address_space.rlim_cur, virtual_at_start_);
    const std::uint64_t bytes = resident_at_start_ + std::max(left / 2, least_room);
    if (bytes < tightest.bytes) tightest = {bytes, "address_space"};
  }
  return tightest.bytes < none ? std::optional(tightest) : std::nullopt;
}

}  // namespace tidegate::server
