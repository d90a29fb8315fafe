#pragma once

#include <cstdint>
#include <string_view>

namespace tidegate {

struct Hash128 {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  bool operator==(const Hash128&) const = default;
};

/// XXH3. Hash balancers and the key names in Redis depend on these values, so they never change.
std::uint64_t hash64(std::string_view bytes, std::uint64_t seed = 0);
Hash128 hash128(std::string_view bytes, std::uint64_t seed = 0);

/// SplitMix64's finalizer: spreads a number over all 64 bits.
constexpr std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// For a table's index. The secret keeps clients from choosing keys that pile up.
constexpr std::uint64_t mix_with_secret(Hash128 key, std::uint64_t secret) {
  return mix(mix(key.high ^ secret) ^ key.low);
}

/// Maps a well-spread number onto [0, size) without a division.
constexpr std::size_t scale_to(std::uint64_t spread, std::size_t size) {
  return static_cast<std::size_t>(static_cast<__uint128_t>(spread) * size >> 64);
}

}  // namespace tidegate
