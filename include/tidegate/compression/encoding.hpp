#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "tidegate/metrics/cells.hpp"

namespace tidegate::compression {

enum class Encoding : std::uint8_t { zstd, br, gzip };
inline constexpr auto encoding_names = std::to_array<std::string_view>({"zstd", "br", "gzip"});

constexpr std::string_view name_of(Encoding encoding) {
  return encoding_names[static_cast<std::size_t>(encoding)];
}

/// The one that an Accept-Encoding gives the most weight, and of equals the first. Nothing if it accepts
/// none, or prefers identity.
std::optional<Encoding> choose_encoding(std::string_view accepted, std::span<const Encoding> offered);

/// The work that has been done. It lasts across reloads.
struct Stats {
  struct Counts {
    metrics::Cell replies;
    metrics::Cell bytes_in;
    metrics::Cell bytes_out;
  };

  struct Totals {
    std::uint64_t replies = 0;
    std::uint64_t bytes_in = 0;
    std::uint64_t bytes_out = 0;
  };

  Counts& of(Encoding encoding) { return shards_.local()[static_cast<std::size_t>(encoding)]; }
  Totals totals(std::size_t encoding) const;

 private:
  Sharded<std::array<Counts, encoding_names.size()>> shards_;
};

}  // namespace tidegate::compression
